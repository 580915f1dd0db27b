"""Libraries that only some users install."""

from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    """Say how to install `module`, if it is missing."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(f"this needs {module}: pip install 'labelfield[{extra}]'", name=module)
