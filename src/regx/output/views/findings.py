"""How findings are listed, alike on the terminal, on the page and in Markdown."""

from collections.abc import Sequence

from regx.result import Finding

TREATMENTS = "What regx did to the table"
_SEVERITY_SENTENCES = {
    "serious": "Serious: the results may be wrong.",
    "caution": "Worth checking: the results may change.",
    "note": "Note: the results stand.",
}


def finding_lists(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """The findings by heading: those that regx has dealt with, and then those left to the user."""
    lists = {
        TREATMENTS: [finding for finding in findings if finding.treatment],
        "Findings": [finding for finding in findings if not finding.treatment],
    }
    return {heading: listed for heading, listed in lists.items() if listed}


def severity_sentence(finding: Finding) -> str:
    return _SEVERITY_SENTENCES[finding.severity]


def fix_label(finding: Finding) -> str:
    """The words before a finding's command."""
    return f"To {finding.action or ('undo' if finding.treatment else 'change that')}:"
