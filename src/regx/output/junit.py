"""Verification results as JUnit XML, which CI systems display."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from regx.phrases import printable
from regx.result import Comparison


def junit_xml(outcomes: Sequence[tuple[str, Sequence[Comparison] | str]]) -> bytes:
    """The XML, with a suite for each config, from its checks or the error that stopped it."""
    root = Element("testsuites")
    for name, outcome in outcomes:
        _add_suite(root, printable(name), outcome)
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_suite(root: Element, name: str, outcome: Sequence[Comparison] | str) -> None:
    suite = SubElement(root, "testsuite", name=name)
    if isinstance(outcome, str):
        case = SubElement(suite, "testcase", classname=name, name="run")
        SubElement(case, "error", message=printable(outcome))
        return
    for check in outcome:
        case = SubElement(suite, "testcase", classname=name, name=printable(check.key))
        if not check.passed:
            message = f"expected {check.expected}, got {check.actual}"
            SubElement(case, "failure", message=printable(message))
