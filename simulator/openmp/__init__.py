"""OpenMP on the engine. A program calls `parallel.parallel`, whose body writes a plan that a team then runs."""
