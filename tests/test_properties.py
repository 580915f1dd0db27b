"""Whatever a public function is given, it returns a right result or refuses clearly.

``LABELFIELD_TEST_CASES`` sets how many cases the functions share.
"""

import dataclasses
import inspect
import itertools
import os
import re
import traceback

import numpy as np
import pytest
from cases import CASES
from draws import Draw

import labelfield as lf

COUNT = -(-int(os.environ.get("LABELFIELD_TEST_CASES", 1500)) // len(CASES))
SETTINGS = lf.get_num_threads, lf.set_num_threads, lf.simd_level, lf.release_memory


def name_of(function):
    return f"{function.__module__.split('.')[1].strip('_')}.{function.__name__}"


def is_ours(frame):
    return frame.f_globals["__name__"].startswith("labelfield")


def names_an_argument(error):
    """Whether it speaks of what the caller passed, as neither NumPy nor an inner step would."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not is_ours(frames[-1]):
        return False
    # The outermost of ours, or one that a callback called.
    called = [inner for outer, inner in itertools.pairwise(frames) if is_ours(inner) and not is_ours(outer)][
        -1
    ]
    names = called.f_code.co_varnames[: called.f_code.co_argcount + called.f_code.co_kwonlyargcount]
    options = [value for name in names if dataclasses.is_dataclass(value := called.f_locals[name])]
    names += tuple(field.name for each in options for field in dataclasses.fields(each))
    return re.search(rf"(^(\w+ ){{0,4}}|; pass )({'|'.join(names)})\b", str(error))


def outcome(function, draw):
    try:
        return CASES[function](draw, function)
    except (ValueError, TypeError, MemoryError) as error:
        if not (draw.is_wild and (names_an_argument(error) or str(error).startswith("this job needs"))):
            raise
        return type(error)
    finally:
        assert draw.is_intact()


def flattened(result):
    result = list(vars(result).values()) if dataclasses.is_dataclass(type(result)) else result
    if isinstance(result, list | tuple):
        return [*map(flattened, result)]
    return np.asarray(result) if isinstance(result, np.ndarray) else result


def check(function, index):
    seed = [*name_of(function).encode(), index]
    plain, disguised = (flattened(outcome(function, Draw(seed, disguise))) for disguise in (False, True))
    np.testing.assert_equal(disguised, plain)


@pytest.mark.filterwarnings("ignore::labelfield.StereoWarning")
@pytest.mark.parametrize("function", CASES, ids=name_of)
def test_a_right_result_or_a_clear_error(function):
    for index in range(COUNT):
        try:
            check(function, index)
        except BaseException as error:
            error.add_note(f"in case {index}")
            raise


def test_every_public_function_has_a_case():
    modules = lf, lf.features, lf.segmentation, lf.pyramid, lf.stereo, lf.flow, lf.motion, lf.metrics
    public = [getattr(module, name) for module in modules for name in module.__all__]
    public += [getattr(lf.plot, name) for name in lf.plot.__all__ if name.endswith("_colours")]
    assert set(filter(inspect.isfunction, public)) - set(CASES) == set(SETTINGS)
