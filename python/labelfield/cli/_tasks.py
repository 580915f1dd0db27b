"""From the paths on the command line to the files of each task, checked before any work starts."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import click

from .._input import _checks
from ..io import _frames, _image, _pictures, _tiff, _video, _volume
from ..io._files import split_name, suffix_of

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
    folders: frozenset[Path] = frozenset()
    """The outputs that are folders of frames, though they may have a dot in their names."""
    confidence: Path | None = None

    @property
    def outputs(self) -> dict[str, Path]:
        roles = {"output": self.output, "preview": self.preview, "confidence": self.confidence}
        return {role: path for role, path in roles.items() if path}

    def place(self) -> Path:
        """The file whose georeferencing the result gets: the first input, or else its ``--image``."""
        first = self.inputs[0]
        return first if _tiff.is_georeferenced(first) else self.side_inputs.get("image", first)


@dataclass(frozen=True)
class Formats:
    """The suffixes that an output may have, where "" is a folder, and the one to use in a folder."""

    known: Collection[str]
    default: str
    takes_volumes: bool = False

    def for_input(self, path: Path, marks: Path | None) -> "Formats":
        # A file that cannot be read is its task's concern.
        with suppress(ValueError, OSError):
            if self.takes_volumes and (_volume.holds_planes(marks) if marks else _volume.is_volume(path)):
                return replace(self, default=".nii.gz" if _volume.is_nifti(path) else ".tif")
        return self


PICTURES = Formats((*_pictures.WRITABLE, *_tiff.WRITABLE), ".png")
CHANCES = Formats((*_tiff.WRITABLE, ".npy", ".pfm", ".png"), ".tif")
SEQUENCES = Formats((*_frames.WRITABLE, ""), "")


@dataclass(frozen=True)
class Destination:
    """What the user asked to get: the options that all jobs share."""

    output: str
    preview: str | None
    as_json: bool
    confidence: str | None = None

    def tasks(
        self,
        sources: Sequence[tuple[str, Sequence[Path]]],
        formats: Formats,
        previews: Formats = PICTURES,
        **side_inputs: str | None,
    ) -> list[Task]:
        """A task for each name and its inputs."""
        many = len(sources) > 1
        of_chances = (
            replace(CHANCES, known=(*CHANCES.known, *_image.NIFTI)) if ".nii" in formats.known else CHANCES
        )

        def task_for(name: str, inputs: Sequence[Path]) -> Task:
            preview = None if self.preview is None else _place(self.preview, name, previews, many)
            others = _filled(side_inputs, name)
            output = _place(self.output, name, formats.for_input(inputs[0], others.get("scribbles")), many)
            folders = frozenset(each.path for each in (output, preview) if each and each.is_folder)
            chances = (
                None if self.confidence is None else _place(self.confidence, name, of_chances, many).path
            )
            return Task(
                tuple(inputs), output.path, preview.path if preview else None, others, folders, chances
            )

        tasks = [task_for(*source) for source in sources]
        _check_overwrites(tasks)
        patterns = {"output": self.output, "preview": self.preview or "", "confidence": self.confidence or ""}
        for role, path in (item for task in tasks for item in task.outputs.items()):
            if path != _fill(patterns[role], _NAME):
                path.parent.mkdir(parents=True, exist_ok=True)
            elif not path.parent.is_dir():
                raise click.UsageError(f"cannot write {path}: there is no folder {path.parent}")
        return tasks


def one_for_all(
    sources: Sequence[tuple[str, Sequence[Path]]], output: str, suffix: str, **side_inputs: str | None
) -> tuple[Task, list[Task]]:
    """The task of making one file from all the sources, and each source's share of it."""
    path = _place(output, sources[0][0], Formats([suffix], suffix), many=False).path
    if not path.parent.is_dir():
        raise click.UsageError(f"cannot write {path}: there is no folder {path.parent}")
    parts = [Task(tuple(inputs), path, None, _filled(side_inputs, name)) for name, inputs in sources]
    for part in parts:
        _check_overwrites([part])
    return Task(tuple(file for part in parts for file in part.inputs), path, None), parts


def expand(paths: Iterable[Path], others: Collection[str] = ()) -> list[Path]:
    """The files, with each folder's images in its place, and what has those `others` as suffixes."""
    files = []
    for path in paths:
        if not (found := _image.images_in(path, others) if _is_folder(path) else [path]):
            raise click.UsageError(f"{path} holds no file that this command reads")
        files += found
    return files


def named(groups: Sequence[Sequence[Path]]) -> list[tuple[str, Sequence[Path]]]:
    """Each group of inputs with its first file's name, or its folder's if only those differ."""
    firsts = [Path(os.path.abspath(group[0])) for group in groups]
    names = [first.name if _is_folder(first) else split_name(first)[0] for first in firsts]
    if len(groups) > 1 and len(set(names)) == 1:
        names = [first.parent.name for first in firsts]
    return list(zip(names, groups, strict=True))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != _image.ZARR


def _fill(pattern: str, name: str) -> Path:
    # The quotes around a pattern keep the shell from expanding "~".
    return Path(os.path.expanduser(pattern).replace(_NAME, name))


def _filled(patterns: dict[str, str | None], name: str) -> dict[str, Path]:
    return {option: _fill(pattern, name) for option, pattern in patterns.items() if pattern is not None}


class _Output(NamedTuple):
    path: Path
    is_folder: bool


def _place(pattern: str, name: str, formats: Formats, many: bool) -> _Output:
    path, has_suffix = _fill(pattern, name), bool(Path(pattern).suffix)
    is_folder = path.is_dir() or pattern.endswith(("/", os.sep)) or (many and not has_suffix)
    if _NAME not in pattern and is_folder and (many or formats.default):
        return _Output(path / (name + formats.default), not formats.default)
    if _NAME not in pattern and many:
        raise click.UsageError(f"{pattern} is one file for many results; give a folder, or put {_NAME} in it")
    if not (is_folder := "" in formats.known and (is_folder or not has_suffix)):
        try:
            suffix = suffix_of(path, list(filter(None, formats.known)))
        except ValueError as error:
            folder = ", or a folder" if "" in formats.known else ""
            raise click.UsageError(f"cannot write {path}: {error}{folder}") from None
        if suffix in _video.CONTAINERS:
            _checks.installed("av", "video")
    return _Output(path, is_folder)


def _check_overwrites(tasks: Sequence[Task]) -> None:
    inputs = {_identity(path) for task in tasks for path in (*task.inputs, *task.side_inputs.values())}
    outputs = set()
    for path in (path for task in tasks for path in task.outputs.values()):
        frames = _image.images_in(path) if path.is_dir() else []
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
