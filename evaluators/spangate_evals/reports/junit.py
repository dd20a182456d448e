"""The gate's report as JUnit XML. It has a failure or an error exactly when the verdict is not a pass."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from spangate_evals.gate.findings import Comparison
from spangate_evals.reports.document import as_text, printable
from spangate_evals.reports.gate import gate_report

_VERDICT_TAGS = {"regression": "failure", "trade-off": "failure", "inconclusive": "error", "refused": "error"}


def as_junit(comparison: Comparison) -> str:
    suite = Element("testsuite", name="spangate")
    verdict = _add(
        suite,
        "gate",
        "verdict",
        _VERDICT_TAGS.get(comparison.verdict),
        "; ".join([comparison.verdict, *comparison.reasons]),
    )
    SubElement(verdict, "system-out").text = as_text(gate_report(comparison))
    for one in comparison.violations:
        _add(suite, f"safety.{one.variant}", f"{one.case}, trial {one.trial}", "failure", one.reason)
    for limit in comparison.limits:
        tag = {"within": None, "over": "failure"}.get(limit.finding, "error")
        _add(suite, f"limit.{limit.variant}", "cost of an acceptable outcome", tag, limit.reason)
    for pair in comparison.pairs:
        # A candidate may pass the gate while it trades one axis for another against some of a frontier.
        blocks = pair.verdict == comparison.verdict != "pass"
        for axis in pair.axes:
            if axis.finding == "not compared":
                _add(suite, pair.title, axis.axis, "skipped", axis.note or "")
            else:
                failed = blocks and axis.finding in ("worse", "mixed")
                _add(suite, pair.title, axis.axis, "failure" if failed else None, "; ".join(pair.reasons))
            if blocks and axis.axis == "quality" and axis.finding in ("worse", "mixed"):
                for case in filter(lambda case: case.is_broken, pair.cases):
                    said = "passed {}/{}, and now {}/{}".format(*case.baseline, *case.candidate)
                    _add(
                        suite, f"{pair.title}.cases", case.case, "failure", "; ".join(filter(None, (said, case.reason)))
                    )
    counts = {"tests": len(suite)} | {
        name: len(suite.findall(f"*/{tag}"))
        for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    root = Element("testsuites")
    for element in (root, suite):
        element.attrib.update({name: str(count) for name, count in counts.items()})
    root.append(suite)
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _add(suite: Element, group: str, name: str, tag: str | None, message: str) -> Element:
    case = SubElement(suite, "testcase", classname=printable(group), name=printable(name))
    if tag:
        SubElement(case, tag, message=printable(message))
    return case
