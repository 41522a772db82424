"""The default `regx cv` and `predict` beside Prophet, statsforecast and a naive forecast.

The tables are those of `dated` in the folder that REGX_TEST_DATA names. Each has `date` and `y`,
and any column of text labels its units. Its index.csv gives how many times `ahead` to forecast, and
the `season`. An RMSE is the mean over two stretches, the last and the one before it, each forecast
from all the earlier rows. The peers run on each unit by itself. Times are of the last stretch.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import ONE_THREAD, error_of, print_table, timed_cv

PEER_PYTHON = Path(__file__).parent.parent / ".peers/forecasting/bin/python"
# By the names of their columns in index.csv.
PEERS = {"prophet": "Prophet", "ets": "ETS or MSTL"}
# AutoETS takes no longer season than this.
LONGEST_ETS_SEASON = 24


def stretches(table, ahead):
    """Yield the earlier rows and the rows to forecast, for the last stretch and the one before."""
    times = np.unique(table.date)
    for end in (len(times), len(times) - ahead):
        first, last = times[[end - ahead, end - 1]]
        yield table[table.date < first], table[table.date.between(first, last)]


def seasonal_naive(past, future, season):
    return np.resize(past.y[-season:], len(future))


def prophet(past, future, season):
    from prophet import Prophet

    model = Prophet()
    for name in past.select_dtypes("number").columns.drop("y"):
        model.add_regressor(name)
    model.fit(past.rename(columns={"date": "ds"}))
    return model.predict(future.rename(columns={"date": "ds"})).yhat.to_numpy()


def ets(past, future, season):
    """Return AutoETS's forecast or, for a series with long or several seasons, MSTL's."""
    from statsforecast.models import MSTL, AutoETS

    seasons = {7: [7, 365], 168: [24, 168], 336: [48, 336]}.get(season, [season])
    seasons = [length for length in seasons if 2 * length < len(past)] or [1]
    model = MSTL(seasons) if seasons[-1] > LONGEST_ETS_SEASON else AutoETS(seasons[-1])
    return model.forecast(past.y.to_numpy(float), len(future))["mean"]


def cpu_seconds():
    """Return the CPU time so far, with that of Prophet's optimiser, which is a child process."""
    return time.process_time() + sum(os.times()[2:4])


def fit_peer(forecast, table, ahead, season):
    """Return a peer's RMSE, and the CPU seconds of the last stretch."""
    units = list(table.select_dtypes(exclude="number").columns.drop("date"))
    errors = []
    seconds = []
    for past, future in stretches(table, ahead):
        began = cpu_seconds()
        predicted = pd.Series(np.nan, future.index)
        for unit, rows in future.groupby(units) if units else [((), future)]:
            of_unit = past[(past[units] == list(unit)).all(axis=1)]
            predicted[rows.index] = forecast(of_unit, rows, season)
        seconds.append(cpu_seconds() - began)
        errors.append(error_of(future.y, predicted))
    return np.mean(errors), seconds[0]


def run_peer(name, file, entry):
    command = [PEER_PYTHON, __file__, "--fit", name, file, str(entry.ahead), str(entry.season)]
    process = subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True)
    return json.loads(process.stdout.splitlines()[-1])


def run_regx(past, future):
    """Return regx's RMSE, which rows its interval holds, its CPU seconds, and its link."""
    import regx

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        past.to_csv(folder / "train.csv", index=False)
        summary, seconds = timed_cv(folder, "y")
        model = regx.load_model(folder / "out/cv/model.json")
    scored = model.predict(future.drop(columns="y")).tables["predictions"]
    is_held = future.y.between(scored["low"], scored["high"])
    return error_of(future.y, scored["prediction"]), is_held, seconds, summary["link"]


def compare(file, entry, peers):
    """Return a table's row, and which of its forecast rows the interval holds."""
    table = pd.read_csv(file)
    runs = [run_regx(past, future) for past, future in stretches(table, entry.ahead)]
    errors, covered, seconds, links = zip(*runs, strict=True)
    error = np.mean(errors)
    is_held = np.concatenate(covered)
    row = {"Table": entry.table, "Link": links[0], "RMSE": error}
    times = {"regx: s": seconds[0]}
    for name, label in PEERS.items():
        peer_error = getattr(entry, name, np.nan)
        if name in peers:
            peer_error, times[f"{label}: s"] = run_peer(name, file, entry)
        row[f"Over {label}"] = error / peer_error
    naive_error, _ = fit_peer(seasonal_naive, table, entry.ahead, entry.season)
    row["Over seasonal naive"] = error / naive_error
    return row | {"In the interval": f"{is_held.mean():.0%}"} | times, is_held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="another folder of tables, with an index.csv")
    parser.add_argument("--tables", nargs="*", help="the tables to run; all by default")
    peers_help = "the peers to fit; the others' errors are those that the index records"
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS, help=peers_help)
    parser.add_argument("--fit", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        name, file, ahead, season = arguments.fit
        forecast = {"prophet": prophet, "ets": ets}[name]
        print(json.dumps(fit_peer(forecast, pd.read_csv(file), int(ahead), int(season))))
        return
    folder = arguments.folder or Path(os.environ["REGX_TEST_DATA"], "dated")
    index = pd.read_csv(folder / "index.csv")
    peers = arguments.peers if PEER_PYTHON.exists() else []
    entries = index[index.table.isin(arguments.tables or index.table)].itertuples()
    results = [compare(folder / f"{entry.table}.csv", entry, peers) for entry in entries]
    rows, covered = zip(*results, strict=True)
    print_table(rows)
    pooled = np.concatenate(covered).mean()
    by_table = np.mean([is_held.mean() for is_held in covered])
    print(
        f"\nThe 90% interval holds {pooled:.1%} of all rows, and {by_table:.1%} of a mean table's."
    )


if __name__ == "__main__":
    main()
