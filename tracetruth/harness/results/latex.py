"""Results as a few LaTeX tables that fit one column of a two-column paper. They need only booktabs."""

import re
from collections.abc import Mapping, Sequence

from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.results import tables
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, share
from tracetruth.support.wording import counted, duration

_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", '"': "''"},
}
# What pdfLaTeX sets with its default fonts. Any other letter would stop it.
_SETTABLE = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_LONGEST_WORD = 12
# Widths in em: a digit or letter, a bracket, point or space, and the gap between two columns.
_WIDE_EM, _NARROW_EM, _GAP_EM = 0.56, 0.36, 0.8


def paper_tables(results: Results) -> dict[str, TextTable]:
    """By the last part of their labels: the scores, the tests of pairs, the first detector by kind, and the costs."""
    first, detectors = results.detectors[0], results.summary["detectors"]
    comparable = tables.comparable_figures(results)
    shared = Coverage(**(results.summary["common"] or {"coverage": {}})["coverage"])
    terms = "each detector on what it covers" if comparable is None or len(detectors) == 1 else "all on the same cases"
    kinds = f" and kinds ({', '.join(shared.kinds)})" if comparable and shared.kinds else ""
    scores = [
        (name, tables.f1_cell(one), share(one["precision"]), share(one["recall"]), tables.alarms_cell(one))
        for name, one in (comparable or detectors).items()
    ]
    pairs = [
        (
            *(pair["detectors"][1], str(pair["cases"])),
            "{:+.2f} ({:+.2f}, {:+.2f})".format(pair["difference"], *pair["difference_interval"]),
            tables.p_cell(pair["p_value"]),
        )
        for pair in results.summary["comparisons"]
        if pair["f1"] and pair["detectors"][0] == first
    ]
    by_kind = [
        (kind, str(one["required"]), tables.f1_cell(one), share(one["precision"]), share(one["recall"]))
        for kind, one in detectors[first]["kinds"].items()
    ]
    costs = [
        (
            *(name, tables.outside_cell(one["outside"]), tables.percent(one["impact_error"]), share(one["top_1"])),
            "-" if one["seconds"] is None else duration(one["seconds"]),
        )
        for name, one in (comparable or detectors).items()
    ]
    return {
        "scores": TextTable(
            f"Causes located, {terms}{kinds}. Alarms are controls with a finding",
            ("Detector", "F1 (95%)", "Prec.", "Recall", "Alarms"),
            scores,
        ),
        "pairs": TextTable(
            f"F1 of {first} minus the other's, on the cases and kinds that both cover, with a paired permutation test",
            ("Against", "Cases", "Difference (95%)", "p"),
            pairs,
        ),
        "kinds": TextTable(
            f"{first} by kind, on all cases of its inputs", ("Kind", "Causes", "F1 (95%)", "Prec.", "Recall"), by_kind
        ),
        "costs": TextTable(
            "Cases with a claim among those whose causes are of other kinds, the median error of the reported impact, "
            "how often the first finding is right, and the median time per case",
            ("Detector", "Outside", "Error", "Top-1", "Time"),
            costs,
        ),
    }


def latex_tables(labelled: Mapping[str, TextTable], results: Results, name: str) -> str:
    """A float for each table that has rows, labelled `tab:NAME-KEY`."""
    source = f"Suite {results.run.suite}, version {results.run.suite_version}, {counted(len(results.cases), 'case')}"
    floats = [_float(table, f"tab:{slug(name)}-{key}", source) for key, table in labelled.items() if table.rows]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *floats])


def slug(name: str) -> str:
    """A name as a label or a file name can hold it."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "results"


def latex_text(text: str) -> str:
    """A user's text as LaTeX shows it. A long name may break at its punctuation, or failing that anywhere."""
    pieces = rf"(?:[^\W_]{{1,{_LONGEST_WORD}}}|.)[_.:,/=]*"
    words = (re.findall(pieces, word) if len(word) > _LONGEST_WORD else [word] for word in text.split())
    return " ".join(r"\allowbreak{}".join("".join(map(_letter, piece)) for piece in word) for word in words)


def _letter(sign: str) -> str:
    return _ESCAPES.get(sign, sign) if _SETTABLE.match(sign) else f"U+{ord(sign):04X}\\allowbreak{{}}"


def _figure(cell: str) -> str:
    """A cell that holds numbers, with proper dashes and signs."""
    text = latex_text(cell.replace(" of ", "/"))
    return "--" if cell == "-" else re.sub(r"(?<=\d)-(?=\d)", "--", re.sub(r"(?<![\w%])-(?=\d)", "$-$", text))


def _width_em(cell: str) -> float:
    return sum(_NARROW_EM if sign in " .,()il" else _WIDE_EM * (1.5 if sign in "%+<m" else 1) for sign in cell)


def _float(table: TextTable, label: str, source: str) -> str:
    def row(cells: Sequence[str]) -> str:
        return " & ".join([rf"\raggedright {latex_text(cells[0])}", *map(_figure, cells[1:])]) + r" \\"

    # The names take what the numbers leave, and wrap.
    columns = list(zip(table.headings, *table.rows, strict=True))[1:]
    numbers_em = sum(max(_width_em(cell.replace(" of ", "/")) for cell in column) + _GAP_EM for column in columns)
    shape = rf"@{{}}p{{\dimexpr\columnwidth-{numbers_em:.1f}em\relax}}{'r' * len(columns)}@{{}}"
    lines = [
        *("", r"\begin{table}", rf"\caption{{{latex_text(f'{table.title}. {source}.')}}}", rf"\label{{{label}}}"),
        rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_EM / 2}em}}",
        *(rf"\begin{{tabular}}{{{shape}}}", r"\toprule", row(table.headings), r"\midrule", *map(row, table.rows)),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
