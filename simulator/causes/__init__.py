"""The built-in causes and benign effects. Each module adds itself to a registry in `simulator.cause`."""
