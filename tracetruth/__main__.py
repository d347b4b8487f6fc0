"""The entry point of the `tracetruth` command, and of `python -m tracetruth`."""

import atexit
import gc
import signal
import sys

from tracetruth.cli.app import main


def run() -> None:
    # Importing the libraries makes many objects and no garbage; searching them would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # These unwind as Ctrl-C does, so that drafts, locks and child processes are cleaned up. `nohup` stays in force.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    main()


if __name__ == "__main__":
    run()
