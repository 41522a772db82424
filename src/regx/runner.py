"""The one route from a config to results, shared by the commands and the Python API."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from regx.api import Model, Result
from regx.cluster import connect
from regx.config import Config, config_for_frame, dump_config, load_config
from regx.data.checks import check_data
from regx.data.loading import load_dataset
from regx.engine.pool import Pool, Progress, single_threaded_blas, usable_cores
from regx.errors import RegxError, did_you_mean
from regx.experiments.check.run import run_check
from regx.experiments.cv.known_units import run_cv_with_units
from regx.experiments.duplicates.run import run_duplicates
from regx.experiments.effects.run import run_effects
from regx.experiments.paths.run import run_paths
from regx.experiments.report.run import run_report
from regx.experiments.stability.run import run_stability
from regx.experiments.study import Study
from regx.model.schema import model_text
from regx.outcome import Outcome
from regx.output.folder import publish
from regx.rerun import python_rerun
from regx.result import json_text

DEFAULT_JOBS = 16
EXPERIMENTS: dict[str, Callable[[Study], Outcome]] = {
    "paths": run_paths,
    "cv": run_cv_with_units,
    "duplicates": run_duplicates,
    "stability": run_stability,
    "effects": run_effects,
    "report": run_report,
    "check": run_check,
}


def run(
    command: str,
    source: str | Path | Mapping[str, Any] | Any = None,
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Run paths, cv, duplicates, stability, effects, report or check. Nothing is printed.

    `source` is a pandas or polars frame, a table's file, a config as a file or a mapping, or a
    built-in name. `settings` are dotted config keys, as `--set` takes them. Files are written only
    if `out` is given.
    """
    if command not in EXPERIMENTS:
        hint = did_you_mean(command, EXPERIMENTS) or f"choose from {', '.join(EXPERIMENTS)}."
        raise RegxError(f'"{command}" is not an experiment.', hint)
    overrides = list((settings or {}).items())
    is_config = source is None or isinstance(source, str | PathLike | Mapping)
    frame = None if is_config else source
    config = load_config(source, overrides) if frame is None else config_for_frame(overrides)
    with workers(jobs, scheduler) as pool:
        (result,) = run_all([command], config, pool, None if out is None else Path(out), frame)
    result = replace(result, rerun=python_rerun(command, source, overrides))
    if out is not None:
        publish(Path(out), files_of(result, Path(out)))
    return result


def run_all(
    commands: Sequence[str], config: Config, pool: Pool, out: Path | None = None, frame: Any = None
) -> list[Result]:
    """Run the experiments on one reading of the data. `out` is where they will be written."""
    with load_dataset(config, pool, frame) as loaded:
        with pool.stage("Checking the table"):
            dataset, findings = check_data(loaded)
        study = Study.of(dataset, pool, findings)
        with pool.stage(f"Running {', '.join(commands)}"):
            outcomes = [EXPERIMENTS[command](study) for command in commands]
    dataset.check_unchanged()
    # Arrow keeps the memory that reading took, which the figures cannot use.
    pa.default_memory_pool().release_unused()
    return [_result(outcome, out) for outcome in outcomes]


def _result(outcome: Outcome, out: Path | None) -> Result:
    """The outcome in the plain form that the Python API returns."""
    parts = {part.command: _result(part, out) for part in outcome.parts()}
    summary = outcome.summary() | {name: part.summary for name, part in parts.items()}
    resolved = dump_config(outcome.overview.config, None if out is None else out / outcome.command)
    saved = outcome.saved_model()
    model = None if saved is None else Model(saved)
    return Result(outcome.command, summary, outcome.tables, resolved, model, parts, outcome)


def files_of(result: Result, out: Path) -> dict[str, bytes]:
    """Every file that the result is written as, by its path under the folder `out`."""
    # Imported here, so that a run that writes nothing does not wait for matplotlib.
    from regx.export.panel import panel_model
    from regx.output.files import report_pages, tables_and_charts

    files: dict[str, bytes] = {}
    for part in (*result.parts.values(), result):
        folder = {
            "summary.json": json_text(part.summary).encode(),
            "config.yaml": part.config.encode(),
            **tables_and_charts(part.outcome),
        }
        if part.command == "cv" and part.model is not None:
            folder["model.json"] = model_text(part.model.to_dict()).encode()
        files |= {f"{part.command}/{name}": content for name, content in folder.items()}
    if result.command == "report":
        model = partial(panel_model, result.outcome.saved_model())
        files |= report_pages(result.outcome, result.rerun, out, model)
    return files


@contextmanager
def workers(
    jobs: int | None, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[Pool]:
    """Open the pool that a run works on: threads, and a Dask cluster if a scheduler is named."""
    if jobs is not None and jobs < 1:
        raise RegxError(f"the number of jobs must be at least 1, not {jobs}.")
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        cluster = None if scheduler is None else stack.enter_context(connect(scheduler))
        # A huge --jobs would only fill the memory with waiting threads.
        threads = min(jobs, 4 * usable_cores()) if jobs else min(usable_cores(), DEFAULT_JOBS)
        yield Pool(threads, cluster, progress)
