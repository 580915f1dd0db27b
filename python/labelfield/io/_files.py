"""Paths: errors that name them, atomic writes, and the order of a folder."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

# A number has a fraction only if it stands alone. In cam1.10 or 1.2.10, the dots part counters.
_NUMBER = re.compile(r"((?<![^\W_]|\.)\d+\.\d+(?!\.?\d)|\d+)")


class FileError(ValueError):
    """A file is damaged or of the wrong kind, or its format cannot hold the values."""


@contextmanager
def naming(action: str, path: PathLike) -> Iterator[Path]:
    """Put the file's name in any error. Decoders raise every type there is on damaged files."""
    file = Path(path)
    try:
        yield file
    except (FileError, ImportError):
        raise
    except MemoryError as error:
        raise MemoryError(f"cannot {action} {file}: {str(error) or 'out of memory'}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.filename and isinstance(error.__cause__, OSError):
            # Already named, and perhaps about another file.
            raise
        if isinstance(error, OSError) and error.errno in errno.errorcode:
            raise OSError(error.errno, error.strerror, str(file)) from error
        raise FileError(f"cannot {action} {file}: {str(error) or 'it is damaged'}") from error


def split_name(path: Path) -> tuple[str, str]:
    """The stem, and the suffix in lower case, which for a compressed file is two."""
    stem, suffix = Path(path.stem or "."), path.suffix.lower()
    return (stem.stem, stem.suffix.lower() + suffix) if suffix == ".gz" else (path.stem, suffix)


def suffix_of(path: Path, known: Collection[str]) -> str:
    if (suffix := split_name(path)[1]) not in known:
        raise ValueError(f"expected a name that ends in {', '.join(known)}")
    return suffix


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, or of what it links to, once it is complete."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError("it is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Not tempfile, whose files only their owner may read.
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def files_in(folder: Path, is_wanted: Callable[[str], bool]) -> list[Path]:
    """A folder's files whose suffix `is_wanted`, without hidden ones, in the order of their `name_parts`."""
    files = (
        file for file in folder.iterdir() if not file.name.startswith(".") and is_wanted(split_name(file)[1])
    )
    return sorted(files, key=lambda file: (name_parts(split_name(file)[0]), file.name))


def name_parts(name: str) -> list[str | Decimal]:
    """Its text and its numbers in turn, so that 2 comes before 10, and the time 0.25 before 0.3."""
    return [Decimal(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name.casefold()))]
