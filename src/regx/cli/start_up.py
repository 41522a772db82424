"""Importing the heavy libraries once a command needs them. That is most of a short run."""

import atexit
import gc
import sys
from types import ModuleType
from typing import Any

from regx.cli.console import notice


def load_actions() -> ModuleType:
    """Import the module that carries out the commands, and with it the heavy libraries."""
    # The libraries' objects live until exit, so the garbage collector is kept from searching them:
    # during the imports, after them, and at exit. That saves about 30% of `regx cv`'s CPU time on
    # the built-in example (1.8 s against 2.5 s).
    atexit.register(gc.freeze)
    gc.disable()
    try:
        _load_arrow_without_pandas()
        _load_engine()
        from regx.cli import actions
    finally:
        gc.freeze()
        gc.enable()
    return actions


def _load_arrow_without_pandas() -> None:
    """Import pyarrow, and hide pandas from it. No command needs pandas, which is slow to import.

    pyarrow looks for it just once, when it makes its first array.
    """
    import pyarrow

    class NoPandas:
        def find_spec(self, name: str, *_: Any) -> None:
            if name == "pandas":
                raise ImportError

    sys.meta_path.insert(0, finder := NoPandas())
    pyarrow.array([])
    sys.meta_path.remove(finder)


def _load_engine() -> None:
    """Import the compiled parts, saying so if they must first be compiled."""
    from numba.core import event

    from regx.engine.jit import can_cache

    if can_cache():
        advice = "This happens once, and takes a few seconds."
    else:
        advice = "To do so only once, set NUMBA_CACHE_DIR to a writable folder."

    class CompileNotice(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, _: Any) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                notice(f"Compiling the solver. {advice}")

        def on_end(self, _: Any) -> None:
            """Do nothing. numba requires a listener to have this method."""

    with event.install_listener("numba:compile", CompileNotice()):
        import regx.runner  # noqa: F401
