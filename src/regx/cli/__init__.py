"""The command line, and the one place where errors become exit codes.

Imports are made inside the functions, where a Ctrl-C during start-up is caught.
"""

import os
import sys
from collections.abc import Sequence

from regx.errors import RegxError

INTERNAL_ERROR = 70  # EX_SOFTWARE in sysexits.h


def main() -> None:
    """Run the command that the process was started with, and exit with its code."""
    try:
        from regx.cli import ctrl_c

        ctrl_c.install_handler()
        _set_up_streams()
        # regx holds BLAS to one thread. Others would only spin as they start, on every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        code = run(sys.argv[1:])
        if code == ctrl_c.INTERRUPTED:
            ctrl_c.exit_now()
        sys.exit(code)
    except KeyboardInterrupt:
        # The first import may be what was interrupted.
        from regx.cli import ctrl_c

        ctrl_c.exit_now()


def _set_up_streams() -> None:
    import logging

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Dask logs a traceback for each failure that regx reports in a line.
    logging.disable()


def run(arguments: Sequence[str]) -> int:
    """Run one command, report any error, and return the exit code."""
    import traceback

    from regx.cli import ctrl_c
    from regx.cli.console import report_error

    try:
        from regx.cli.app import app

        app(args=list(arguments), prog_name="regx")
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return ctrl_c.INTERRUPTED
    except RegxError as error:
        return report_error(error)
    except OSError as error:
        return report_error(RegxError(f"{error.filename or 'a file'}: {error.strerror or error}."))
    except MemoryError:
        return report_error(RegxError("out of memory.", "use fewer features, folds or --jobs."))
    except Exception:
        # An interrupted import can come out as any error.
        if ctrl_c.pressed.is_set():
            return ctrl_c.INTERRUPTED
        # Python's own code for a crash is 1, which here means that an expectation failed.
        traceback.print_exc()
        return INTERNAL_ERROR
    return 0
