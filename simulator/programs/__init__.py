"""The built-in programs. Each module adds itself to `simulator.program.PROGRAMS`."""
