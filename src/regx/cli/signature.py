"""Giving a command the flags of a table."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, TypeVar

import typer

from regx.flags import Flag

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(*flags: Flag) -> Callable[[Command], Command]:
    """Add the flags to a command that takes `**values`. An absent flag arrives as None.

    Typer reads a command's options from its signature, so this writes the signature.
    """

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command).parameters.values()
        parameters = [
            parameter for parameter in declared if parameter.kind != Parameter.VAR_KEYWORD
        ]
        parameters += map(_parameter_for, flags)
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _parameter_for(flag: Flag) -> Parameter:
    option = typer.Option(flag.spelling, metavar=flag.metavar, help=flag.help, show_default=False)
    annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
    return Parameter(flag.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
