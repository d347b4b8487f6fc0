"""Programs for the shipped course. Students read them, so they have no problem of their own and hint at none."""
