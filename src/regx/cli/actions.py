"""What each command does, once its arguments are parsed."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from regx.cli.console import Bars, complain, notice, patiently
from regx.config import Config, commented_config, load_config, parse_setting, select_models
from regx.data.table import READING_KEYS
from regx.engine.penalties.elastic_net import ElasticNet
from regx.errors import RegxError
from regx.flags import keyed
from regx.model import load_model
from regx.output import terminal
from regx.output.files import files_of, json_text
from regx.output.folder import check_writable, open_new, publish, write_new
from regx.output.junit import junit_xml
from regx.output.table_file import writer_for
from regx.output.views.findings import fix_label
from regx.phrases import count, printable
from regx.rerun import ShellCommand
from regx.result import Comparison, Result
from regx.runner import EXPERIMENTS, run_all, workers
from regx.verify import verify

Given = Mapping[str, Any]
_REPORTED = (*(name for name in EXPERIMENTS if name != "check"), "report.html", "report.md")


def experiment(command: str, source: str | None, given: Given) -> None:
    config = _configure(command, source, given)
    if source is None and config.data.path is None:
        notice(f"No source given, so this is the built-in {config.data.builtin} example.")
    out = given["out"] or Path("outputs") / config.name
    check_writable(out, _REPORTED if command == "report" else [command])

    def work(bars: Bars) -> tuple[Result, dict[str, bytes]]:
        with workers(given["jobs"], given["scheduler"], bars) as pool:
            (result,) = run_all([command], config, pool, out)
        result = replace(result, rerun=ShellCommand(command, source, given))
        (files,) = bars(map(files_of, [result], [out]), "Drawing", 1)
        return result, files

    result, files = patiently(work)
    publish(out, files)
    if given["json"]:
        sys.stdout.write(json_text(result.summary))
    else:
        terminal.show(_stdout(), result)
    notice(f"Wrote {out / ('report.html' if command == 'report' else command)}")


def verify_configs(sources: Sequence[str], junit: Path | None, given: Given) -> int:
    outcomes: list[tuple[str, list[Comparison] | str]] = []
    code = 0
    for source in sources:

        def work(bars: Bars, source: str = source) -> list[Comparison]:
            with workers(given["jobs"], None, bars) as pool:
                return verify(load_config(source, _overrides(given)), pool)

        try:
            outcomes.append((source, checks := patiently(work)))
        except RegxError as error:
            named = Path(source).name in error.message
            code = complain(error if named else RegxError(f"{source}: {error.message}", error.hint))
            outcomes.append((source, error.message))
        else:
            if not given["json"]:
                terminal.show_checks(_stdout(), source, checks)
    passed = [check.passed for _, found in outcomes if isinstance(found, list) for check in found]
    if given["json"]:
        configs = [
            {"config": name, "error": found, "checks": []}
            if isinstance(found, str)
            else {"config": name, "error": None, "checks": [asdict(check) for check in found]}
            for name, found in outcomes
        ]
        sys.stdout.write(json_text({"passed": all(passed) and not code, "configs": configs}))
    else:
        broken = sum(isinstance(found, str) for _, found in outcomes)
        unchecked = f", {count(broken, 'config')} could not be checked" if broken else ""
        print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed{unchecked}")
    if junit is not None:
        write_new(junit, [junit_xml(outcomes)])
    return code or int(not all(passed))


def init(table: Path, output: Path | None, given: Given) -> None:
    config = load_config({}, [("data.path", str(table)), *_overrides(given)])
    output = output or Path(f"{config.name}.yaml")

    def work(bars: Bars) -> Result:
        with workers(given["jobs"], None, bars) as pool:
            return run_all(["check"], config, pool)[0]

    result, command = patiently(work), shlex.join(["regx", "report", str(output)])
    notes = [
        f"Run it with: {command}",
        "A commented key shows its default. Remove the # to change it.",
    ]
    for finding in result.outcome.overview.findings:
        label = "Done in each run" if finding.treatment else finding.severity.capitalize()
        notes += ["", f"{label}: {finding.message}"]
        notes += [f"{fix_label(finding)} {finding.fix}"] if finding.fix else []
    write_new(
        output, [commented_config(config, output.parent, list(map(printable, notes))).encode()]
    )
    terminal.show(_stdout(), result)
    notice(f"Wrote {output}. Next: {command}")


def predict(model_file: Path, table: Path, output: Path, given: Given) -> None:
    model, settings = load_model(model_file), _overrides(given)
    keys = [f"data.{key}" for key in READING_KEYS]
    if unknown := [key for key, _ in settings if key not in keys]:
        raise RegxError(
            f"--set {unknown[0]} has no bearing on predict.", f"it takes {', '.join(keys)}."
        )
    options = {key.removeprefix("data."): value for key, value in settings}
    bars, times = Bars(), [time for entry in given["times"] or () for time in entry.split(",")]
    # Parts are short, so this can stay on the main thread, where Ctrl-C cleans up after it.
    with workers(given["jobs"], given["scheduler"], bars) as pool, bars.display:
        prediction = model.start(table, pool, options, bool(given["explain"]), times)
        write = writer_for(output, prediction.rows)
        with open_new(output) as file:
            write(file, prediction.parts())
    if given["json"]:
        sys.stdout.write(json_text(prediction.outcome().summary()))
    else:
        terminal.show_prediction(_stdout(), prediction.outcome())
    notice(f"Wrote {output}")


def _configure(command: str, source: str | None, given: Given) -> Config:
    models = [name.strip() for entry in given["model"] or () for name in entry.split(",")]
    ratios = given["l1_ratio"] or []
    own: list[tuple[str, Any]] = [
        (f"{name}.seed", given["seed"])
        for name in ("duplicates", "stability")
        if given["seed"] is not None
    ]
    if command != "stability":
        return select_models(load_config(source, [*own, *_overrides(given)]), models, ratios)
    if len(models) > 1 or len(ratios) > 1:
        raise RegxError("regx stability takes one --model and one --l1-ratio.")
    own += (
        [("stability.model", ElasticNet.name), ("stability.l1_ratio", ratios[0])] if ratios else []
    )
    own += [("stability.model", models[0])] if models else []
    return load_config(source, [*own, *_overrides(given)])


def _overrides(given: Given) -> list[tuple[str, Any]]:
    return [*keyed(given), *map(parse_setting, given["set"] or ())]


def _stdout() -> Console:
    return Console(width=None if sys.stdout.isatty() else 100)
