"""Asking the user to set a `data.*` key: the error, and the flag that its hint can name."""

from regx.errors import RegxError
from regx.phrases import flag


class ReadingKeyNeeded(RegxError):
    """The table cannot be read as it is, but setting `data.<key>` may put that right."""

    def __init__(self, message: str, hint: str, key: str) -> None:
        super().__init__(message, hint)
        self.key = key
        self.args = (message, hint, key)  # so that it can be unpickled from a worker


def set_key(key: str, value: object) -> str:
    """Return the flag that sets `data.<key>`, ready to paste into a shell."""
    return flag("set", f"data.{key}={value}")
