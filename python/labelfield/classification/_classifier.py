"""The pixel classifier."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks, _images, _intensity
from .._input._checks import Floats, Labels, Mask, Spacing
from .._input._images import Channels, Image, Range
from .._results import Drawable, Located, Stored, located
from .._runtime import progress_bar
from ..features._multiscale import Pyramid
from . import _archive
from ._archive import Training
from ._training import Example, Samples


@dataclass(frozen=True, eq=False, repr=False)
class ClassifyResult(Drawable, Located, Stored, module="labelfield"):
    """What `PixelClassifier.predict` found.

    Attributes
    ----------
    labels : ndarray of int32
        Each pixel's class, with the scribbles' numbers, under a light Potts prior. It is 0 where masked.
    probabilities : ndarray of float32
        Those of the `classes`, on a last axis, if all were equally common. They are NaN where masked.
    valid : ndarray of bool
        False where masked.
    classes : tuple of int
        The scribbles' numbers, rising.
    """

    labels: Labels
    probabilities: Floats
    valid: Mask
    classes: tuple[int, ...]

    def __repr__(self) -> str:
        return f"ClassifyResult(shape={self.labels.shape}, classes={len(self.classes)})"


class PixelClassifier(Stored, module="labelfield"):
    """Learns classes from strokes on images or volumes, and finds them in others, at full resolution.

    It is gradient-boosted random ferns on `labelfield.features.multiscale`. The grey scale is fixed by `fit`,
    so other images must be in the same units, with pixels of the same size.

    Parameters
    ----------
    channels : {"bands"}, optional
        ``"bands"`` scales each channel on its own. More than four channels are always bands.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    value_range : (float, float), optional
        The values of black and white. By default they come from the images of `fit`.

    See Also
    --------
    labelfield.dask.classify : Predict in chunks.

    References
    ----------
    .. [1] J. H. Friedman (2001). Greedy function approximation: a gradient boosting machine. Annals of
       Statistics 29(5).

    Examples
    --------
    >>> import numpy as np
    >>> image = np.tile([10, 10, 10, 90, 90, 90], (4, 1))
    >>> classifier = PixelClassifier().fit(image, np.tile([3, 3, 0, 0, 7, 7], (4, 1)))
    >>> classifier.predict(image[:2, ::-1]).labels
    array([[7, 7, 7, 3, 3, 3],
           [7, 7, 7, 3, 3, 3]], dtype=int32)
    """

    def __init__(
        self, channels: Channels = None, spacing: Spacing = 1.0, *, value_range: Range | None = None
    ) -> None:
        _images.check_channels(channels)
        _checks.spacing(spacing, min(max(np.size(spacing), 2), 3))
        self.channels, self.spacing = channels, spacing
        self.value_range = _intensity.check_range(value_range)
        self._training: Training | None = None

    @property
    def classes(self) -> tuple[int, ...]:
        """The numbers of the classes that it has learnt, rising."""
        return tuple(self._trained().learnt.classes.tolist())

    @property
    def rank(self) -> int:
        """2 if it has learnt from images, and 3 if from volumes."""
        return self._trained().learnt.viewer.pyramid.rank

    def fit(
        self,
        image: ArrayLike | Sequence[ArrayLike],
        scribbles: ArrayLike | Sequence[ArrayLike],
        mask: ArrayLike | Sequence[ArrayLike | None] | None = None,
    ) -> Self:
        """Learn from these strokes alone, forgetting any earlier ones.

        Parameters
        ----------
        image : array_like or sequence of array_like
            An image or a volume, or a list of arrays, which may differ in size.
        scribbles : array_like or sequence of array_like
            Of the image's spatial shape, which tells a volume from an image: 0 where unmarked, and else one
            of up to 256 classes. Each class counts the same, however few strokes it has.
        mask : array_like or sequence of array_like, optional
            True for the pixels to use.

        Returns
        -------
        PixelClassifier
            The classifier itself.
        """
        examples = [self._example(*each) for each in _one_by_one(image, scribbles, mask)]
        first = examples[0]
        for each in examples:
            _check_like(
                each.image,
                each.scribbles.ndim,
                first.scribbles.ndim,
                first.image.colours.shape[2],
                first.image.name,
            )
        surveys = [_intensity.survey(each.image) for each in examples]
        pyramid = Pyramid(tuple(_checks.spacing(self.spacing, first.scribbles.ndim)))
        learnt = Samples.of(examples, _intensity.fit_scale(surveys, self.value_range), pyramid).learn()
        brightest = max((each.brightness() for each in surveys), key=lambda each: each.peak)
        self._training = Training(
            learnt, first.image.bands, brightest._replace(name=_archive.NAME), self.value_range
        )
        return self

    def predict(
        self, image: ArrayLike, mask: ArrayLike | None = None, *, progress: bool = False
    ) -> ClassifyResult:
        """Classify each pixel of an image or volume like those of `fit`, of any size.

        Parameters
        ----------
        image : array_like
            With the rank, channels and units of those of `fit`.
        mask : array_like, optional
            True for the pixels to use.
        progress : bool, optional
            Show a progress bar.

        Returns
        -------
        ClassifyResult
            Each pixel's class in `labels`, and the classes' `probabilities`.
        """
        training = self._trained()
        shape = self._grid(np.shape(image))
        _checks.room("image", shape, 5 + 4 * len(self.classes))
        checked = _images.check_on_grid("image", image, mask, "bands" if training.bands else None, shape)
        if checked.pixels.dtype.name != training.brightness.dtype:
            self._check_units(_intensity.survey(checked))
        elif checked.pixels.dtype.kind == "f" and (
            clash := _intensity.clash_of_scales(
                [training.brightness, _intensity.survey(checked).brightness()]
            )
        ):
            # Not an error, since in one dtype it may just be a dark field.
            warnings.warn(clash, stacklevel=2)
        with progress_bar(progress, "classify", len(training.learnt.windows(checked, shape))) as advance:
            labels, probabilities = training.learnt.classify(checked, shape, advance)
        return located(ClassifyResult(labels, probabilities, labels > 0, self.classes), image)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.npz`` of plain arrays, which every later release reads.

        It is written whole or not at all.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        _archive.write(path, self._trained())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path-like
            The file to read.

        Returns
        -------
        PixelClassifier
            A classifier that is ready to `predict`.

        Raises
        ------
        ValueError
            If the file is damaged, or from a newer release.
        """
        training = _archive.read(path)
        spacing = training.learnt.viewer.pyramid.spacing
        classifier = cls("bands" if training.bands else None, spacing, value_range=training.value_range)
        classifier._training = training
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        # In the file's format, so that a pickle names no private class.
        return super().__getstate__() | {"_training": self._training and _archive.to_arrays(self._training)}

    def __setstate__(self, state: object) -> None:
        super().__setstate__(state)
        self._training = (arrays := vars(self)["_training"]) and _archive.from_arrays(arrays)

    def __repr__(self) -> str:
        state = f"classes={self.classes}, rank={self.rank}" if self._training else "not fitted"
        return f"PixelClassifier({state})"

    def _trained(self) -> Training:
        if self._training is None:
            raise ValueError("the classifier has learnt nothing yet; call fit(image, scribbles) first")
        return self._training

    def _example(self, suffix: str, image: Any, scribbles: Any, mask: Any) -> Example:
        marks = _images.check_scribbles(f"scribbles{suffix}", scribbles, f"image{suffix}", np.shape(image))
        channels = _images.implied_channels(image, marks.ndim, self.channels)
        used = _checks.mask(f"mask{suffix}", mask, marks.shape)
        return Example(_images.check_on_grid(f"image{suffix}", image, used, channels, marks.shape), marks)

    def _grid(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The spatial part of an image's shape, if it is like those of `fit`."""
        training, rank = self._trained(), self.rank
        count = training.learnt.viewer.mixing.shape[1] - 1
        channels = [(count,), *[(count + 1,)] * (not training.bands), *[()] * (count == 1)]
        if len(shape) < rank or shape[rank:] not in channels:
            if len(shape) == rank + 1 and shape[0] == count > 1:
                raise _images.bands_first_error("image", shape)
            axes = ", ".join(["D", "H", "W"][-rank:] + [str(count)] * (count > 1))
            raise ValueError(
                f"image has shape {shape}; expected ({axes}), like what the classifier has learnt from"
            )
        return shape[:rank]

    def _check_units(self, image: _intensity.Surveyed) -> None:
        _intensity.check_one_scale([self._trained().brightness, image.brightness()])


def _one_by_one(image: Any, scribbles: Any, mask: Any) -> list[tuple[str, Any, Any, Any]]:
    """Each image with its scribbles and mask, after what its name ends in. Nested lists are one array."""
    if not isinstance(scribbles, list | tuple) or (scribbles and getattr(scribbles[0], "ndim", 0) < 2):
        return [("", image, scribbles, mask)]
    masks = [None] * len(scribbles) if mask is None else mask
    for name, given in ("image", image), ("mask", masks):
        if not isinstance(given, list | tuple) or len(given) != len(scribbles) or not given:
            raise ValueError(
                f"scribbles is a list of {len(scribbles)}; expected one or more, and {name} a list as long"
            )
    return [(f"[{index}]", *each) for index, each in enumerate(zip(image, scribbles, masks, strict=True))]


def _check_like(image: Image, rank: int, first_rank: int, first_channels: int, first_name: str) -> None:
    if (rank, image.colours.shape[2]) != (first_rank, first_channels):
        raise ValueError(
            f"{image.name} has {rank} axes and {image.colours.shape[2]} channels, "
            f"and {first_name} has {first_rank} and {first_channels}; expected the same"
        )
