"""Giving a command the flags of a table."""

import inspect
from collections.abc import Callable
from typing import Annotated, TypeVar

import typer

from regx.flags import Flag

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(*flags: Flag) -> Callable[[Command], Command]:
    """Add the flags to a command that takes `**given`. An absent flag arrives as None."""

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        for flag in flags:
            option = typer.Option(
                flag.spelling, metavar=flag.metavar, help=flag.help, show_default=False
            )
            annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
            kind = inspect.Parameter.KEYWORD_ONLY
            own.append(inspect.Parameter(flag.name, kind, default=None, annotation=annotation))
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return decorate
