"""How findings are listed, alike on the terminal, on the page and in Markdown."""

from collections.abc import Sequence

from regx.result import Finding

TREATMENTS = "What regx did to the table"
_WEIGHTS = {
    "serious": "Serious: the results may be wrong.",
    "caution": "Worth checking: the results may change.",
    "note": "Note: the results stand.",
}


def finding_lists(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """By heading: what regx has dealt with, and then what is left to the user."""
    lists = {
        TREATMENTS: [own for own in findings if own.treatment],
        "Findings": [own for own in findings if not own.treatment],
    }
    return {heading: own for heading, own in lists.items() if own}


def weight(finding: Finding) -> str:
    """How much it matters."""
    return _WEIGHTS[finding.severity]


def fix_label(finding: Finding) -> str:
    """The words before a finding's command."""
    return f"To {finding.action or ('undo' if finding.treatment else 'change that')}:"
