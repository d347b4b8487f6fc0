"""Scoring findings against the truth. docs/scoring.md states the rules."""

from tracetruth.ground_truth.scoring.coverage import Coverage
from tracetruth.ground_truth.scoring.matching import healthy_repetitions, score
from tracetruth.ground_truth.scoring.outcome import Level, Score, Weight, calibration

__all__ = ["Coverage", "Level", "Score", "Weight", "calibration", "healthy_repetitions", "score"]
