"""One module per type of data, each saying how `analyze` turns it into findings."""
