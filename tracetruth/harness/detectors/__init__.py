"""What a detector is, and how the user names one."""
