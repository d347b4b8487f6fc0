"""What got slower between two versions of a program."""
