"""Where each key was written, so that an error can cite it."""

from dataclasses import dataclass, field


@dataclass
class Origins:
    """The line of each dotted key in a file; None for a key that a flag has set."""

    # Two configs that say the same are equal, wherever they were written.
    file: str | None = field(default=None, compare=False)
    lines: dict[str, int | None] = field(default_factory=dict, compare=False)

    def where(self, key: str) -> str:
        """Cite a key by its file and line, or by itself if no file set it."""
        return self._cite(key, self.lines.get(key))

    def nearest(self, path: tuple[str | int, ...]) -> str:
        """Cite a key for an error, at its own line or else that of its nearest enclosing key."""
        key = ".".join(part for part in path if isinstance(part, str))
        for end in range(len(path), 0, -1):
            around = ".".join(map(str, path[:end]))
            if around in self.lines:
                return self._cite(key, self.lines[around])
        return ", ".join(filter(None, (self.file, key))) or "config"

    def override(self, key: str) -> None:
        """Record that a flag has set a key, and with it every key below it."""
        self.lines = {
            written: line
            for written, line in self.lines.items()
            if not written.startswith(f"{key}.")
        }
        self.lines[key] = None

    def _cite(self, key: str, line: int | None) -> str:
        return key if line is None else f"{self.file}, line {line}, {key}"
