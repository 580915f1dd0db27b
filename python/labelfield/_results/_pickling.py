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
    ".segmentation": "_blocks _merging _paper _result",
    ".stereo": "_diagnosis _paper _result",
}


class Stored:
    """Pickles its attributes with the format's version, under its name in the public `module`."""

    def __init_subclass__(cls, module: str | None = None) -> None:
        super().__init_subclass__()
        cls.__module__ = module or cls.__module__

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return VERSION, vars(self)

    def __setstate__(self, state: tuple[int, dict[str, Any]] | dict[str, Any]) -> None:
        version, attributes = (1, state) if isinstance(state, dict) else state
        if version > VERSION:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {version}, and this release reads up to "
                f"{VERSION}; upgrade labelfield"
            )
        vars(self).update(attributes)


def alias_version_1_modules() -> None:
    """Let `pickle` find the classes of private modules that have since moved. Call it after importing."""
    for package, modules in _VERSION_1_MODULES.items():
        for module in modules.split():
            sys.modules.setdefault(f"labelfield{package}.{module}", sys.modules[f"labelfield{package}"])
