"""What is said of columns that give the target away: an error if that is sure, else a finding."""

from typing import NamedTuple

from regx.data.evidence.sample import TableSample
from regx.errors import RegxError
from regx.phrases import flag
from regx.result import Finding, Severity


class Leak(NamedTuple):
    columns: list[str]
    # What they give away, and how: a sentence without its full stop.
    text: str
    kind: str = "nearly_exact_fit"
    severity: Severity = "serious"

    def finding(self, sample: TableSample) -> Finding:
        message = (
            f"{self.text}. If that is known only afterwards, the model will not work on new rows."
        )
        fix = drop_flag(sample, self.columns)
        return Finding(
            self.kind, self.columns, message, fix, self.severity, action="leave that out"
        )


def drop_flag(sample: TableSample, columns: list[str]) -> str:
    """Write the flag that drops these columns, as well as those that are dropped already."""
    return flag("drop", *sample.config.data.drop, *columns)


def stop_unless_allowed(sample: TableSample, columns: list[str], message: str, which: str) -> None:
    """Stop the run for a sure leak. `which` says in words which columns to leave out."""
    if not sample.config.data.allow_exact_fit:
        raise RegxError(
            message,
            f"leave out {which} ({drop_flag(sample, columns)}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
