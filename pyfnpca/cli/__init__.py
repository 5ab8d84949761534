"""The `pyfnpca` command."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from . import commands
from .arguments import in_flags, parser

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. A mistake in the arguments exits with 2."""
    arguments = parser().parse_args(argv)
    told: set[str] = set()

    def tell_once(message: Any, *details: Any, **more: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            _tell("warning", in_flags(message))

    # A job that is killed then cleans up as one that is interrupted does.
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = tell_once
            getattr(commands, arguments.command)(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        _tell("interrupted", "No results were written.")
        return INTERRUPTED
    except OSError as error:
        _tell("error", f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _tell("error", "Out of memory. A wide CSV or Parquet file is read in pieces; try one.")
    except (ValueError, ImportError) as error:
        _tell("error", in_flags(error))
    else:
        return 0
    finally:
        signal.signal(signal.SIGTERM, on_termination)
    return FAILED


def _tell(kind: str, message: str) -> None:
    # A file's text must not reach the terminal as control codes.
    print(f"pyfnpca: {kind}:", re.sub(r"[\x00-\x1f\x7f]", " ", message), file=sys.stderr)
