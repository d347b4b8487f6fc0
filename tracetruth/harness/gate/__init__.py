"""The CI gate: a stored baseline holds each case's result, and a run must do no worse on any."""
