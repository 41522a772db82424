"""What `regx stability` finds."""

from dataclasses import dataclass
from typing import Any

from regx.outcome import ModelSettings, Outcome
from regx.phrases import readable
from regx.result import records


@dataclass(frozen=True, kw_only=True)
class StabilityOutcome(Outcome):
    """`tables["groups"]` has a row for each group, most frequent first."""

    command = "stability"

    conclusions: list[str]
    model: ModelSettings
    half_samples: int
    cutoff: float
    # Either each half admits `q` groups, or it is fitted at `alpha` and the groups are tested.
    q: int | None
    error_bound: float
    assumption: str
    alpha: float | None
    # For each shuffle of the target, the highest frequency of any group.
    noise_frequencies: list[float]
    # Their mean, which is the frequency that the best group reaches by chance.
    noise_line: float | None
    # The frequency that a group must reach: the cutoff, or a higher noise line.
    threshold: float
    # The features of each row of the table of groups.
    members: list[list[str]]
    # Its columns, each with the share of half-samples that keep it, the most frequent first.
    columns: list[dict[str, float]]

    def readable_groups(self) -> list[dict[str, Any]]:
        """Return the rows of the table of groups, each with its name as it is shown."""
        groups = records(self.tables["groups"])
        for group, columns in zip(groups, self.columns, strict=True):
            group["name"] = readable(group["name"], columns)
        return groups

    def details(self) -> dict[str, Any]:
        groups = records(self.tables["groups"])
        for group, features in zip(groups, self.members, strict=True):
            group["features"] = features
        return {
            "conclusions": self.conclusions,
            **self.model.columns(),
            "half_samples": self.half_samples,
            "cutoff": self.cutoff,
            "q": self.q,
            "alpha": self.alpha,
            "error_bound": self.error_bound,
            "assumption": self.assumption,
            "noise_line": self.noise_line,
            "noise_frequencies": self.noise_frequencies,
            "groups": groups,
        }
