"""What a run records, the figures that follow from it, and their tables and files."""
