"""The causes that a profile shows without a trace."""
