"""The defaults that the functions and the commands share. It imports nothing, so that `--help` stays instant."""

DETECTOR = "tracetruth"
TIMEOUT_S = 120.0
# An unchanged randomised detector fails the paired gate in at most one run in a hundred.
ALPHA = 0.01
# With fewer, two misses take a point of a curve below the reliable rate.
CURVE_SEEDS = 20
# Far from the seeds of development, from 1, and of reporting, from 10000.
FIRST_TUNING_SEED = 5001
SEARCH_TRIES = 200
SEARCH_BUDGET_S = 300.0
FEWEST_RANKS = 2
# In shorter runs a steady cause cannot be told from a passing one, so every detector would be wrong.
FEWEST_ITERATIONS = 6
