"""The one energy that chooses among the starts without marks, and among counts."""

import functools
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Floats, Labels
from ._cells import TEXTURE_CELL, principal_axes
from ._result import Found
from ._sample import Sample

# What a pixel's length of border costs. A chessboard has two classes from squares of about 14 pixels.
_BORDER = 28
# A fine map costs this share of its classes' entropy, as neighbours mostly agree, and this for each change.
_NAMING = 0.75
_CHANGE = 1.5
# Added to each deviation of colour: in units of Lab, and as a share of the whole picture's. Less is no gain.
_LEAST_DEVIATION = 0.15
_LEAST_SHARE = 0.015
_TEXTURES = 3
# Texture is clipped at this share from either end, since the rare extremes are the edges of objects.
_RAREST = 0.02
# Neighbours share their texture, so it says less of each than their colour does.
_TEXTURE_WEIGHT = 0.75


@dataclass(frozen=True)
class Energy:
    """The nats that describe a pixel: its class, and then its colour and texture by their Gaussians."""

    sample: Sample
    texture: Floats
    has_count: bool
    unit: float = 1
    """The pixels that count as one in a border's length, so that enlarging a picture changes no choice."""

    @classmethod
    def of(cls, sample: Sample, found: Found | None, has_count: bool) -> "Energy":
        """With the texture that `found` went by, if any."""
        if found is None:
            return cls(sample, np.empty((len(sample.colours), 0), np.float32), has_count)
        texture = sample.read(*found.texture)
        texture = _arrays.project(texture, *principal_axes(texture, _TEXTURES))
        rank = int(_RAREST * len(texture))
        low, high = np.partition(texture, [rank, -1 - rank], axis=0)[[rank, -1 - rank]]
        return cls(
            sample, texture.clip(low, high), has_count, max(max(found.texture[1].cell) / TEXTURE_CELL, 1)
        )

    def of_cells(self, found: Found) -> float:
        labels, used = found.labels, found.level.mask
        changes = [np.diff(labels, axis=axis) for axis in (1, 2)]
        if used is not None:
            # A mask's outline is no border, and its gaps have no pixels to share the cost.
            changes = [changes[0][used[:, 1:] & used[:, :-1]], changes[1][used[..., 1:] & used[..., :-1]]]
        cells = labels.size if used is None else np.count_nonzero(used)
        border = sum(map(np.count_nonzero, changes)) / cells / max(found.level.cell)
        on_sample = self.sample.read(labels, found.level)
        return self(self.sample.colours, on_sample, border) - self.speck_credit(on_sample, border)

    def __call__(self, colours: Floats, labels: Labels, border: float) -> float:
        """Given the sample's colours and classes, and the length of border for each pixel."""
        features, channels = (
            _arrays.joined(colours, self.texture) if self.texture.size else colours,
            colours.shape[1],
        )
        pure, count = labels * self.sample.is_pure, max(int(labels.max()), 1)
        sizes, means = _core.means(features, pure, count)
        squares = np.square(features - np.take(means.astype(np.float32), labels - 1, axis=0))
        deviations = np.sqrt(_core.means(squares, pure, count)[1]) + _LEAST_DEVIATION
        deviations[:, :channels] += _LEAST_SHARE * self.sample.deviation
        shares = sizes / max(sizes.sum(), 1)
        nats, entropy = shares @ np.log(deviations), -shares @ np.log(shares + 1e-9)
        # Mutual information is at most the entropy. Past that, a halo around edges would beat the objects.
        texture = max(nats[channels:].sum(), self.unlabelled - entropy)
        # No map costs more than to name each pixel's class, and each change.
        naming = np.inf if self.may_be_texture else _NAMING * entropy + _CHANGE * border
        cost = min(_BORDER * self.unit * border, naming)
        return float(nats[:channels].sum() + _TEXTURE_WEIGHT * texture + cost)

    def speck_credit(self, labels: Labels, border: float) -> float:
        """What is waived of the border's cost, since specks on one ground are objects and no texture.

        Classes that mingle in even shares get none.
        """
        if not self.may_be_texture:
            return 0
        sizes = np.bincount(labels[self.sample.is_pure], minlength=2)[1:]
        evenness = min(len(sizes) * (1 - sizes.max() / max(sizes.sum(), 1)), 1)
        return float(_BORDER * self.unit * border * (1 - evenness))

    @property
    def may_be_texture(self) -> bool:
        """Whether a fine map of classes may be one texture, which it is not if they were asked for."""
        return self.texture.size > 0 and not self.has_count

    @functools.cached_property
    def unlabelled(self) -> float:
        """The nats of texture if all is one class."""
        return float(np.log(self.texture[self.sample.is_pure].std(axis=0) + _LEAST_DEVIATION).sum())
