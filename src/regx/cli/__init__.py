"""The command line, and the one place where errors become exit codes."""

import gc
import logging
import os
import sys
import traceback
from collections.abc import Sequence

from regx.cli.app import app
from regx.cli.console import complain
from regx.errors import RegxError

FAULT, INTERRUPTED = 70, 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Dask logs a traceback for each failure that regx reports in a line.
    logging.disable()
    code = run(sys.argv[1:])
    if code == INTERRUPTED:
        # A normal exit would wait for threads that are deep in a fit.
        sys.stderr.flush()
        os._exit(code)
    # Exit would otherwise spend half a second looking for garbage among the libraries.
    gc.freeze()
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    try:
        app(args=list(arguments), prog_name="regx")
    except SystemExit as done:
        if done.code == INTERRUPTED:
            print("interrupted; earlier results are untouched.", file=sys.stderr)
        return int(done.code or 0)
    except RegxError as error:
        return complain(error)
    except OSError as error:
        return complain(RegxError(f"{error.filename or 'a file'}: {error.strerror or error}."))
    except MemoryError:
        return complain(RegxError("out of memory.", "use fewer features, folds or --jobs."))
    except Exception:
        # Python's own code for a crash is 1, which here means that an expectation failed.
        traceback.print_exc()
        return FAULT
    return 0
