"""The ``labelfield`` command."""

import atexit
import gc
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click

from .._core import VERSION
from ._demo import demo
from ._flow import flow
from ._motion import motion
from ._refine import refine
from ._run import USER_ERRORS, complain
from ._score import score
from ._segment import segment
from ._stereo import stereo
from ._train import train

__all__ = ["main"]


@click.group(
    "labelfield",
    commands=[stereo, flow, motion, segment, train, refine, score, demo],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(VERSION)
def _command() -> None:
    """A label for every pixel. Each command has its own --help.

    \b
    Example:
      labelfield stereo left.png right.png -o disparity.pfm
    """


@contextmanager
def _tidy_when_killed() -> Iterator[None]:
    """Unwind on a scheduler's SIGTERM or a closed terminal as on Ctrl-C, so that no hidden draft stays."""
    with ExitStack() as handlers:
        for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
            # Under nohup it stays ignored.
            if (
                threading.current_thread() is threading.main_thread()
                and signal.getsignal(number) != signal.SIG_IGN
            ):
                before = signal.signal(number, lambda number, _: sys.exit(128 + number))
                handlers.callback(signal.signal, number, before)
        yield


@_tidy_when_killed()
def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        # The process is ours, and Python's last search for garbage would take longer than most jobs.
        atexit.register(gc.freeze)
    # The decoders log what they then raise, and harmless remarks on colour profiles.
    for library in "tifffile", "imagecodecs":
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        return _command.main(arguments, "labelfield", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        complain(error.format_message())
        return error.exit_code
    except click.Abort:
        return 130
    except (*USER_ERRORS, ImportError) as error:
        complain(error)
        return 1
