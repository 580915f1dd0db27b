"""An image's features, gathered for segmentation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks, _images, _intensity
from .._input._checks import Floats, Mask
from .._input._images import Channels, Image, Range
from .._results import Stored
from ._pixels import grey_of, lab_of
from ._quantise import Quantised, assign, place_centres
from ._wavelets import wavelet_frames

Kind = Literal["texture", "colour", "intensity"]
Source = Literal["intensity", "lightness", "approximation"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_COLOURS = 64
_INTENSITIES = 32
_BYTES_PER_PIXEL = 32


@dataclass(frozen=True, eq=False, repr=False)
class Features(Stored, module="labelfield.features"):
    """Each pixel's features, sorted by how a region of them is modelled. Any kind may be left out.

    Parameters
    ----------
    quantised : tuple of Quantised, optional
        Each is modelled by its histogram.
    details : ndarray of float32, optional
        (H, W, bands), each modelled as a Gaussian of mean 0.
    vectors : ndarray of float32, optional
        (H, W, V), modelled as Gaussians with one covariance for all regions.
    mask : ndarray of bool, optional
        True for the pixels to use.
    """

    quantised: tuple[Quantised, ...] = ()
    details: Floats | None = None
    vectors: Floats | None = None
    mask: Mask | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.quantised, Sequence) or not all(
            isinstance(each, Quantised) for each in self.quantised
        ):
            raise TypeError(
                "quantised has other values; expected a tuple of what lf.features.quantise returns"
            )
        shapes = {each.codes.shape for each in self.quantised}
        for name in "details", "vectors":
            if (values := getattr(self, name)) is not None:
                vars(self)[name] = _checks.last_axis(name, values, "features")
                shapes.add(np.shape(values)[:-1])
        if len(shapes) != 1:
            raise ValueError(
                f"quantised, details and vectors have shapes {sorted(shapes)}; "
                "expected one feature or more, all alike"
            )
        vars(self)["mask"] = _checks.mask("mask", self.mask, self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """The image's spatial shape."""
        planes = self.vectors if self.details is None else self.details
        return self.quantised[0].codes.shape if planes is None else planes.shape[:-1]

    def with_bands(self, bands: Sequence[int]) -> "Features":
        """Keep only some of the `details`.

        Parameters
        ----------
        bands : sequence of int
            Indices along their last axis.

        Returns
        -------
        Features
            A copy with those bands.
        """
        if self.details is None:
            return self
        if np.ndim(bands) != 1:
            raise TypeError(f"bands is {bands!r}; expected a list of indices")
        kept = [_checks.integer("bands", band, 0, self.details.shape[-1] - 1) for band in bands]
        return replace(self, details=np.take(self.details, kept, axis=-1) if kept else None)

    def __repr__(self) -> str:
        return f"Features(shape={self.shape})"


def extract(
    image: ArrayLike,
    *,
    use: Collection[Kind] = KINDS,
    levels: int = 3,
    source: Source = "intensity",
    smoothing: float = 0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> Features:
    """Measure the colour, intensity and texture that Sifakis's method segments by.

    Parameters
    ----------
    image : array_like
        Grey, colour or bands.
    use : collection of str, optional
        Any of ``"texture"``, the details of `wavelet_frames`; ``"colour"``, the a* and b* of `lab` (or the
        bands) quantised to 64, which a grey image lacks; and ``"intensity"``, quantised to 32.
    levels : int, optional
        Of the wavelet frames.
    source : {"intensity", "lightness", "approximation"}, optional
        What counts as intensity, from 0 to 255: `intensity`, L* as ``"lightness"``, or the wavelet
        ``"approximation"``. Texture comes from L* in the second case.
    smoothing : float, optional
        That of the intensity's histograms, in grey levels.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    Features
        Texture as its `details`, and the others as `quantised`.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> features = extract(np.arange(192).reshape(8, 8, 3), use=["colour", "texture"], levels=2)
    >>> len(features.quantised), features.details.shape
    (1, (8, 8, 6))
    """
    _checks.room("image", np.shape(image)[:2], _BYTES_PER_PIXEL)
    checked = _images.check("image", image, "mask", mask, channels)
    return extract_alike([checked], use, levels, source, smoothing, value_range)[0]


def extract_alike(
    images: Sequence[Image],
    use: Collection[Kind],
    levels: int,
    source: Source,
    smoothing: float,
    value_range: Range | None,
) -> list[Features]:
    """The features of several images, with one scale and one set of centres."""
    bands, masks = images[0].bands, [image.mask for image in images]
    if isinstance(use, str) or not isinstance(use, Collection) or not use or not set(use) <= set(KINDS):
        raise ValueError(f"use is {use!r}; expected a list of one or more of {', '.join(map(repr, KINDS))}")
    _checks.choice("source", source, get_args(Source))
    colours = _intensity.filled_colours(images, _intensity.scale_of(images, value_range))
    is_grey = colours[0].shape[2] == 1
    if is_grey and set(use) == {"colour"}:
        raise ValueError(
            "use has only 'colour', but the image is grey; expected 'intensity' or 'texture' too"
        )

    labs = [lab_of(each, bands) for each in colours]
    greys = [grey_of(each, bands, 255) for each in colours]
    if source == "lightness" and not bands:
        greys = [lab[..., 0] * np.float32(2.55) for lab in labs]
    frames = [wavelet_frames(grey, levels) for grey in greys if "texture" in use or source == "approximation"]
    if source == "approximation":
        greys = [each.approximation for each in frames]

    def quantised(planes: list[Floats], count: int, smoothing: float) -> list[Quantised]:
        centres = place_centres(list(zip(planes, masks, strict=True)), count)
        return [assign(values, centres, smoothing) for values in planes]

    kinds = []
    if "colour" in use and not is_grey:
        kinds.append(quantised([lab if bands else lab[..., 1:].copy() for lab in labs], _COLOURS, 0))
    if "intensity" in use:
        smoothing = _checks.number("smoothing", smoothing, 0, _checks.LARGEST)
        kinds.append(quantised([grey[..., None] for grey in greys], _INTENSITIES, smoothing))
    return [
        Features(
            tuple(kind[index] for kind in kinds),
            frames[index].details if "texture" in use else None,
            mask=mask,
        )
        for index, mask in enumerate(masks)
    ]
