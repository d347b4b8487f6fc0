"""Where a detector breaks: detection curves, and the search for its smallest wrong answer."""
