"""Queueing is claimed before the stages that would take it for more work."""

from tracetruth.analyzers.contention.memory import find_memory_contention
from tracetruth.analyzers.contention.network import find_network_contention
from tracetruth.analyzers.stage import STAGES, Stage

STAGES.add("memory contention", Stage(20, find_memory_contention))
STAGES.add("network contention", Stage(30, find_network_contention))
