"""Workshops: a pack of exercises for each student, a key for the teacher, and the marking of answer sheets."""
