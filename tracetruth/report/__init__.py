"""Pictures and self-contained pages. `views` prepares the data, which `figures` and `pages` both show."""
