"""The `pyfnpca` command."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from ..core.interrupts import INTERRUPTED
from . import commands
from .arguments import in_flags, parser
from .console import tell

FAILED, PIPE_CLOSED = 1, 141
_OBJECTS_A_COLLECTION = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. A mistake in the arguments exits with 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # which may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    told: set[str] = set()

    def tell_once(message: Any, *details: Any, **more: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            tell(f"pyfnpca: warning: {in_flags(message)}")

    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.showwarning = tell_once
            # Each full collection would walk all that torch and matplotlib have just imported.
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(_OBJECTS_A_COLLECTION)
            commands.load_libraries(arguments)
            # From here on there may be files to clean up, also if the job is killed.
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, before)
            getattr(commands, arguments.command)(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt as error:
        notes = getattr(error, "__notes__", ["No results were written."])
        tell(" ".join(["pyfnpca: interrupted:", *notes]))
        return INTERRUPTED
    except (OSError, MemoryError, ValueError, ImportError) as error:
        tell(" ".join(["pyfnpca: error:", _cause(error), *getattr(error, "__notes__", [])]))
        return FAILED
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. A wide CSV or Parquet file is read in pieces; try one."
    return in_flags(error)
