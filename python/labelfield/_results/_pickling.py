"""Pickles that open in every later release."""

import sys
from typing import Any

VERSION = 2

# Version 1 carries no number, and names the private module of each class. These are their public homes.
_VERSION_1_MODULES = {
    "": "_contrast _marching _minimize _model _multiresolution _pairwise _refine _sampling _unary",
    ".features": "_extract _quantise _regions _wavelets",
    ".flow": "_optical_flow _paper",
    ".motion": "_foreground _result",
    ".segmentation": "_blocks _merging _paper _result _seeds",
    ".stereo": "_diagnosis _paper _result",
}


class Stored:
    """Pickles its attributes with the format's version, under its name in the public `module`."""

    def __init_subclass__(cls, module: str | None = None) -> None:
        super().__init_subclass__()
        cls.__module__ = module or cls.__module__

    def __getstate__(self) -> dict[str, Any]:
        return _merged(super().__getstate__()) | {"_format_version": VERSION}

    def __setstate__(self, state: object) -> None:
        attributes = _merged(state)
        version = attributes.pop("_format_version", 1)
        if version > VERSION:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {version}, and this release reads up to "
                f"{VERSION}; upgrade labelfield"
            )
        for name, value in attributes.items():
            object.__setattr__(self, name, value)


def _merged(state: Any) -> dict[str, Any]:
    """Python gives the state of a subclass with `__slots__` in two parts."""
    parts = state if isinstance(state, tuple) else [state]
    return {name: value for part in parts if part for name, value in part.items()}


def alias_version_1_modules() -> None:
    """Let `pickle` find the classes of private modules that have since moved. Call it after importing."""
    for package, modules in _VERSION_1_MODULES.items():
        for module in modules.split():
            sys.modules.setdefault(f"labelfield{package}.{module}", sys.modules[f"labelfield{package}"])
