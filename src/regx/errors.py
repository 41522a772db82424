"""The errors that regx raises on purpose, and the wording that they share."""

from collections.abc import Iterable


class RegxError(ValueError):
    """Something the user can put right: the message says what and where, the hint says how."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message if self.hint is None else f"{self.message}\nhint: {self.hint}"


class FitError(RegxError):
    """A fit could not be certified as optimal, so it is not reported."""


class Separated(FitError):
    """Unpenalised coefficients would have to be infinite."""

    def __init__(
        self,
        message: str = "the unpenalised columns predict some rows of the table, or of one fold, "
        "perfectly, so their coefficients would be infinite.",
        hint: str | None = "penalise them, pool rare levels, or drop what gives the target away.",
    ) -> None:
        super().__init__(message, hint)


class ConstantTarget(FitError):
    """A fit's rows are all of one class, or all zero, so its intercept would be infinite."""

    def __init__(
        self,
        message: str = "the training rows of one fold have only one value of the target.",
        hint: str | None = (
            "use fewer folds. If they go forward in time, the earliest rows may lack a class: "
            "--set cv.detect_time=false shuffles them."
        ),
    ) -> None:
        super().__init__(message, hint)


class NotApplicable(RegxError):
    """An experiment has nothing to work on, though the data suit the others."""


def did_you_mean(typed: str, known: Iterable[str]) -> str | None:
    """Return a hint that names the known word closest to a mistyped one, if any is close."""
    import difflib  # Not at start-up, before Ctrl-C is handled.

    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(typed.casefold(), by_folded, n=1)
    return f'did you mean "{by_folded[close[0]]}"?' if close else None
