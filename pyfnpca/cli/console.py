"""Lines for the user, on standard error."""

import re
import sys


def tell(message: str) -> None:
    # A file's text must not reach the terminal as control codes.
    print(re.sub(r"[\x00-\x1f\x7f]", " ", message), file=sys.stderr, flush=True)
