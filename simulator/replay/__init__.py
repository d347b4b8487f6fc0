"""A recorded trace as a program: its work and communication are kept, and its waiting is simulated anew."""
