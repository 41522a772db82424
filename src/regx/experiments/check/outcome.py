"""What the data check alone finds."""

from dataclasses import dataclass
from typing import Any

from regx.outcome import Outcome


@dataclass(frozen=True, kw_only=True)
class CheckOutcome(Outcome):
    command = "check"

    def details(self) -> dict[str, Any]:
        return {}
