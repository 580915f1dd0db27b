"""What the jobs see in an image. The same picture gives the same features in any dtype and scale."""

from ._extract import Features, extract
from ._multiscale import multiscale
from ._pixels import census, intensity, lab
from ._quantise import Quantised, quantise
from ._regions import Descriptions, bhattacharyya, describe, likelihood_distance
from ._wavelets import WaveletFrames, wavelet_frames

__all__ = [
    "Descriptions",
    "Features",
    "Quantised",
    "WaveletFrames",
    "bhattacharyya",
    "census",
    "describe",
    "extract",
    "intensity",
    "lab",
    "likelihood_distance",
    "multiscale",
    "quantise",
    "wavelet_frames",
]
