"""Performance dynamics: what changes over the iterations of a run.

After Oleynik, "Automatic Characterization of Performance Dynamics with Periscope".
"""
