"""The built-in programs. Each module adds itself to `simulator.program.PROGRAMS`.

Regions and constructs are recorded with their file and line, so moving a line of a program changes its answer keys.
"""
