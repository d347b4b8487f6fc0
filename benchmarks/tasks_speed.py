"""Time and memory of `analyze` on one task graph of 100,000 and of 1,000,000 tasks, beside networkx.

    python benchmarks/tasks_speed.py [--tasks 100000 1000000]

The graph is layered: each task depends on two of the layer before, and one thread creates them all. Each size is
written as OTF2 and analyzed in a fresh process, so the figures include reading it. networkx only builds that graph,
with one node per task, and finds its longest path.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

THREADS, WIDTH = 8, 4
TASK_NS, CREATE_NS = 500_000, 1_000
PARALLEL, BARRIER, CREATE, TASK, KERNEL = range(5)


def layered_trace(tasks):
    """Four of eight threads are busy, so the chain is twice the ideal time."""
    from tracetruth.assembly.assemble import assemble
    from tracetruth.data.definitions import Communicator, Definitions, Location, Paradigm, Region, Role
    from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind

    def rows(*records):
        """Records of time, kind, ref and generation, each a number or one per task, task after task."""
        return np.array([np.broadcast_arrays(*record) for record in records]).transpose(2, 0, 1).reshape(-1, 4)

    task = np.arange(tasks)
    created_ns, start_ns = task * CREATE_NS, (task // WIDTH + 1) * (TASK_NS + 2_000)
    end_ns = start_ns[-1] + 2 * TASK_NS
    above = task - task % WIDTH - WIDTH
    creation = rows(
        (created_ns, Kind.ENTER, CREATE, 0),
        (created_ns, Kind.TASK_CREATE, 0, task + 1),
        (created_ns, Kind.TASK_DEPENDS, 0, above + task % WIDTH + 1),
        (created_ns, Kind.TASK_DEPENDS, 0, above + (task + 1) % WIDTH + 1),
        (created_ns + CREATE_NS, Kind.LEAVE, CREATE, 0),
    )
    creation = creation[(creation[:, 1] != Kind.TASK_DEPENDS) | (creation[:, 3] > 0)]
    threads = []
    for thread in range(THREADS):
        own = task[thread - 1 :: WIDTH] if 1 <= thread <= WIDTH else task[:0]
        begin_ns, done_ns = start_ns[own], start_ns[own] + TASK_NS
        opening = [(0, Kind.FORK, THREADS, 0)] * (thread == 0) + [
            (0, Kind.TEAM_BEGIN, 0, 0),
            (0, Kind.ENTER, PARALLEL, 0),
        ]
        work = rows(
            (begin_ns, Kind.TASK_SWITCH, 0, own + 1),
            (begin_ns, Kind.ENTER, TASK, 0),
            (begin_ns, Kind.ENTER, KERNEL, 0),
            (done_ns, Kind.LEAVE, KERNEL, 0),
            (done_ns, Kind.LEAVE, TASK, 0),
            (done_ns, Kind.TASK_COMPLETE, 0, own + 1),
        )
        arrival = [(tasks * CREATE_NS * (thread == 0), Kind.ENTER, BARRIER, 0)]
        closing = [(end_ns, Kind.LEAVE, BARRIER, 0), (end_ns, Kind.LEAVE, PARALLEL, 0), (end_ns, Kind.TEAM_END, 0, 0)]
        closing += [(end_ns, Kind.JOIN, 0, 0)] * (thread == 0)
        threads.append(np.concatenate([opening, creation[: None if thread == 0 else 0], arrival, work, closing]))
    time_ns, kind, ref, generation = np.concatenate(threads).T
    details = np.zeros((np.count_nonzero(kind >= FIRST_WITH_DETAILS), 4), np.int64)
    details[:, 1] = generation[kind >= FIRST_WITH_DETAILS]
    starts = np.cumsum([0, *map(len, threads)])
    roles = {"parallel": Role.PARALLEL, "barrier": Role.IMPLICIT_BARRIER, "create": Role.TASK_CREATE, "task": Role.TASK}
    definitions = Definitions(
        tuple(Location(0, thread) for thread in range(THREADS)),
        (*(Region(f"!$omp {name}", Paradigm.OPENMP, role) for name, role in roles.items()), Region("kernel")),
        (Communicator("", tuple(range(THREADS)), Paradigm.OPENMP),),
    )
    return assemble(definitions, Events(starts, time_ns.copy(), kind.astype(np.int8), ref.astype(np.int32), details))


def write(tasks, folder):
    from tracetruth.formats import registry

    registry.write(layered_trace(int(tasks)), Path(folder))


def analyze(folder, warm_up):
    from tracetruth.analyzers import analysis as diagnosis

    diagnosis.analyze(warm_up)
    start_s = time.process_time()
    [finding] = diagnosis.analyze(folder)
    assert (finding.kind, finding.region) == ("critical_path_imbalance", "kernel"), finding
    return time.process_time() - start_s


def networkx(tasks):
    import networkx as nx

    start_s, graph = time.process_time(), nx.DiGraph()
    for task in range(WIDTH, int(tasks)):
        above = task - task % WIDTH - WIDTH
        graph.add_edges_from([(above + task % WIDTH, task), (above + (task + 1) % WIDTH, task)], weight=TASK_NS)
    nx.dag_longest_path(graph)
    return time.process_time() - start_s


def in_new_process(step, *arguments):
    """The step's CPU seconds, and the process's peak memory in GB."""
    command = [sys.executable, __file__, "--step", step.__name__, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--step", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        step = {each.__name__: each for each in (write, analyze, networkx)}[options.step[0]]
        print(json.dumps([step(*options.step[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9]))
        return
    print(
        "| Tasks | analyze, CPU | Peak memory | networkx's longest path, CPU | Its peak memory |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write, 400, f"{folder}/warm-up")
        for tasks in options.tasks:
            in_new_process(write, tasks, f"{folder}/{tasks}")
            ours, theirs = (
                in_new_process(analyze, f"{folder}/{tasks}", f"{folder}/warm-up"),
                in_new_process(networkx, tasks),
            )
            print("| {:,} | {:.2f} s | {:.2f} GB | {:.2f} s | {:.2f} GB |".format(tasks, *ours, *theirs), flush=True)


if __name__ == "__main__":
    main()
