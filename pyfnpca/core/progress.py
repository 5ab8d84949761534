"""Progress of long jobs: a bar on a terminal or in a notebook, or messages to a listener."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

# R sets this, to pass progress on through message().
listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)
_is_tracking = ContextVar("is_tracking", default=False)

QUIET_SECONDS = 2.0


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, showing progress once that has taken a while. Nested jobs stay silent."""
    if _is_tracking.get():
        yield from items
        return
    _is_tracking.set(True)
    try:
        yield from _shown(items, description, total)
    finally:
        _is_tracking.set(False)


def _shown(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    report = listener.get()
    if report is not None:
        last_report = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - last_report > QUIET_SECONDS:
                report(f"{description}: {done / total:.0%}")
                last_report = time.monotonic()
            yield item
    elif "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty()):
        from tqdm import tqdm

        yield from tqdm(items, description, total, leave=False, delay=QUIET_SECONDS)
    else:
        yield from items
