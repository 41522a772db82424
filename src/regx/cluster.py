"""Running the engine's tasks on an existing Dask cluster, which schedules and retries them."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from regx.engine.pool import Item, Out, run_ahead
from regx.errors import RegxError

CONNECT_SECONDS = 3
# How long the cluster may be without workers, at the start or after losing them.
PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class DaskCluster:
    """A `Cluster` on a Dask client, which turns Dask's failures into errors with hints."""

    client: Any
    address: str

    def map(self, task: Callable[[Item], Out], items: Iterable[Item]) -> Iterator[Out]:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        # As bytes, a task is opaque: Dask neither looks for tasks inside it nor shares its arrays.
        packed = (partial(_run_pickled, pickle.dumps((task, item))) for item in items)
        submitted = (self.client.submit(call, pure=False) for call in packed)
        try:
            threads = sum(self.client.nthreads().values())
            for future in run_ahead(submitted, 2 * threads + 2):
                yield self._result(future)
        except KilledWorker as error:
            message = f"workers at {self.address} keep dying on one task."
            raise RegxError(message, "see their logs; they may need more memory.") from error
        except Exception as error:
            is_cut_off = isinstance(error, CancelledError | CommClosedError | ConnectionError)
            if is_cut_off or self.client.status != "running":
                message = f"the connection to the scheduler at {self.address} was lost."
                raise RegxError(message, "see its log, start it again, and rerun.") from error
            raise

    def _result(self, future: Any) -> Any:
        """Wait for a task's result, for as long as the cluster has workers or may regain them."""
        last_had_workers = time.monotonic()
        while True:
            try:
                return future.result(timeout=1)
            except FileNotFoundError as error:
                hint = "every worker must see the data at the same path as this machine does."
                raise RegxError(f"a worker cannot find the data: {error}", hint) from error
            except TimeoutError:
                if self.client.nthreads():
                    last_had_workers = time.monotonic()
                elif time.monotonic() > last_had_workers + PATIENCE_SECONDS:
                    raise RegxError(f"the cluster at {self.address} has no workers left.") from None


@contextmanager
def connect(address: str) -> Iterator[DaskCluster]:
    """Connect to the scheduler at this address, and check that its workers can run our tasks."""
    try:
        import dask
        import distributed
    except ImportError as error:
        hint = 'install the extra from your checkout: pip install ".[dask]".'
        raise RegxError("--scheduler needs Dask, which is not installed.", hint) from error
    new_client: Any = distributed.Client
    quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with dask.config.set(quiet):
        try:
            client = new_client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            hint = "start one with `dask scheduler`, and give its address as tcp://HOST:8786."
            raise RegxError(f"no Dask scheduler answers at {address}.", hint) from error
        with client:
            _check_workers(client, address)
            yield DaskCluster(client, address)


def _check_workers(client: Any, address: str) -> None:
    """Refuse a cluster that has no workers, or any worker without this version of regx."""
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError as error:
        hint = f"start some with `dask worker {address}`."
        raise RegxError(f"the cluster at {address} has no workers.", hint) from error
    ours = version("regx-cli")
    for worker, theirs in client.run(version, "regx-cli", on_error="return").items():
        if theirs != ours:
            installed = f"regx {theirs}" if isinstance(theirs, str) else "no regx"
            hint = f"install regx {ours} there."
            raise RegxError(f"the worker at {worker} has {installed}.", hint)


def _run_pickled(packed: bytes) -> Any:
    task, item = pickle.loads(packed)
    return task(item)
