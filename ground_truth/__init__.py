"""Twin runs, answer keys and scoring. No analyzer takes part."""
