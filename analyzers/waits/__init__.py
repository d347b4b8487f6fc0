"""Wait states, the work that caused them, and the critical path."""
