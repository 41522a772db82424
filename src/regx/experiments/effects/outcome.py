"""What `regx effects` finds."""

from dataclasses import dataclass
from typing import Any

from regx.outcome import Outcome
from regx.result import records

# The keys that an entry of the summary has only where they apply.
_OPTIONAL = ("reference", "from", "to", "note")


@dataclass(frozen=True, kw_only=True)
class EffectsOutcome(Outcome):
    """The tables are `effects`, `tests` and, with curves, `bands`; each in the columns' order."""

    command = "effects"

    conclusions: list[str]
    method: str
    # What may share its errors: "rows", which share none, "groups" or "times".
    errors: list[str]
    level: float

    def details(self) -> dict[str, Any]:
        effects = [
            {
                key: value
                for key, value in row.items()
                if key not in _OPTIONAL or value not in (None, "")
            }
            for row in records(self.tables["effects"])
        ]
        return {
            "conclusions": self.conclusions,
            "method": self.method,
            "errors": self.errors,
            "level": self.level,
            "effects": effects,
            "tests": records(self.tables["tests"]),
        }
