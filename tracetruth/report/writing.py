"""One self-contained page for any input."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tracetruth.data.finding import Finding
from tracetruth.data.truth import Truth
from tracetruth.formats.findings import read_truth
from tracetruth.harness.breaking.curves import CURVE_FILE, load_curves
from tracetruth.harness.results.store import CASES_FILE, load_results
from tracetruth.harness.results.summary import Results
from tracetruth.report.notes import noted_warnings
from tracetruth.report.pages.benchmark import fill_benchmark_page
from tracetruth.report.pages.page import Page, page_bytes
from tracetruth.support.output import new_file

if TYPE_CHECKING:
    from tracetruth.analyzers.diagnosis.pipeline import Diagnosis


def write_report(
    source: object,
    path: str | Path,
    *,
    findings: "Diagnosis | Iterable[Finding] | None" = None,
    truth: Truth | str | Path | None = None,
    title: str | None = None,
    notes: Iterable[str] = (),
    iteration_region: str | None = None,
    target: Mapping[str, float] | None = None,
    force: bool = False,
) -> None:
    """Write the page for a trace, profile, series, sweep, table, causal graph or benchmark, or its file or folder.

    Args:
        source: The data, or its file or folder.
        path: The HTML file to write.
        findings: Any detector's, or the `Diagnosis` of this trace. By default the data is analysed. Only a diagnosis
            has an account of lost time.
        truth: A truth, or its file, to show beside the findings.
        title: By default the last two names of the source's path.
        notes: For the top of the page, before the warnings about the data.
        iteration_region: For a trace, the region that begins each time step. A `Diagnosis` has its own.
        target: For a sweep, the scale to predict, such as `{"p": 4096}`.
        force: Replace an existing file.

    >>> case = simulate("halo-imbalance")
    >>> write_report(case.data, "report.html", findings=diagnose(case.data), truth=case.truth)
    """
    page = Page(title or (title_of(Path(source)) if isinstance(source, str | Path) else "Report"))
    with new_file(Path(path), force=force) as draft:
        known = read_truth(truth) if isinstance(truth, str | Path) else truth
        with noted_warnings(shown=False) as noted:
            _fill(page, source, findings, known, iteration_region, target)
        page.notes = list(dict.fromkeys([*notes, *page.notes, *noted]))
        if isinstance(source, str | Path):
            page.notes = without_folders(page.notes, Path(source))
        draft.write_bytes(page_bytes(page))


def title_of(source: Path) -> str:
    """Its last two names, which tell `run/data` from `other/data` and keep the rest of the user's folders private."""
    parts = [part for part in source.parts if part not in (source.anchor, "..")]
    return "/".join(parts[-2:]) or source.resolve().name


def without_folders(notes: Iterable[str], source: Path) -> list[str]:
    """Warnings begin with the file's whole path, and a page gets mailed."""
    return [note.replace(str(source), title_of(source)) if len(source.parts) > 2 else note for note in notes]


def _fill(
    page: Page,
    source: object,
    findings: "Diagnosis | Iterable[Finding] | None",
    truth: Truth | None,
    iteration_region: str | None,
    target: Mapping[str, float] | None,
) -> None:
    if isinstance(source, str | Path) and (Path(source) / CASES_FILE).is_file():
        curves = load_curves(source) if (Path(source) / CURVE_FILE).is_file() else None
        return fill_benchmark_page(page, load_results(source), curves)
    if isinstance(source, Results):
        return fill_benchmark_page(page, source, None)
    # The analyzers take seconds to import, and every benchmark writes a page.
    from tracetruth.report.pages.analysis import fill_analysed_page

    return fill_analysed_page(page, source, findings, truth, iteration_region, target)
