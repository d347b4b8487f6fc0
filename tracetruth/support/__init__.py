"""What every layer needs: errors, registries, safe files and random streams."""
