"""The truth of a scaling experiment: each switch, and each cost that dominates at the target scale."""
