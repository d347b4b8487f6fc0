"""One model of a run, shared by the diagnosis, replay and the report: dependences, wait states, loops and prices."""
