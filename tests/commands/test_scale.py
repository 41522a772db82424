"""Streaming, a real Dask cluster on the loopback address, and runs that are cut short."""

import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx import cluster
from regx.data import dataset, loading, survey
from regx.engine import plan
from regx.engine.rows.blocks import Rows
from regx.output.folder import publish
from regx.table.formats import delimited, parquet

from support import (
    coefficients,
    correlated_data,
    family_columns,
    mixed_columns,
    write_arrays,
    write_csv,
)

ROWS = 3000
SETTINGS = {
    "data.target": "y",
    "models": ["ridge", "lasso"],
    "stability.pairs": 4,
    "stability.shuffles": 1,
}
SETTINGS |= {"duplicates.resamples": 4, "cv.folds": 3}


def assert_same(ours, theirs):
    """Equal to 1e-9, but for the certificate, which is rounding, and the file's own details."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours.keys() - {"max_kkt", "kkt", "provenance", "name", "line"}:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, list | np.ndarray):
        for pair in zip(list(ours), list(theirs), strict=True):
            assert_same(*pair)
    else:
        assert ours == (
            pytest.approx(theirs, rel=1e-9, abs=1e-9, nan_ok=True)
            if isinstance(ours, float)
            else theirs
        )


def assert_same_report(ours, theirs):
    assert_same(ours.summary, theirs.summary)
    for command, part in ours.parts.items():
        assert_same(part.tables, theirs.parts[command].tables)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, columns = tmp_path_factory.mktemp("tables"), mixed_columns(ROWS)
    columns |= {"twin": columns["size"] + np.random.default_rng(1).normal(0, 1, ROWS)}
    columns |= {"id": [f"r{k}" for k in range(ROWS)], "shop": np.arange(ROWS) // 30}
    columns["y"][::97] = np.nan
    write_csv(folder / "t.csv", **columns)
    frame = pd.DataFrame(columns)
    frame.to_parquet(folder / "t.parquet", row_group_size=400)
    classes = pd.DataFrame(family_columns("binomial", 12_000))
    classes.drop(columns="town").to_parquet(folder / "classes.parquet", row_group_size=2000)
    (folder / "parts").mkdir()
    for k in range(10):
        frame[300 * k : 300 * (k + 1)].to_parquet(folder / f"parts/{k}.parquet", index=False)
    return folder


@pytest.fixture
def streaming(monkeypatch):
    """From here on, every table counts as too large to hold, and comes in small parts."""

    def start():
        monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
        monkeypatch.setattr(delimited, "PART_BYTES", 30_000)
        monkeypatch.setattr(parquet, "PART_CELLS", 4_000)

    return start


@pytest.mark.parametrize(
    ("name", "more"),
    [("t.csv", {}), ("t.parquet", {"cv.group": "shop"}), ("parts", {"cv.time": "shop"})],
)
def test_a_streamed_table_gives_the_results_in_memory(tables, streaming, name, more):
    held = regx.run("report", tables / "t.csv", SETTINGS | more)
    model = held.parts["cv"].model
    scored = model.predict(tables / "t.csv")
    streaming()
    assert_same_report(regx.run("report", tables / name, SETTINGS | more), held)
    assert_same(model.predict(tables / name).tables, scored.tables)
    assert_same(model.predict(tables / name).summary, scored.summary)


def test_a_streamed_quantile_equals_the_one_in_memory(tables, streaming):
    settings = {"data.target": "y", "data.quantile": 0.9, "models": {"lasso": {"alphas": [0.01]}}}
    held = regx.run("cv", tables / "t.csv", settings).summary["selected"]
    streaming()
    streamed = regx.run("cv", tables / "t.csv", settings).summary["selected"]
    assert streamed["coefficients"] == pytest.approx(held["coefficients"], abs=1e-4)
    assert streamed["test_pinball"] == pytest.approx(held["test_pinball"], rel=1e-5)


def test_the_number_of_passes_does_not_grow_with_folds_or_resamples(tables, streaming, monkeypatch):
    streaming()
    reads, read = [], loading.Reading.read
    monkeypatch.setattr(loading.Reading, "read", lambda *given: reads.append(1) or read(*given))
    passes = []
    for folds, pairs in ((3, 2), (20, 30)):
        reads.clear()
        regx.run(
            "report", tables / "parts", SETTINGS | {"cv.folds": folds, "stability.pairs": pairs}
        )
        passes.append(len(reads) / 10)
    # Four of them are for the effects. The page's seven example rows are in up to seven parts.
    assert 3 < passes[0] == passes[1] <= 16.7


def test_a_streamed_logistic_cv_takes_few_passes_and_equals_the_one_in_memory(
    tables, streaming, monkeypatch
):
    lines = {"data.target": "y", "models": ["ridge", "lasso", "elastic_net"]}
    held = regx.run("cv", tables / "classes.parquet", lines)
    streaming()
    monkeypatch.setattr(plan, "HELD_CELLS", 0)
    monkeypatch.setattr(plan, "SUBSAMPLE_ROWS", 3000)
    passes, one_pass = [], Rows.map
    monkeypatch.setattr(Rows, "map", lambda *given: passes.append(1) or one_pass(*given))
    streamed = regx.run("cv", tables / "classes.parquet", lines)
    assert_allclose(coefficients(streamed), coefficients(held), atol=1e-6)
    assert_allclose(*(r.tables["curves"]["cv_deviance"] for r in (streamed, held)), rtol=1e-6)
    assert len(passes) <= 22


def test_a_table_that_changes_between_passes_is_an_error(tmp_path, streaming, monkeypatch):
    streaming()
    x, y = correlated_data(200, 2, seed=0)
    table = write_arrays(tmp_path / "t.csv", x, y)
    plan_validation = dataset.plan_validation

    def rewrite_and_plan(*arguments):
        write_arrays(table, x[::-1], y)
        return plan_validation(*arguments)

    monkeypatch.setattr(dataset, "plan_validation", rewrite_and_plan)
    with pytest.raises(regx.RegxError, match="changed while it was being read"):
        regx.run("cv", table, {"data.target": "y"})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_cluster_matches_the_local_result_also_when_a_worker_is_stopped(
    tables, tmp_path, monkeypatch
):
    from distributed import Client

    address = f"tcp://127.0.0.1:{free_port()}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    wide = write_arrays(tmp_path / "wide.csv", *correlated_data(40, 60, seed=0))
    local = [regx.run("report", table, SETTINGS) for table in (tables / "parts", wide)]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", address.rpartition(":")[2])
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)

        def tasks_done():
            return client.run(lambda dask_worker: dask_worker.state.executed_count)

        assert_same_report(regx.run("report", wide, SETTINGS, scheduler=address), local[1])
        assert min(tasks_done().values()) > 0
        assert_same_report(
            regx.run("report", tables / "parts", SETTINGS, scheduler=address), local[0]
        )

        monkeypatch.setattr(plan, "HELD_CELLS", 0)
        for command in ("cv", "effects"):
            short = {"data.target": "y", "models": {"lasso": {"alphas": [0.1, 0.01]}}}
            logistic = command, tables / "classes.parquet", short | {"cv.folds": 2}
            assert_same(regx.run(*logistic, scheduler=address).tables, regx.run(*logistic).tables)

        bent = pd.DataFrame(family_columns("poisson", 900))
        bent.assign(y=bent.y + (bent.c**2).round()).to_parquet(
            tmp_path / "bent.parquet", row_group_size=300
        )
        curves = (
            "cv",
            tmp_path / "bent.parquet",
            {"data.target": "y", "models": "additive", "cv.folds": 2},
        )
        with monkeypatch.context() as patch:
            # Terms are then sought on a sample, and fitted to all the rows by the workers.
            patch.setattr(survey, "SAMPLE_ROWS", 400)
            assert_same(regx.run(*curves, scheduler=address).tables, regx.run(*curves).tables)

        results, result = [], cluster.DaskCluster._result

        def stop_one_partway(self, future):
            results.append(future.key)
            if len(results) == 23:
                workers[0].kill()
            return result(self, future)

        monkeypatch.setattr(cluster.DaskCluster, "_result", stop_one_partway)
        assert_same_report(
            regx.run("report", tables / "parts", SETTINGS, scheduler=address), local[0]
        )
        assert (len(results) > 60, len(tasks_done())) == (True, 1)

        def stop_the_scheduler(self, future):
            scheduler.kill()
            return result(self, future)

        client.close()
        monkeypatch.setattr(cluster.DaskCluster, "_result", stop_the_scheduler)
        with pytest.raises(regx.RegxError, match=r"the scheduler at .* was lost"):
            regx.run("cv", tables / "parts", SETTINGS, scheduler=address)


def test_an_unreachable_scheduler_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    code, _, err = cli("cv", "retail", "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert (code, "no Dask scheduler answers" in err) == (2, True)


@pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_run_that_is_stopped_mid_fit_leaves_the_previous_results_whole(tmp_path, stop, code):
    publish(tmp_path, {"cv/summary.json": b"earlier"})
    # The fit never ends, so only the signal can end the run.
    program = """
import signal, threading, regx.cli, regx.engine.fitter
signal.signal(signal.SIGINT, signal.default_int_handler)
regx.engine.fitter.Fitter.fit = lambda *_: print("fitting", flush=True) or threading.Event().wait()
regx.cli.main()
"""
    command = [sys.executable, "-c", program, "cv", "retail", "--out", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "fitting\n"
        process.send_signal(stop)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (code, False)
    assert (tmp_path / "cv/summary.json").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    "library",
    [
        "weakref.finalize(set(), press)",
        "with contextlib.suppress(BaseException): press()",
        "try: press()\n    finally: raise ImportError('initialization failed')",
    ],
)
def test_ctrl_c_ends_a_run_though_a_library_drops_or_rewraps_it(tmp_path, library):
    program = f"""
import contextlib, signal, threading, weakref, regx.cli.start_up
signal.signal(signal.SIGINT, signal.default_int_handler)
press = lambda: signal.raise_signal(signal.SIGINT)
def load():
    {library}
    threading.Event().wait()
regx.cli.start_up._load_engine = load
regx.cli.main()
"""
    command = [sys.executable, "-c", program, "cv", "retail", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (130, "interrupted; earlier results are untouched.\n")
