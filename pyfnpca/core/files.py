"""Writing a file completely or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", os.fspath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "It is a folder or a device", os.fspath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
