"""What the simulator and the analyzers both need from a trace: its tables, iterations and dependences."""
