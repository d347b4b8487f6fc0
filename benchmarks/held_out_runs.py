"""Record fresh real MPI runs with planted causes, each weighed by really running its twin. Needs Open MPI.

python benchmarks/held_out_runs.py FOLDER [FIRST_SEED [RUNS]]
tracetruth bench FOLDER --out RESULTS

The archives are written by OTF2's own library, and nothing here uses tracetruth. A truth's `unplanned_s` is the most
by which one phase overran its plan, which tells a stall of the machine from a false alarm.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm, RegionRole

PATTERNS = ["halo", "ring", "transpose", "rooted", "halves", "rendezvous"]
PHASES = ["advect", "chem", "diffuse", "eos", "flux", "forces", "limiter", "pack", "project", "radiate", "remap"]
KINDS = ["imbalance", "delay", "degradation", "variability"]
STRENGTHS = {
    "imbalance": {"weak": (1.25, 1.5), "strong": (1.6, 2.2)},
    "delay": {"weak": (0.03, 0.06), "strong": (0.08, 0.15)},
    "degradation": {"weak": (1.4, 2.4), "strong": (2.6, 3.6)},
    "variability": {"weak": (2.2, 3.0), "strong": (4.0, 6.5)},
}
"""The ranges of the shipped recordings: a share of the loop's time for a delay, and otherwise a factor."""
ROLES = {
    "MPI_Barrier": RegionRole.BARRIER,
    "MPI_Allreduce": RegionRole.COLL_ALL2ALL,
    "MPI_Alltoall": RegionRole.COLL_ALL2ALL,
    "MPI_Bcast": RegionRole.COLL_ONE2ALL,
    "MPI_Reduce": RegionRole.COLL_ALL2ONE,
} | dict.fromkeys(
    ["MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Sendrecv", "MPI_Waitall"], RegionRole.POINT2POINT
)
MPI_OPTIONS = {
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",
    "oob_tcp_if_include": "lo",
    "mpi_yield_when_idle": "1",
    "rmaps_base_oversubscribe": "1",
    "hwloc_base_binding_policy": "none",
}
NO_ROOT = 2**32 - 1


@dataclass
class Cause:
    truth: dict
    extra_s: np.ndarray
    """Like all work here, by rank, iteration and phase."""

    def work_s(self, fixed):
        if not fixed:
            return self.extra_s
        return self.extra_s.mean(axis=0) if self.truth["kind"] == "imbalance" else 0.0


def draw_run(seed):
    rng = np.random.default_rng(seed)
    arithmetic = rng.random() < 0.15
    run = {
        "pattern": PATTERNS[seed % len(PATTERNS)],
        "ranks": 2 if arithmetic else int(rng.integers(2, 9)),
        "iterations": int(rng.choice([32, 40, 48, 64])),
        "iteration_region": bool(rng.random() < 0.5),
        "work": "arithmetic" if arithmetic else "sleep",
        "phases": rng.choice(PHASES, 4, replace=False).tolist(),
        "strength": str(rng.choice(["weak", "strong"])),
    }
    usual_s = np.tile(rng.uniform(0.002, 0.009, 4), (run["ranks"], run["iterations"], 1))
    count = rng.choice(3, p=[1 / 3, 1 / 2, 1 / 6])
    pairs = zip(rng.choice(KINDS, count, replace=False).tolist(), rng.permutation(4), strict=False)
    return run, usual_s, [draw_cause(rng, run, usual_s, kind, phase) for kind, phase in pairs]


def draw_cause(rng, run, usual_s, kind, phase):
    count, strength = run["iterations"], rng.uniform(*STRENGTHS[kind][run["strength"]])
    ranks, first, last, shape = [int(rng.integers(run["ranks"]))], 0, count - 1, {}
    extra = strength - 1
    if kind == "imbalance" and run["ranks"] > 3 and rng.random() < 0.4:
        ranks = sorted(rng.choice(run["ranks"], 2, replace=False).tolist())
    elif kind == "delay":
        first = last = int(rng.integers(2, count - 1))
        extra = strength * usual_s[0].sum() / usual_s[0, 0, phase]
    elif kind == "degradation":
        ranks = list(range(run["ranks"])) if rng.random() < 0.5 else ranks
        first, shape = int(count * rng.uniform(0.25, 0.5)), {"shape": str(rng.choice(["ramp", "step"]))}
        extra *= np.linspace(0, 1, count - first) if shape["shape"] == "ramp" else 1
    elif kind == "variability":
        first = int(rng.integers(2, count - 16))
        last, extra = first + 15, rng.uniform(rng.choice([0.5, 1.0]), strength, 16) - 1
    extra_s = np.zeros(usual_s.shape)
    extra_s[ranks, first : last + 1, phase] = extra * usual_s[0, 0, phase]
    truth = {"kind": kind, "ranks": ranks, "iterations": [first, last], "region": run["phases"][phase]}
    return Cause(truth | {"evidence": {"strength": round(strength, 3)} | shape}, extra_s)


def execute(program, run, work_s):
    """Each rank's events."""
    folder = program.parent
    work_s.tofile(folder / "work")
    flags = [int(run["iteration_region"]), int(run["work"] == "arithmetic")]
    command = ["mpirun", "--allow-run-as-root", "-n", run["ranks"], program, folder, run["pattern"], run["iterations"]]
    options = {f"OMPI_MCA_{name}": value for name, value in MPI_OPTIONS.items()}
    subprocess.run(list(map(str, command + flags + run["phases"])), env=os.environ | options, check=True, timeout=60)
    files = [(folder / f"events.{rank}").read_text().splitlines() for rank in range(run["ranks"])]
    return [[(int(ns), kind, name, *map(int, rest)) for ns, kind, name, *rest in map(str.split, f)] for f in files]


def times_s(events, kind, names):
    return np.array([[event[0] for event in own if event[1] == kind and event[2] in names] for own in events]) / 1e9


def loop_s(events):
    return float(np.ptp(times_s(events, "leave", ["MPI_Barrier"])[0]))


def unplanned_s(events, run, work_s):
    took_s = (times_s(events, "leave", run["phases"]) - times_s(events, "enter", run["phases"])).reshape(work_s.shape)
    return float((took_s - work_s * np.median(took_s / work_s)).max())


def write_archive(folder, events):
    with otf2.writer.open(str(folder), timer_resolution=10**9) as archive:
        define, ranks = archive.definitions, range(len(events))
        node = define.system_tree_node("node")
        processes = [define.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in ranks]
        locations = [define.location("Master thread", group=process) for process in processes]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=locations)
        world, *halves = (
            define.comm(name, define.group(name, group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=own))
            for name, own in {"MPI_COMM_WORLD": locations, "even": locations[::2], "odd": locations[1::2]}.items()
        )
        regions = {
            name: define.region(
                name,
                region_role=ROLES.get(name, RegionRole.FUNCTION),
                paradigm=Paradigm.MPI if name.startswith("MPI_") else Paradigm.USER,
            )
            for name in dict.fromkeys(event[2] for own in events for event in own if event[1] == "enter")
        }
        for rank in ranks:
            writer = archive.event_writer_from_location(locations[rank])
            for event in events[rank]:
                write_event(writer, regions, [world, halves[rank % 2]], event)


def write_event(writer, regions, comms, event):
    ns, kind, name, *numbers = event
    peer, tag, size, request = numbers
    if kind in ("enter", "leave"):
        getattr(writer, kind)(ns, regions[name])
    elif kind == "begin":
        writer.mpi_collective_begin(ns)
    elif kind == "end":
        comm, root = numbers[:2]
        operation = getattr(CollectiveOp, name.removeprefix("MPI_").upper())
        writer.mpi_collective_end(ns, operation, comms[comm], NO_ROOT if root < 0 else root, size, size)
    elif kind in ("send", "recv"):
        getattr(writer, f"mpi_{kind}")(ns, peer, comms[0], tag, size)
    elif kind in ("isend", "irecv"):
        getattr(writer, f"mpi_{kind}")(ns, peer, comms[0], tag, size, request)
    else:
        getattr(writer, f"mpi_{kind}")(ns, request)


def record(program, seed, folder):
    run, usual_s, causes = draw_run(seed)

    def work_s(*fixed):
        return usual_s + sum(cause.work_s(index in fixed) for index, cause in enumerate(causes))

    events = execute(program, run, work_s())
    twins_s = [loop_s(execute(program, run, work_s(index))) for index in range(len(causes))]
    for cause, twin_s in zip(causes, twins_s, strict=True):
        cause.truth["impact_s"] = round(loop_s(events) - twin_s, 4)
    if len(causes) == 2:
        twins_s.append(loop_s(execute(program, run, work_s(0, 1))))
        for cause, alone_s in zip(causes, twins_s[1::-1], strict=True):
            cause.truth["impact_alone_s"] = round(alone_s - twins_s[-1], 4)
    measured = {"loop_s": loop_s(events), "unplanned_s": unplanned_s(events, run, work_s())}
    measured |= {"runtime_s": measured["loop_s"]} | ({"fixed_loop_s": twins_s[-1]} if causes else {})
    truth = {"format": 1} | run | {name: round(value, 4) for name, value in measured.items()}
    write_archive(folder, events)
    (folder / "truth.json").write_text(json.dumps(truth | {"causes": [cause.truth for cause in causes]}, indent=1))
    print(folder.name, run["pattern"], *(cause.truth["kind"] for cause in causes), flush=True)


def main(folder, first_seed=10_000, runs=50):
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "held_out_runs"
        subprocess.run(["mpicc", "-O2", "-o", program, Path(__file__).with_suffix(".c")], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(first_seed, first_seed + runs):
            record(program, seed, folder / f"run{seed}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
