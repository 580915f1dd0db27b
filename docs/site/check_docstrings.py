"""Check that all that is public has a complete numpydoc docstring, and a place in the reference."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import labelfield as lf

# An extended summary, See Also and Examples are optional.
OPTIONAL = {"ES01", "SA01", "EX01"}
MODULES = [lf] + [
    value for name in dir(lf) if not name.startswith("_") and hasattr(value := getattr(lf, name), "__all__")
]


def public() -> dict[object, str]:
    """Each function and class, with its shortest name."""
    found: dict[object, str] = {}
    for module in MODULES:
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)) or inspect.isclass(value):
                found.setdefault(value, f"{module.__name__}.{name}")
    return found


def fields(kind: type) -> set[str]:
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    else:
        names = getattr(kind, "_fields", [])
    return {name for name in names if not name.startswith("_")}


def faults(name: str, value: object) -> Iterator[str]:
    allowed = set(OPTIONAL)
    if inspect.isclass(value):
        sections = NumpyDocString(inspect.getdoc(value) or "")
        entries = sections["Parameters"] + sections["Attributes"]
        described = {each for entry in entries if entry.desc for each in entry.name.split(", ")}
        yield from (f"{name}: field {field} is not described" for field in sorted(fields(value) - described))
        # Users read a result's fields, and never call its constructor.
        if not sections["Parameters"] and (sections["Attributes"] or issubclass(value, Warning)):
            allowed.add("PR01")
        for key, member in inspect.getmembers(value):
            code = getattr(member, "fget", member)
            is_ours = inspect.isroutine(code) and str(getattr(code, "__module__", "")).startswith(
                "labelfield"
            )
            if is_ours and not key.startswith("_"):
                yield from faults(f"{name}.{key}", member)
    yield from (f"{name}: {code} {text}" for code, text in validate(name)["errors"] if code not in allowed)


def main() -> int:
    listed = re.findall(r"^   ([\w.]+)$", Path(__file__).with_name("reference.rst").read_text("utf-8"), re.M)
    found = []
    for value, name in public().items():
        found += faults(name, value)
        if name.removeprefix("labelfield.") not in listed:
            found.append(f"{name}: not in reference.rst")
    print(*found or ["The docstrings are complete"], sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
