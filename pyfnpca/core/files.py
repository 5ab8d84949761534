"""Writing files completely or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

PathLike = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Let a failure name the user's path, and not a temporary one or none."""
    try:
        yield
    except OSError as error:
        is_foreign = error.filename and not str(error.filename).endswith(".partial")
        if is_foreign or isinstance(error, BrokenPipeError):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _beside(target: Path) -> Path:
    return target.with_name(f".{uuid.uuid4().hex}.partial")


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the real place of `path`, and that place."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", os.fspath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "It is a folder or a device", os.fspath(path))
    draft = _beside(target)
    try:
        with naming(path):
            # A private file is private from the start.
            draft.touch(target.stat().st_mode | 0o200 if target.exists() else 0o666)
        yield draft, target
    finally:
        if draft.exists():
            draft.unlink()


def _finish(draft: Path, target: Path) -> None:
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    with _draft(path) as (draft, target), naming(path):
        yield draft
        _finish(draft, target)
        draft.replace(target)


def _versions(paths: Sequence[Path]) -> list[tuple[int, int] | None]:
    return [(x.stat().st_ino, x.stat().st_mtime_ns) if x.exists() else None for x in paths]


class FileSet(ExitStack):
    """Files of one folder that are all replaced when the block succeeds, or else none is.

    One that the block does not write is removed. If another program has written any of them since
    this object was made, its files stay.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__()
        self._paths, self._found = paths, _versions(paths)
        self._written: set[Path] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._drafts = {path: stack.enter_context(_draft(path)) for path in self._paths}
            self.enter_context(stack.pop_all())
        self.push(lambda failure, *_: None if failure else self._commit())
        return self

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield the temporary path that stands for this one."""
        draft, target = self._drafts[path]
        with naming(path):
            yield draft
            _finish(draft, target)
        self._written.add(path)

    def _commit(self) -> None:
        folder = self._paths[0].parent
        lock = folder / ".writing"
        try:
            lock.mkdir()
        except FileExistsError:
            cause = f"Another run is writing its results there. If none is, delete {lock}"
            raise FileExistsError(errno.EEXIST, cause, os.fspath(folder)) from None
        with ExitStack() as cleanup, ExitStack() as undo:
            cleanup.callback(lock.rmdir)
            if _versions(self._paths) != self._found:
                cause = "Another run wrote its results there meanwhile. Choose another folder"
                raise FileExistsError(errno.EEXIST, cause, os.fspath(folder))
            for path, (draft, target) in self._drafts.items():
                old = _beside(target)
                cleanup.callback(old.unlink, missing_ok=True)
                undo.callback(_restore, draft, old, target)
                try:
                    _keep(target, old)
                    draft.replace(target)
                    if path not in self._written:
                        target.unlink()
                except OSError as error:
                    cause = f"{error.strerror or error}. If it is open elsewhere, close it"
                    raise OSError(error.errno, cause, os.fspath(path)) from None
            undo.pop_all()


def _keep(target: Path, old: Path) -> None:
    if target.exists():
        try:
            old.hardlink_to(target)
        except OSError:  # not every file system has links
            shutil.copy2(target, old)


def _restore(draft: Path, old: Path, target: Path) -> None:
    if draft.exists():  # it never took the target's place
        return
    if old.exists():
        old.replace(target)
    else:
        target.unlink(missing_ok=True)
