"""An evaluation section from folders of results: LaTeX tables, PDF figures, and a paper that holds them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from tracetruth.harness.breaking.curves import CURVE_FILE, Curves, curve_tables, load_curves
from tracetruth.harness.detectors.specs import is_parameter
from tracetruth.harness.results.latex import latex_tables, latex_text, paper_tables, slug
from tracetruth.harness.results.store import SUMMARY_FILE, load_results
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import comparable_figures
from tracetruth.report.figures.benchmark import (
    COLUMN_INCHES,
    detection_curves,
    precision_recall,
    rates_by_impact,
    trade_offs,
)
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_folder, write_picture
from tracetruth.support.wording import counted, ranges

_SMALL_PRINT: dict[Any, float] = {"font.size": 8, "lines.markersize": 4, "lines.linewidth": 1.1}
_PAPER = r"""\documentclass[twocolumn]{article}
\usepackage[margin=0.85in]{geometry}
\usepackage{booktabs,graphicx}
\setcounter{topnumber}{4}\setcounter{totalnumber}{6}\extrafloats{200}
\begin{document}
\section{Evaluation}
\suppressfloats[t]
\raggedright
%s
\end{document}
"""


@dataclass(frozen=True)
class _Part:
    name: str
    results: Results
    curves: Curves | None

    @property
    def is_tuning(self) -> bool:
        curves = self.curves
        keys = [curves.key, *(key for curve in curves.detectors.values() for key in curve.at)] if curves else []
        return any(map(is_parameter, keys))


def write_paper(folders: Iterable[str | Path], out: str | Path, *, force: bool = False) -> None:
    """Write tables and figures for one column of a paper, from the `folders` of `bench` and `curve`.

    For a folder NAME, `out` gets `NAME.tex`, with its floats and a paragraph on how they were made, and its figures as
    PDF. `paper.tex` is a two-column document of them all. A score on cases that were tuned on is refused.

    >>> _ = bench("any-delay", detectors="silent", seeds=1, out="scores")
    >>> write_paper(["scores"], "paper")
    """
    parts = list(map(_read, map(Path, folders)))
    for name, count in Counter(["paper", *(part.name for part in parts)]).items():
        if count > 1:
            raise InputError(f"Two files would be named {name}.tex. Rename a folder.")
    _refuse_tuned_cases(parts)
    with new_folder(Path(out), force=force) as draft, matplotlib.rc_context(_SMALL_PRINT):
        for part in parts:
            tables = curve_tables(part.curves) if part.curves else paper_tables(part.results)
            pieces = [_method(part), latex_tables(tables, part.results, part.name)]
            for key, figure, caption in _figures(part):
                write_picture(draft / f"{part.name}-{key}.pdf", figure)
                pieces.append(_float(f"{part.name}-{key}", caption))
            (draft / f"{part.name}.tex").write_text("\n".join(pieces), encoding="utf-8")
        inputs = "\n\n".join(rf"\input{{./{part.name}.tex}}" for part in parts)
        (draft / "paper.tex").write_text(_PAPER % inputs, encoding="utf-8")


def _read(folder: Path) -> _Part:
    results = load_results(folder)
    if not (folder / SUMMARY_FILE).is_file():
        raise InputError(f"The run in {folder} is not finished. Repeat its command.")
    return _Part(slug(folder.resolve().name), results, load_curves(folder) if (folder / CURVE_FILE).exists() else None)


def _refuse_tuned_cases(parts: list[_Part]) -> None:
    tuned = {case.hash: part.name for part in parts if part.is_tuning for case in part.results.cases}
    for part in parts:
        if not part.is_tuning and (seen := [case for case in part.results.cases if case.hash in tuned]):
            raise InputError(
                f"{part.name} reports on {counted(len(seen), 'case')} on which {tuned[seen[0].hash]} tuned, such as "
                f"{seen[0].id}. Run it on others, as with --first-seed 10000."
            )


def _method(part: _Part) -> str:
    run = part.results.run
    seeds = {int(case.id.rpartition("@")[2]) for case in part.results.cases if case.seed is not None}
    settings = [
        f"{name} ran with {key} = {value}."
        for name, one in run.detectors.items()
        for key, value in one.parameters.items()
    ]
    sentences = [
        f"{'Tuning' if part.is_tuning else 'Measurement'} on {counted(len(part.results.cases), 'case')} of the suite",
        f"{run.suite} (version {run.suite_version}, hash {run.suite_hash}) of tracetruth {run.tracetruth}"
        + (f", with the seeds {ranges(seeds)}." if seeds else "."),
        *(() if part.is_tuning else settings),
        "Every planted cause counts, however little it costs." if run.weak_causes_count else "",
        "Cost is a share of the runtime, and False counts false positives."
        if part.curves and not part.curves.is_tuning
        else "",
    ]
    return rf"\paragraph{{{latex_text(part.name)}}} {latex_text(' '.join(sentences))}" + "\n"


def _figures(part: _Part) -> Iterator[tuple[str, Figure, str]]:
    suite, curves = part.results.run.suite, part.curves
    if curves and curves.is_tuning:
        caption = f"Precision and recall on {suite} along {curves.key}, whose values label the points."
        yield "precision-recall", precision_recall(curves, width_inches=COLUMN_INCHES), caption
    elif curves:
        caption = f"Causes located on {suite} along {curves.key}, with 95% intervals."
        yield "detection", detection_curves(curves, width_inches=COLUMN_INCHES), caption
    else:
        terms = "all on the same cases and kinds" if comparable_figures(part.results) else "each on its own kinds"
        if any(len(points) > 1 for points in rates_by_impact(part.results).values()):
            caption = f"Causes located on {suite} by their cost, {terms}, with 95% intervals."
            yield "detection", detection_curves(part.results, width_inches=COLUMN_INCHES), caption
        if any(len(set(points)) > 1 for points in trade_offs(part.results).values()):
            caption = f"Precision and recall on {suite} as the least confidence falls, {terms}."
            yield "precision-recall", precision_recall(part.results, width_inches=COLUMN_INCHES), caption


def _float(name: str, caption: str) -> str:
    lines = [r"\begin{figure}", rf"\includegraphics[width=\columnwidth]{{{name}.pdf}}"]
    return "\n".join([*lines, rf"\caption{{{latex_text(caption)}}}", rf"\label{{fig:{name}}}", r"\end{figure}", ""])
