"""What CI systems show: JUnit XML, and a Markdown step summary."""

import re
from pathlib import Path
from xml.etree import ElementTree

from tracetruth.harness.gate.verdict import Verdict
from tracetruth.harness.results.files import markdown_table, markdown_text
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, faults, heading, summary_tables

JUNIT_FILE = "junit.xml"
# GitHub drops a step summary above 1 MB.
MOST_CHANGES_LISTED = 100
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_text(results: Results, verdict: Verdict | None = None, refusal: str = "") -> str:
    """A test per detector and case, which fails only if it fails the gate, so that JUnit agrees with the exit code.

    `refusal` says why the run could not be judged.
    """
    root = ElementTree.Element("testsuites", name=results.run.suite)
    failing = (
        [("failure", () if verdict.paired else verdict.regressions), ("error", verdict.timeouts)] if verdict else []
    )
    problems = {(change.detector, change.case): (tag, change.what) for tag, changes in failing for change in changes}
    for name in results.detectors:
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for graded in results.shown(name):
            seconds = f"{graded.attempt.seconds or 0:.3f}"
            test = ElementTree.SubElement(suite, "testcase", classname=name, name=graded.case.id, time=seconds)
            if problem := problems.get((name, graded.case.id)):
                ElementTree.SubElement(test, problem[0], message=problem[1]).text = f"{problem[1]}\n{graded.command}"
            elif not graded.score.correct:
                ElementTree.SubElement(test, "system-out").text = "\n".join([*faults(graded), graded.command])
    if refusal or (verdict and verdict.paired):
        suite = ElementTree.SubElement(root, "testsuite", name="gate")
        test = ElementTree.SubElement(suite, "testcase", classname="gate", name="run" if refusal else "paired test")
        if refusal:
            ElementTree.SubElement(test, "error", message=refusal)
        elif verdict and not verdict.passed:
            ElementTree.SubElement(test, "failure", message=" ".join(verdict.failures)).text = str(verdict)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return _NOT_XML.sub("?", ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()) + "\n"


def step_summary(results: Results, verdict: Verdict | None = None) -> str:
    text = f"## {markdown_text(heading(results))}\n"
    if verdict is not None:
        sentences = markdown_text(" ".join((*verdict.failures, *verdict.notes)))
        text += f"\n**The gate {'passes' if verdict.passed else 'fails'}.** {sentences}\n"
        for title, changes in (("Worse than the baseline", verdict.regressions), ("Out of time", verdict.timeouts)):
            rows = [(one.detector, one.case, one.what, one.command) for one in changes[:MOST_CHANGES_LISTED]]
            text += markdown_table(TextTable(title, ("Detector", "Case", "Change", "Reproduce"), rows)) if rows else ""
    return text + "".join(map(markdown_table, summary_tables(results)))


def append_step_summary(path: Path, results: Results, verdict: Verdict | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(step_summary(results, verdict) + "\n")
