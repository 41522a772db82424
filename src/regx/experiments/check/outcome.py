"""What the data check alone finds."""

from typing import Any

from regx.outcome import Outcome


class CheckOutcome(Outcome):
    command = "check"

    def details(self) -> dict[str, Any]:
        return {}
