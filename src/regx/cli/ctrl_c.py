"""Ctrl-C ends the process, even if a library drops the KeyboardInterrupt.

Python discards an exception that is raised in a destructor or in a callback from C, and loading
the compiled solver runs many of both.
"""

import os
import signal
import sys
import threading
import time
from typing import NoReturn

INTERRUPTED = 130
# Time for the exception to unwind and tidy up. What is on disk is safe without that too.
GRACE_SECONDS = 1.0
_SHOW_CURSOR = "\x1b[?25h"

pressed = threading.Event()


def install_handler() -> None:
    """Make Ctrl-C raise KeyboardInterrupt, and end the process soon after in any case."""
    # A background job is handed an ignored Ctrl-C, and keeps it so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        threading.Thread(target=_exit_after_grace, daemon=True).start()
        signal.signal(signal.SIGINT, _on_signal)


def exit_now() -> NoReturn:
    """End the process at once. A normal exit would wait for threads that are deep in a fit."""
    try:
        cursor = _SHOW_CURSOR if sys.stderr.isatty() else ""
        print(f"{cursor}interrupted; earlier results are untouched.", file=sys.stderr, flush=True)
    finally:
        os._exit(INTERRUPTED)


def _on_signal(*_: object) -> NoReturn:
    pressed.set()
    sys.unraisablehook = lambda _: exit_now()
    raise KeyboardInterrupt


def _exit_after_grace() -> None:
    pressed.wait()
    time.sleep(GRACE_SECONDS)
    exit_now()
