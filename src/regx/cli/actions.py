"""What each command does, once its arguments are parsed."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from rich.console import Console

from regx.api import Result, load_model
from regx.cli.console import ProgressBars, notice, report_error, run_with_progress
from regx.cli.settings import experiment_config, reading_options, settings_from, split_at_commas
from regx.config import commented_config, load_config
from regx.config.schema import folder_name
from regx.errors import RegxError
from regx.flags import FlagValues
from regx.model import start_prediction
from regx.model.ahead import Future
from regx.model.schema import read_model
from regx.output import terminal
from regx.output.folder import check_writable, open_new, publish, write_new
from regx.output.junit import junit_xml
from regx.output.table_file import writer_for
from regx.output.views.findings import fix_label
from regx.phrases import count, listing, printable
from regx.rerun import shell_command
from regx.result import Comparison, Verified, json_text
from regx.runner import EXPERIMENTS, files_of, run_all, workers
from regx.verify import verify

_REPORT_ENTRIES = (*(name for name in EXPERIMENTS if name != "check"), "report.html", "report.md")


def experiment(command: str, source: str | None, flags: FlagValues) -> None:
    """Run one experiment, write its folder of results, and print what it found."""
    config = experiment_config(command, source, flags)
    if source is None and config.data.path is None:
        notice(f"No source given, so this is the built-in {config.data.builtin} example.")
    out = flags["out"] or Path("outputs") / config.name
    check_writable(out, _REPORT_ENTRIES if command == "report" else [command])

    def run_and_draw(bars: ProgressBars) -> tuple[Result, dict[str, bytes]]:
        with workers(flags["jobs"], flags["scheduler"], bars) as pool:
            (result,) = run_all([command], config, pool, out)
        result = replace(result, rerun=partial(shell_command, command, source, flags))
        with bars.task("Drawing", total=None):
            return result, files_of(result, out)

    result, files = run_with_progress(run_and_draw)
    publish(out, files)
    if flags["json"]:
        sys.stdout.write(json_text(result.summary))
    else:
        terminal.show(_stdout(), result.outcome, result.rerun)
    notice(f"Wrote {out / ('report.html' if command == 'report' else command)}")


def verify_configs(sources: Sequence[str], junit: Path | None, flags: FlagValues) -> int:
    """Check the expectations of every config, and return the exit code.

    A config that cannot be run is reported, and the others are still checked.
    """

    def check_config(source: str, bars: ProgressBars) -> list[Comparison]:
        with workers(flags["jobs"], progress=bars) as pool:
            return verify(load_config(source, settings_from(flags)), pool)

    verified: list[Verified] = []
    error_code = 0
    for source in sources:
        try:
            checks = run_with_progress(partial(check_config, source))
        except RegxError as error:
            verified.append(Verified(source, error.message, []))
            prefix = "" if Path(source).name in error.message else f"{source}: "
            error_code = report_error(RegxError(prefix + error.message, error.hint))
            continue
        verified.append(Verified(source, None, checks))
        if not flags["json"]:
            terminal.show_checks(_stdout(), source, checks)

    verdicts = Counter(check.passed for config in verified for check in config.checks)
    exit_code = error_code or int(verdicts[False] > 0)
    tally = f"{verdicts[True]} passed, {verdicts[False]} failed"
    if unchecked := sum(config.error is not None for config in verified):
        tally += f", {count(unchecked, 'config')} could not be checked"
    summary = {"passed": exit_code == 0, "configs": list(map(asdict, verified))}
    sys.stdout.write(json_text(summary) if flags["json"] else f"{tally}\n")
    if junit is not None:
        write_new(junit, [junit_xml(verified)])
    return exit_code


def init(table: Path, output: Path | None, flags: FlagValues) -> None:
    """Check a table, and write a config for it with the findings as comments."""
    config = load_config({}, [("data.path", str(table)), *settings_from(flags)])
    output = output or Path(f"{config.name}.yaml")

    def check_table(bars: ProgressBars) -> Result:
        with workers(flags["jobs"], progress=bars) as pool:
            return run_all(["check"], config, pool)[0]

    result = run_with_progress(check_table)
    next_command = shlex.join(["regx", "report", str(output)])
    notes = [
        f"Run it with: {next_command}",
        "A commented key shows its default. Remove the # to change it.",
    ]
    for finding in result.outcome.overview.findings:
        label = "Done in each run" if finding.treatment else finding.severity.capitalize()
        notes += ["", f"{label}: {finding.message}"]
        if finding.fix:
            notes.append(f"{fix_label(finding)} {finding.fix}")
    text = commented_config(config, output.parent, [printable(note) for note in notes])
    write_new(output, [text.encode()])
    terminal.show(_stdout(), result.outcome, result.rerun)
    notice(f"Wrote {output}. Next: {next_command}")


def predict(model_file: Path, table: Path | None, output: Path, flags: FlagValues) -> None:
    """Score a table with a saved model, write the predictions, and print their summary."""
    model = read_model(model_file)
    options = reading_options(flags)
    explain = bool(flags["explain"])
    times = split_at_commas(flags["times"])
    bars = ProgressBars()
    # Parts are short, so this can stay on the main thread, where Ctrl-C cleans up after it.
    with workers(flags["jobs"], flags["scheduler"], bars) as pool, bars.display:
        prediction = start_prediction(
            model,
            table,
            pool,
            options,
            explain=explain,
            reasons=flags["reasons"],
            times=times,
            given=flags["given"],
            ahead=flags["ahead"],
        )
        write = writer_for(output, prediction.rows)
        with open_new(output) as file:
            write(file, prediction.parts())
    if flags["json"]:
        sys.stdout.write(json_text(prediction.outcome().summary()))
    else:
        terminal.show_prediction(_stdout(), prediction.outcome())
    notice(f"Wrote {output}")


def write_template(model_file: Path, table: Path | None, output: Path, flags: FlagValues) -> None:
    """Write the rows ahead, with blanks in the columns that only the user can know."""
    if table is not None or flags["ahead"] is None:
        raise RegxError("--template goes with --ahead N, and takes no table.")
    future = Future.of(read_model(model_file), flags["ahead"])
    write = writer_for(output, future.rows)
    with open_new(output) as file:
        write(file, [future.template()])
    if flags["json"]:
        summary = {"command": "predict", "ahead": future.summary(), "blank": future.lacking}
        sys.stdout.write(json_text(summary))
    fill_in = f"Fill in {listing(future.lacking, 20)}. " if future.lacking else ""
    next_command = shlex.join(["regx", "predict", str(model_file), str(output), "-o", "FILE"])
    notice(f"Wrote {output}. {fill_in}Next: {next_command}")


def evaluate(model_file: Path, table: Path, flags: FlagValues) -> None:
    """Measure a saved model on a table, write the page and its folder, and print the scores."""
    model = load_model(model_file)
    out = flags["out"] or Path("outputs") / folder_name(table.stem)
    check_writable(out, ["evaluate", "evaluation.html"])
    roles = {role: flags[role] for role in ("against", "group", "time")}
    result = model.evaluate(table, **roles, by=flags["by"] or (), out=out, **reading_options(flags))
    if flags["json"]:
        sys.stdout.write(json_text(result.summary))
    else:
        terminal.show_evaluation(_stdout(), result.outcome)
    notice(f"Wrote {out / 'evaluation.html'}")


def export(model_file: Path, output: Path, flags: FlagValues) -> None:
    """Write a saved model in the language of the output's extension."""
    times = split_at_commas(flags["times"])
    load_model(model_file).export(
        output, dialect=flags["dialect"], table=flags["table"], times=times, given=flags["given"]
    )
    notice(f"Wrote {output}")


def _stdout() -> Console:
    """Return a console as wide as the terminal, or 100 columns wide in a file or a pipe."""
    return Console(width=None if sys.stdout.isatty() else 100)
