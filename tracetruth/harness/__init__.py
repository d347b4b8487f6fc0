"""Runs any detector blind on a suite's cases, scores it, finds where it breaks, and gates it in CI.

`benchmark` joins the steps: `cases` makes them, `detectors` loads what the user named, `running` shows the one to the
other, and `results` scores and stores the answers. `gate` and `breaking` build on those.
"""
