"""The commands and their help. Nothing heavy is imported until one of them runs."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from regx import flags
from regx._version import __version__
from regx.cli.start_up import load_actions

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

EXPERIMENTS = {
    "paths": "Draw coefficient paths.",
    "cv": "Choose a model by cross-validation, and test it once.",
    "duplicates": "Find redundant columns, and what they do to each penalty.",
    "stability": "Show which features survive resampling.",
    "effects": "Say how large each effect is, and how sure that is.",
    "report": "Run all of those, and write one page that says what they found.",
}
_SOURCE = "A YAML config, a table (with --target) or a built-in data set; retail by default."
_ModelFile = Annotated[Path, typer.Argument(help="The model.json that regx cv wrote.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"regx {__version__}")
        raise typer.Exit


@app.callback()
def _regx(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Exact, leak-free ridge, lasso and elastic net experiments.

    Try `regx report`, or `regx report TABLE --target COLUMN` on a table of your own.
    """


def _command(*options: flags.Flag, **settings: Any) -> Callable[[Any], Any]:
    """Register a command whose `**values` are these flags. An absent flag arrives as None.

    Typer reads a command's options from its signature, so this writes the signature.
    """

    def register(command: Any) -> Any:
        parameters = list(signature(command).parameters.values())
        parameters[-1:] = map(_parameter_for, options)
        command.__signature__ = Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return app.command(**settings)(command)

    return register


def _parameter_for(flag: flags.Flag) -> Parameter:
    metavar = flag.usage.partition(" ")[2] or None
    option = typer.Option(flag.spelling, metavar=metavar, help=flag.help, show_default=False)
    annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
    return Parameter(flag.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _output_option(description: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=description)


def _add_experiment(name: str, description: str) -> None:
    @_command(*flags.BY_COMMAND.get(name, ()), *flags.EXPERIMENT, name=name, help=description)
    def command(
        source: Annotated[str | None, typer.Argument(help=_SOURCE)] = None, **values: Any
    ) -> None:
        load_actions().experiment(name, source, values)


for _name, _description in EXPERIMENTS.items():
    _add_experiment(_name, _description)


@_command(flags.SET, flags.DATA, flags.JOBS, flags.JSON)
def verify(
    configs: Annotated[list[str], typer.Argument(help="YAML configs with an expect: block.")],
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    **values: Any,
) -> None:
    """Check the numbers under expect: in each config."""
    raise typer.Exit(load_actions().verify_configs(configs, junit, values))


@_command(*flags.TABLE, flags.SET, flags.JOBS)
def init(
    table: Annotated[Path, typer.Argument(help="A CSV, xlsx or Parquet table.")],
    output: Annotated[
        Path | None, _output_option("The config to write; NAME.yaml by default.")
    ] = None,
    **values: Any,
) -> None:
    """Check a table, and write a commented config for it."""
    load_actions().init(table, output, values)


_SET_READING_KEY = flags.SET._replace(help="Set a reading key, such as data.decimal=,")


@_command(
    flags.AHEAD,
    flags.TEMPLATE,
    flags.EXPLAIN,
    flags.REASONS,
    flags.TIMES,
    flags.GIVEN,
    _SET_READING_KEY,
    flags.JOBS,
    flags.JSON,
    flags.SCHEDULER,
)
def predict(
    model: _ModelFile,
    output: Annotated[Path, _output_option("The CSV, xlsx or Parquet file to write.")],
    table: Annotated[Path | None, typer.Argument(help="The rows to score.")] = None,
    **values: Any,
) -> None:
    """Score new rows with a saved model, or forecast with it."""
    actions = load_actions()
    action = actions.write_template if values["template"] else actions.predict
    action(model, table, output, values)


@_command(*flags.EVALUATE, _SET_READING_KEY, flags.OUT, flags.JSON)
def evaluate(
    model: _ModelFile,
    table: Annotated[Path, typer.Argument(help="New rows, with their outcomes.")],
    **values: Any,
) -> None:
    """Measure a saved model on rows whose outcome is known."""
    load_actions().evaluate(model, table, values)


@_command(flags.DIALECT, flags.SQL_TABLE, flags.TIMES, flags.GIVEN)
def export(
    model: _ModelFile,
    output: Annotated[Path, _output_option("The .sql, .py or .xlsx file to write.")],
    **values: Any,
) -> None:
    """Write a saved model as SQL, as a Python module or as a workbook."""
    load_actions().export(model, output, values)
