"""Seeded arguments for the property tests."""

import numpy as np

SIDES = 1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65, 67, 129
INTEGERS = "u1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"
FLOATS = "f2", "f4", "f4", "f8", "f8", "g"
ODD_NUMBERS = 0, -1, 1e-320, 1e-45, 1e-30, 1e-9, 1e9, 1e30, 3e38, 1e300, 10**400, np.inf, np.nan, "1", None
ODD_INTEGERS = 0, -1, 2**31, 2**64, 1.5, True, "1"


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = (
    np.asfortranarray,
    unaligned,
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: array.repeat(2, axis=-1)[..., ::2],
    lambda array: array.astype(array.dtype.newbyteorder()),
    np.ma.masked_array,
)


class Draw:
    """Half of the seeds are tame, and draw only valid arguments. The others mix in extreme and wrong ones.

    With `disguise`, a seed gives the same values in odd layouts, with other values under their masks.
    """

    def __init__(self, seed, disguise):
        self.rng, self.is_wild = np.random.default_rng(seed), seed[-1] % 2 == 1
        self._disguises = np.random.default_rng([1, *seed]) if disguise else None
        self._given = []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def strays(self, chance=0.12):
        return self.is_wild and self.rng.random() < chance

    def number(self, *usual):
        return self.pick(*(ODD_NUMBERS if self.strays() else usual))

    def integer(self, *usual):
        return self.pick(*(ODD_INTEGERS if self.strays(0.05) else usual))

    def shape(self, rank=2, most=1200):
        while np.prod(shape := tuple(self.pick(*SIDES) for _ in range(rank))) > most:
            pass
        return (0, *shape[1:]) if self.strays(0.02) else shape

    def grid(self, most=1200):
        return self.shape(self.pick(2, 2, 3), most)

    def spacing(self, shape):
        return self.pick(self.number(1, 0.3), tuple(self.number(1, 0.5, 7) for _ in shape))

    def give(self, array, mask=None):
        """The array as an argument, perhaps of a wrong shape. What `mask` leaves out must not matter."""
        if self.strays(0.01):
            array, mask = (
                self.pick(array[:0], array[None, None, None], array[..., :0], np.asarray(array.any())),
                None,
            )
        if self._disguises is not None and array.ndim:
            if mask is not None and mask.ndim > 0 and mask.shape == array.shape[: mask.ndim]:
                array, mask = array.copy(), np.asarray(mask)
                array[~mask] = self._disguises.integers(100, size=array[~mask].shape)
            array = LAYOUTS[self._disguises.integers(len(LAYOUTS))](array)
        self._given.append((array, np.asarray(array).tobytes()))
        return array

    def is_intact(self):
        return all(np.asarray(array).tobytes() == before for array, before in self._given)

    def pattern(self, shape):
        """From 0 to 1: noise, a constant, a ramp, two tones or sparse dots."""
        noise = self.rng.random(shape)
        ramp = np.linspace(0, 1, noise.size).reshape(shape)
        return self.pick(noise, noise, 0 * noise, ramp, ramp.round(), (noise > 0.97) * 1.0)

    def values(self, shape, dtypes=(*INTEGERS, *FLOATS, "?"), top=100, gaps=False):
        """From 0 to `top`, and with `gaps` some NaN and infinities."""
        dtype = np.dtype(self.pick(*dtypes))
        values = self.pattern(shape) * top
        with np.errstate(all="ignore"):
            if self.strays(0.25):
                limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype if dtype != "?" else "u1")
                scale = self.pick(limits.max, limits.min, limits.max**0.5, getattr(limits, "tiny", 1))
                values = (values / top - self.pick(0, 0, 0.5)) * scale
            values = np.asarray(values).astype(dtype)
        if dtype.kind == "f" and (self.rng.random() < 0.3 if gaps else self.strays(0.05)):
            values[self.rng.random(shape) < self.pick(0.01, 0.3, 1)] = self.pick(np.nan, np.inf, -np.inf)
        return values

    def array(self, shape, mask=None, **options):
        return self.give(self.values(shape, **options), mask)

    def mask(self, shape):
        if self.rng.random() < 0.6:
            return None
        mask = self.pattern(shape) < self.pick(0.03, 0.5, 0.9)
        mask.flat[:1] = not self.strays(0.3)
        return self.give(mask)

    def labels(self, shape, count, dense=False):
        """0 to `count`, with a label on the first pixel."""
        labels = self.rng.integers(1, count + 1, shape)
        if not dense:
            labels.flat[1:] *= self.rng.random(max(labels.size - 1, 0)) < self.pick(0, 0.02, 0.5)
        labels = labels.astype(self.pick(*INTEGERS, "f4", "f8"))
        return self.give(self.values(shape, top=count) if self.strays(0.03) else labels)

    def channels(self):
        """A last axis, and the option that reads it."""
        return self.pick(((), None), ((), "none"), ((1,), None), ((3,), None), ((4,), None), *BANDS)

    def image(self, shape, mask=None, channels=((), None), gaps=True):
        pixels = self.values((*shape, *channels[0]), gaps=gaps)
        if channels == ((4,), None) and not self.strays():
            pixels[..., 3] = self.pattern(shape) < 0.9 if self.is_wild else 1
        return self.give(pixels, mask)

    def value_range(self):
        return self.pick(None, None, (self.number(0, -5), self.number(1, 100)))


BANDS = ((2,), "bands"), ((11,), "bands")
