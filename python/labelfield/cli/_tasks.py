"""From the paths on the command line to the files of each task, checked before any work starts."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from .. import _extras
from ..io import _frames, _image, _pictures, _tiff, _video
from ..io._files import files_in, naming, suffix_of

_NAME = "{name}"


@dataclass(frozen=True)
class Reading:
    """A piece of work that only reads."""

    inputs: tuple[Path, ...]

    @property
    def outputs(self) -> dict[str, Path]:
        return {}


@dataclass(frozen=True)
class Task(Reading):
    """The files of one result."""

    output: Path
    preview: Path | None
    side_inputs: dict[str, Path] = field(default_factory=dict)
    """Those that options name, such as a mask."""

    @property
    def outputs(self) -> dict[str, Path]:
        return {"output": self.output} | ({"preview": self.preview} if self.preview else {})


@dataclass(frozen=True)
class Formats:
    """The suffixes that an output may have, where "" is a folder, and the one to use in a folder."""

    known: Collection[str]
    default: str


PICTURES = Formats((*_pictures.SUFFIXES, *_tiff.SUFFIXES), ".png")
SEQUENCES = Formats((*_frames.WRITABLE, ""), "")


@dataclass(frozen=True)
class Destination:
    """What the user asked to get: the options that all jobs share."""

    output: str
    preview: str | None
    as_json: bool

    def tasks(
        self,
        sources: Sequence[tuple[str, Sequence[Path]]],
        formats: Formats,
        previews: Formats = PICTURES,
        **side_inputs: str | None,
    ) -> list[Task]:
        """A task for each name and its inputs."""
        many = len(sources) > 1
        tasks = [
            Task(
                tuple(inputs),
                _place(self.output, name, formats, many),
                None if self.preview is None else _place(self.preview, name, previews, many),
                {option: _fill(path, name) for option, path in side_inputs.items() if path is not None},
            )
            for name, inputs in sources
        ]
        _check_overwrites(tasks)
        patterns = {"output": self.output, "preview": self.preview or ""}
        for role, path in (item for task in tasks for item in task.outputs.items()):
            if path != Path(patterns[role]):
                path.parent.mkdir(parents=True, exist_ok=True)
            elif not path.parent.is_dir():
                raise click.UsageError(f"cannot write {path}: there is no folder {path.parent}")
        return tasks


def expand(paths: Iterable[Path], suffixes: Collection[str] = _image.SUFFIXES) -> list[Path]:
    """The files, with each folder's in its place."""
    files = []
    for path in paths:
        is_folder = path.is_dir() and path.suffix.lower() != _image.ZARR
        if not (found := files_in(path, suffixes) if is_folder else [path]):
            raise click.UsageError(f"{path} holds no file that ends in {', '.join(suffixes)}")
        files += found
    return files


def pairs(paths: Sequence[Path], suffixes: Collection[str] = _image.SUFFIXES) -> list[tuple[Path, Path]]:
    """The paths two by two. Two folders pair their files in natural order."""
    if len(paths) % 2:
        raise click.UsageError(f"expected inputs in pairs, but there is none to go with {paths[-1]}")
    found: list[tuple[Path, Path]] = []
    for first, second in zip(paths[::2], paths[1::2], strict=True):
        firsts, seconds = expand([first], suffixes), expand([second], suffixes)
        if len(firsts) != len(seconds):
            counts = f"{first} has {len(firsts)} files and {second} has {len(seconds)}"
            raise click.UsageError(f"{counts}; expected the same number")
        found += zip(firsts, seconds, strict=True)
    return found


def named(groups: Sequence[Sequence[Path]]) -> list[tuple[str, Sequence[Path]]]:
    """Each group of inputs with its first file's name, or its folder's if only those differ."""
    firsts = [Path(os.path.abspath(group[0])) for group in groups]
    by_folder = len(groups) > 1 and len({first.stem for first in firsts}) == 1
    return [
        (first.parent.name if by_folder else first.stem, group)
        for first, group in zip(firsts, groups, strict=True)
    ]


def _fill(pattern: str, name: str) -> Path:
    return Path(pattern.replace(_NAME, name))


def _place(pattern: str, name: str, formats: Formats, many: bool) -> Path:
    path = _fill(pattern, name)
    is_folder = path.is_dir() or pattern.endswith(("/", os.sep)) or (many and not path.suffix)
    if _NAME not in pattern and is_folder and (many or formats.default):
        return path / (name + formats.default)
    if _NAME not in pattern and many:
        raise click.UsageError(f"{pattern} is one file for many results; give a folder, or put {_NAME} in it")
    if not ("" in formats.known and (is_folder or not path.suffix)):
        with naming("write", path):
            if suffix_of(path, list(filter(None, formats.known))) in _video.SUFFIXES:
                _extras.require("av", "video")
    return path


def _check_overwrites(tasks: Sequence[Task]) -> None:
    inputs = {_identity(path) for task in tasks for path in (*task.inputs, *task.side_inputs.values())}
    outputs = set()
    for path in (path for task in tasks for path in task.outputs.values()):
        frames = files_in(path, _image.SUFFIXES) if path.is_dir() else []
        if inputs & {_identity(file) for file in (path, path.parent, *frames)}:
            raise click.UsageError(f"refusing to write {path}: that would change an input")
        if _identity(path) in outputs:
            raise click.UsageError(f"two results would both be written to {path}")
        outputs.add(_identity(path))


def _identity(path: Path) -> object:
    """The same for every name of a file, through links and on disks that ignore case."""
    if not path.exists():
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino
