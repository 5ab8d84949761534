"""Writing files completely or not at all."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

PathLike = str | os.PathLike[str]

# A run holds a folder's lock only to rename a few files.
LOCK_SECONDS = 3.0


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


def _require_file(place: Path, name: PathLike) -> None:
    if place.exists() and not place.is_file():
        raise FileExistsError(errno.EEXIST, "It is a folder or a device", os.fspath(name))


@contextmanager
def replacing(path: PathLike, like: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds.

    The file gets the permissions of `like`, or else of the one that it replaces.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", os.fspath(path))
    _require_file(target, path)
    draft, like = target.with_name(f".{uuid.uuid4().hex}.partial"), like or target
    try:
        with naming(path):
            # A private file is private from the start.
            draft.touch(like.stat().st_mode | 0o200 if like.exists() else 0o666)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if like.exists():
                shutil.copymode(like, draft)
            draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


class FileSet:
    """Files of one folder that are all replaced when the block succeeds, or else none is.

    They are written to a subfolder and then renamed, so a link among them is itself replaced and
    never followed. One that the block does not write is removed. After a failure the complete files
    stay in the subfolder, and a note on the exception says so.
    """

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = folder, names
        self._drafts = folder / f"unfinished-{uuid.uuid4().hex[:8]}"
        self._found = self._versions()

    def __enter__(self) -> Self:
        for path in (self._folder / name for name in self._names):
            if not path.is_symlink():
                _require_file(path, path)
        try:  # now, so that a folder that cannot be written costs no work
            self._drafts.mkdir()
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(self._folder)) from None
        return self

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield the temporary path that stands for this file."""
        self._drafts.mkdir(parents=True, exist_ok=True)  # it may have been tidied away meanwhile
        old = self._folder / name
        with replacing(self._drafts / name, None if old.is_symlink() else old) as draft:
            yield draft

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        if failure is not None:
            self._keep(failure)
            return
        try:
            with _locked(self._folder):
                self._commit()
        except BaseException as error:
            self._keep(error)
            raise
        shutil.rmtree(self._drafts, ignore_errors=True)

    def _versions(self) -> set[tuple[str, int, int]]:
        paths = filter(os.path.lexists, (self._folder / name for name in self._names))
        return {(path.name, path.lstat().st_ino, path.lstat().st_mtime_ns) for path in paths}

    def _commit(self) -> None:
        if self._versions() - self._found:
            cause = "Another run wrote its results there meanwhile"
            raise FileExistsError(errno.EEXIST, cause, os.fspath(self._folder))
        with ExitStack() as undo:
            for name in self._names:
                path, earlier = self._folder / name, self._drafts / f"earlier-{name}"
                try:
                    for source, target in (path, earlier), (self._drafts / name, path):
                        if os.path.lexists(source):
                            undo.callback(_move_back, source, target)
                            source.replace(target)
                except OSError as error:
                    cause = f"{error.strerror or error}. If it is open elsewhere, close it"
                    raise OSError(error.errno, cause, os.fspath(path)) from None
            undo.pop_all()

    def _keep(self, failure: BaseException) -> None:
        if kept := sorted(path.name for path in self._drafts.glob("*")):
            failure.add_note(f"Kept {', '.join(kept)} in {self._drafts}.")
        with suppress(OSError):  # unless it is empty
            self._drafts.rmdir()


def _move_back(source: Path, target: Path) -> None:
    if not os.path.lexists(source):  # else it never left, or its place is still taken
        target.replace(source)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait for another run's lock. One that outlasts the wait was left by a run that was killed."""
    lock, deadline = folder / ".writing", time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()
