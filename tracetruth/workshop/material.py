"""What is written and drawn for an exercise: its data, plain pictures and listing. None of it sees the truth."""

import ast
import inspect
import io
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tracetruth.data.definitions import Location, Paradigm, Role
from tracetruth.data.experiment import Experiment
from tracetruth.data.measurements import CALLS, Measurements
from tracetruth.data.profile import Profile
from tracetruth.data.region_names import short_names
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import write_into
from tracetruth.model.run import Run
from tracetruth.model.time_profile import time_profile
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.figures.scaling import scaling_curves
from tracetruth.report.figures.series import heat_map
from tracetruth.report.figures.timeline import timeline
from tracetruth.report.sources import location_names
from tracetruth.scenarios.runs import run_tables
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.program import find_program
from tracetruth.support.wording import counted, numbered

Data = Trace | Profile | Measurements | Experiment

SORTS: dict[type, str] = {Trace: "trace", Profile: "profile", Measurements: "sweep", Experiment: "table"}
# A trace's CUBE file is the plain profile that Score-P would write. Wait states in it would be the answer.
_FORMATS = {
    "trace": ("otf2", "cube", "chrome", "paraver"),
    "profile": ("cube", "tau", "profile-csv"),
    "sweep": ("extrap-text", "scaling-csv"),
    "table": ("table",),
}
# With fewer, the timeline shows each iteration well enough.
_LEAST_ITERATIONS_FOR_A_MAP = 10
_MOST_TABLE_COLUMNS, _MOST_CURVES, _MOST_SCATTERED = 32, 9, 8


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, tuple[str, ...]], ...]
    is_main: bool = True
    """The others are folded away."""


@dataclass(frozen=True)
class Picture:
    file: str
    caption: str


def write_data(data: Data, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name in _FORMATS[SORTS[type(data)]]:
        write_into(data, folder, name)


def answer_names(data: Data) -> tuple[str, ...]:
    """The variables of a table; else the application's regions that call no other of them."""
    if isinstance(data, Experiment):
        return tuple(data.table.columns)
    if isinstance(data, Measurements):
        paths = [tuple(series.callpath.split(CALLS)) for series in data.series]
        own = {name for path in paths for name in path if not name.startswith(("MPI_", "!$omp"))}
    else:
        profile = _profile(data)
        paths = list(profile.callpaths)
        own = set(own_regions(profile))
    callers = {name for path in paths if path[-1] in own for name in path[:-1]}
    return tuple(dict.fromkeys(path[-1] for path in paths if path[-1] in own - callers))


def own_regions(profile: Profile) -> list[str]:
    """The application's regions, without those of MPI and OpenMP."""
    regions = map(profile.region, profile.region_names)
    return [each.name for each in regions if each.paradigm is Paradigm.USER and each.role is not Role.PROGRAM]


def _profile(data: Trace | Profile) -> Profile:
    return time_profile(data) if isinstance(data, Trace) else data


def tables_of(data: Data) -> tuple[Table, ...]:
    if isinstance(data, Experiment):
        return ()
    if isinstance(data, Measurements):
        return (_sweep_table(data),)
    profile = _profile(data)
    metrics = [metric for metric in profile.values if metric != "visits"]
    tables = (_profile_table(profile, metric) for metric in metrics)
    return tuple(tables) if len(profile.locations) <= _MOST_TABLE_COLUMNS else ()


def _profile_table(profile: Profile, metric: str) -> Table:
    is_time = metric == "time"
    values = profile.by_region(metric) * (1e3 if is_time else 1e-6)
    rows = (
        (name, tuple(f"{value:,.1f}" if is_time or value >= 10 else f"{value:.2g}" for value in row))
        for name, row in zip(short_names(profile.region_names).values(), values, strict=True)
        # Those that would read as zeros.
        if row.max() >= values.max() / 1000
    )
    title = "Time in each region itself, in ms" if is_time else f"{metric}, in millions"
    return Table(title, location_names(profile.locations), tuple(rows), is_time)


def _sweep_table(data: Measurements) -> Table:
    columns = (
        ", ".join(f"{name}={value:.12g}" for name, value in zip(data.parameters, point, strict=True))
        for point in data.points
    )
    rows = (
        (CALLS.join(series.callpath.split(CALLS)[-2:]), tuple(f"{float(f'{value:.3g}'):g}" for value in means))
        for series, means in zip(data.series, 1e3 * np.nanmean(data.values, axis=2), strict=True)
        if means.any()
    )
    return Table("Mean time per rank, in ms", tuple(columns), tuple(rows))


def draw_plain(data: Data, folder: Path) -> tuple[Picture, ...]:
    """Pictures of what was recorded, with nothing marked or ranked."""
    return tuple(save(figure, folder, name, caption) for figure, name, caption in _plain_figures(data))


def _plain_figures(data: Data) -> Iterator[tuple[Figure, str, str]]:
    if isinstance(data, Trace):
        run = Run(data)
        yield plain_timeline(run), "timeline", "What each rank or thread did, over the whole run."
        if run.iterations.count >= _LEAST_ITERATIONS_FOR_A_MAP:
            yield heat_map(run), "iterations", "Time in the application's own code, in each iteration."
    elif isinstance(data, Measurements):
        own = answer_names(data)
        timed = (each.callpath for each, values in zip(data.series, data.values, strict=True) if values.any())
        callpaths = [callpath for callpath in timed if callpath.split(CALLS)[-1] in own][:_MOST_CURVES]
        yield scaling_curves(data, callpaths=callpaths, models=False), "points", "The measured times, in seconds."
    elif isinstance(data, Experiment):
        yield _scatter_matrix(data), "pairs", "Each pair of numeric columns, on logarithmic axes. A dot is one run."


def plain_timeline(source: Trace | Run, until_s: float | None = None) -> Figure:
    return timeline(source, waits=False, critical_path=False, seconds=(0, until_s) if until_s else None)


def _scatter_matrix(data: Experiment) -> Figure:
    numbers = data.table.select_dtypes("number").iloc[:, :_MOST_SCATTERED]
    logs, side = np.log10(numbers.where(numbers > 0)), max(len(numbers.columns) - 1, 1)
    figure = style.new_figure(1.6 * side, 2.0 * side)
    for row, above in enumerate(numbers.columns[1:]):
        for column, along in enumerate(numbers.columns[: row + 1]):
            axes = figure.add_subplot(side, side, row * side + column + 1, xticks=[], yticks=[])
            axes.plot(logs[along], logs[above], ".", color=colours.BLUE, markersize=3)
            axes.set(xlabel=style.plain(along), ylabel=style.plain(above))
    return figure


def save(figure: Figure, folder: Path, name: str, caption: str) -> Picture:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png")
    return Picture(f"{name}.png", caption)


def facts_of(data: Data) -> str:
    """A sentence on the size of the data. The runtime is left out, since it could tell a healthy run."""
    if isinstance(data, Experiment):
        return f"The table has {len(data.table)} runs. The knobs, which nothing causes, are {', '.join(data.knobs)}."
    if isinstance(data, Measurements):
        return f"The sweep has {len(data.points)} points, each measured {data.values.shape[2]} times."
    locations = _locations(data)
    ranks = len({location.rank for location in locations})
    threads = f" and {counted(len(locations), 'thread')}" if len(locations) > ranks else ""
    return f"The run had {counted(ranks, 'rank')}{threads}."


def placement_of(data: Data) -> list[str]:
    """A line for each node with its ranks; none if the run had one node. Not every viewer shows this."""
    nodes: dict[str, list[int]] = {}
    for location in _locations(data) if isinstance(data, Trace | Profile) else ():
        nodes.setdefault("".join(location.place[-1:]), []).append(location.rank)
    return [f"{node}: {numbered('rank', ranks)}" for node, ranks in sorted(nodes.items())] if len(nodes) > 1 else []


def _locations(data: Trace | Profile) -> Sequence[Location]:
    return data.definitions.locations if isinstance(data, Trace) else data.locations


_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Listing:
    name: str
    lines: tuple[str, ...]


def listing_of(scenario: Scenario) -> Listing | None:
    """None where there is no source: for a replayed trace, a table or formulas."""
    name = run_tables(_one_run(scenario)).program.name if "program" in scenario.tables else None
    program = inspect.unwrap(find_program(name, scenario.folder)) if name else None
    file = inspect.getsourcefile(program) if inspect.isfunction(program) else None
    if program is None or file is None:
        return None
    with tokenize.open(file) as source:
        return Listing(Path(file).name, bare_lines(source.read(), program.__name__))


def _one_run(scenario: Scenario) -> Scenario:
    return Scenario({"program": scenario.tables["program"]}, scenario.name)


def bare_lines(source: str, function: str) -> tuple[str, ...]:
    """The function and what it uses from its module. All else, and comments, docstrings and decorators, is blank."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]].rstrip()
    kept: set[int] = set()
    for statement in _used(ast.parse(source), function):
        # A definition's first line is the one after its decorators.
        kept |= _line_numbers(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                kept -= _line_numbers(node)
    return tuple(line if number in kept else "" for number, line in enumerate(lines[: max(kept, default=0)], 1))


def _line_numbers(statement: ast.stmt) -> set[int]:
    return set(range(statement.lineno, (statement.end_lineno or statement.lineno) + 1))


def _used(module: ast.Module, function: str) -> list[ast.stmt]:
    defined: dict[str, ast.stmt] = {}
    for statement in module.body:
        if isinstance(statement, _DEFINITIONS):
            defined[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            defined |= {node.id: statement for node in targets if isinstance(node.ctx, ast.Store)}
    used, wanted = [], [function]
    while wanted:
        if (found := defined.pop(wanted.pop(), None)) is not None:
            used.append(found)
            parts = found.body if isinstance(found, _DEFINITIONS) else [found]
            wanted += [node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)]
    return used
