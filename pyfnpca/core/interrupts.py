"""Ctrl-C while the command is still importing, when there is nothing to clean up yet."""

import os
import signal
import sys

INTERRUPTED = 130


def _stop(*_: object) -> None:
    # Raising here would surface as a traceback, or as some library's ImportError.
    os.write(2, b"pyfnpca: interrupted: No results were written.\n")
    os._exit(INTERRUPTED)


# Both ways to run the command import the whole package before any code of its own can run.
_program = sys.orig_argv[-len(sys.argv) :][:1] if sys.argv[:1] == ["-m"] else sys.argv[:1]
if [os.path.basename(name).removesuffix(".exe") for name in _program] == ["pyfnpca"]:
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
