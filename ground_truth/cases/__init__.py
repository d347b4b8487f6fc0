"""One module per sort of scenario, each saying how to make its data and its truth."""
