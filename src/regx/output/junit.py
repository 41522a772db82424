"""Verification results as JUnit XML, which CI systems display."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from regx.phrases import printable
from regx.result import Comparison


def junit_xml(outcomes: Sequence[tuple[str, Sequence[Comparison] | str]]) -> bytes:
    """A suite for each config, from its checks or from the error that stopped it."""
    root = Element("testsuites")
    for name, outcome in outcomes:
        name = printable(name)
        suite = SubElement(root, "testsuite", name=name)
        if isinstance(outcome, str):
            case = SubElement(suite, "testcase", classname=name, name="run")
            SubElement(case, "error", message=printable(outcome))
        for check in [] if isinstance(outcome, str) else outcome:
            case = SubElement(suite, "testcase", classname=name, name=printable(check.key))
            if not check.passed:
                message = f"expected {check.expected}, got {check.actual}"
                SubElement(case, "failure", message=printable(message))
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
