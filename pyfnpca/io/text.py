"""From the bytes of a text file, which may be compressed or piped, to rows of cells."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.errors import advice
from .options import Options, TableError

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells

LEADING_ROWS = 60
_WORD = re.compile(r"""[\w.:/+\-'"()\[\]<>=*#%&?!$@^~\\\x80-\U0010ffff]+""")
# A number with a decimal comma has no other comma beside it, and is not the whole line.
_DECIMAL = re.compile(r"(?<![\w,.:/-])(?!^-?[\d.,]+$)-?\d[\d.]*,\d+(?![\d,.])")


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise TableError(f"It holds {len(names)} files, {names[:5]}. Unpack the one to read.")
        return archive.open(names[0])


OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
OPENERS[".zip"] = _only_member


@contextmanager
def on_disk(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file that can be read many times: a copy, for a pipe or for "-", the standard input."""
    place = Path(path).expanduser()
    if os.fspath(path) != "-" and not place.is_fifo():
        if place.is_char_device():
            raise TableError(f"Cannot read {path}. It is a device. Pipe a table in, or save it.")
        yield place
        return
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"input{place.suffix}")
        source = stack.enter_context(_pipe(place)) if place.is_fifo() else sys.stdin.buffer
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        if not copy.stat().st_size:
            raise TableError(f"Cannot read {path}. It is a pipe or a device, and sent nothing.")
        yield copy


def _pipe(path: Path) -> Any:
    """Opened without waiting for a writer that may never come."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return open(descriptor, "rb")


@contextmanager
def _bytes(path: Path) -> Iterator[Any]:
    opener = OPENERS.get(path.suffix.lower())
    try:
        with opener(path) if opener else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise TableError(f"It cannot be unpacked ({error}). Fetch it again.") from None


def _encoding(path: Path, notes: list[str]) -> str:
    import chardet

    # Only cells beyond ASCII tell encodings apart, and they may come late in a large file. The
    # detector is made for prose, and misjudges bare names far more often than names in a phrase.
    with _bytes(path) as file:
        lines = b"".join(islice((line for line in file if not line.isascii()), 200))
    cells = [cell for cell in dict.fromkeys(re.split(rb"[,;\t\r\n]", lines)) if not cell.isascii()]
    phrase = b"these were the curves of the %b " % b" ".join(cells[:200])
    sample = lines if lines[:1] >= b"\xef" else phrase  # a byte order mark must stay first
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    if cells and found and not found.lower().startswith("utf"):
        example = cells[0].decode(found, "replace")[:40]
        notes.append(f"The text was read as {found}, as in {example!r}.")
    return found if cells and found else "utf-8"


def _skeleton(line: str) -> str:
    """What stands between the words and numbers of a line, from its first run of numbers on."""
    line = re.sub(r'"[^"]*"|(?<=\d) (?=\d\d?:)', "a", line[:2000].strip(" \r\n"))
    line = _WORD.sub(lambda word: "1" if word[0][-1].isdigit() else "a", _DECIMAL.sub("1", line))
    line = re.sub(r" *([^\w ]) *", r"\1", re.sub(" +", " ", line))
    return re.sub(r"^.*?(?=1.1)|\w", "", line)


def _separator(lines: Iterable[str]) -> str:
    # The sniffer needs lines of one shape, so it gets the shape that fills most of the file.
    shapes = Counter(map(_skeleton, lines))
    try:
        usual = max(shapes, key=lambda shape: shapes[shape] * len(shape), default="")
        return csv.Sniffer().sniff(usual).delimiter
    except csv.Error:
        raise TableError("It has no rows of separated cells.", advice("Set `separator`.")) from None


def text_rows(path: Path, options: Options, notes: list[str]) -> tuple[Iterator[Row], str]:
    """The rows of a text file, and their separator."""
    encoding = options.encoding or _encoding(path, notes)

    def lines() -> Iterator[str]:
        try:
            with _bytes(path) as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
                yield file.readline().removeprefix("\ufeff")
                yield from file
        except (UnicodeError, LookupError) as error:
            cause = f"It is not {encoding} text ({error})."
            raise TableError(cause, advice("Set `encoding`.")) from None

    if not any(line.strip() for line in lines()):
        raise TableError("It is empty.")
    first, last = options.rows or (options.header_row or 1, None)
    content = (line for line in islice(lines(), first - 1, last) if line[:2] != "# ")
    separator = options.separator or _separator(islice(content, LEADING_ROWS))

    def rows() -> Iterator[Row]:
        number = 0
        # Where spaces separate, any run of blanks does, and none at the ends of a line.
        texts = (line.expandtabs(1).strip() for line in lines()) if separator == " " else lines()
        try:
            reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error as error:
            raise TableError(f"Row {number + 1} may have an unclosed quote: {error}.") from None

    return rows(), separator
