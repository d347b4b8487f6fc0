"""Scoring findings against the truth. docs/scoring.md states the rules."""

from tracetruth.ground_truth.scoring.coverage import Coverage
from tracetruth.ground_truth.scoring.matching import score
from tracetruth.ground_truth.scoring.outcome import Level, Score, Weight

__all__ = ["Coverage", "Level", "Score", "Weight", "score"]
