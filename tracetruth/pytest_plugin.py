"""The pytest plug-in. It imports nothing heavy until a test uses it."""
