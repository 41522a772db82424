"""Verification results as JUnit XML, which CI systems display."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from regx.phrases import printable
from regx.result import Verified


def junit_xml(configs: Sequence[Verified]) -> bytes:
    """The XML, with a suite for each config, from its checks or the error that stopped it."""
    root = Element("testsuites")
    for verified in configs:
        name = printable(verified.config)
        suite = SubElement(root, "testsuite", name=name)
        if verified.error is not None:
            case = SubElement(suite, "testcase", classname=name, name="run")
            SubElement(case, "error", message=printable(verified.error))
        for check in verified.checks:
            case = SubElement(suite, "testcase", classname=name, name=printable(check.key))
            if not check.passed:
                message = f"expected {check.expected}, got {check.actual}"
                SubElement(case, "failure", message=printable(message))
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
