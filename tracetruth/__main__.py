"""The entry point of the `tracetruth` command, and of `python -m tracetruth`."""

import atexit
import gc

from tracetruth.cli.app import main


def run() -> None:
    # Importing the libraries makes many objects and no garbage; searching them would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
