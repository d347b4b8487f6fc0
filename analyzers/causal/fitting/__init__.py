"""One column as a function of others: how it is coded, which curve fits it, and what it is independent of."""
