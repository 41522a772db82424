"""Where each key was written, so that an error can cite it."""

from dataclasses import dataclass, field


@dataclass
class Origins:
    """The line of each dotted key in a file; None for a key that a flag has set."""

    # Two configs that say the same are equal, wherever they were written.
    file: str | None = field(default=None, compare=False)
    lines: dict[str, int | None] = field(default_factory=dict, compare=False)

    def where(self, key: str) -> str:
        line = self.lines.get(key)
        return key if line is None else f"{self.file}, line {line}, {key}"

    def nearest(self, path: tuple[str | int, ...]) -> str:
        """Cite a key that may be absent, by the closest key around it that was written."""
        key = ".".join(part for part in path if isinstance(part, str))
        for end in range(len(path), 0, -1):
            around = ".".join(map(str, path[:end]))
            if around in self.lines:
                line = self.lines[around]
                return key if line is None else f"{self.file}, line {line}, {key}"
        return ", ".join(filter(None, (self.file, key))) or "config"

    def override(self, key: str) -> None:
        self.lines = {k: line for k, line in self.lines.items() if not k.startswith(f"{key}.")}
        self.lines[key] = None
