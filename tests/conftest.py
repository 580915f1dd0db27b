import numpy as np
import pytest
from scipy import ndimage
from skimage.data import brick, grass, gravel, stereo_motorcycle

import labelfield as lf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def texture(rng):
    """Makes smooth random uint8 images."""

    def make(height, width, blur=1):
        image = ndimage.gaussian_filter(rng.normal(size=(height, width)), blur)
        return np.clip(128 + 40 * image / image.std(), 0, 255).astype(np.uint8)

    return make


@pytest.fixture
def shifted(texture):
    """Makes a pair with one disparity everywhere."""

    def make(disparity, height=90, width=150):
        scene = texture(height, width + abs(disparity))
        pair = scene[:, :width].copy(), scene[:, abs(disparity) :].copy()
        return pair if disparity >= 0 else pair[::-1]

    return make


@pytest.fixture(scope="session")
def motorcycle():
    """The left and right images, and the truth: infinite where unknown."""
    return stereo_motorcycle()


@pytest.fixture(scope="session")
def mosaic():
    """Three textures, their labels, and an example of each from elsewhere in its photograph."""
    y, x = np.mgrid[:320, :384]
    truth = np.where(np.hypot(y - 170, x - 200) < 90, 3, 1 + (x + y / 3 > 240))
    textures = brick(), grass(), gravel()
    image = np.choose(truth - 1, [texture[:320, :384] for texture in textures])
    return image, truth, [texture[320:] for texture in textures]


@pytest.fixture(autouse=True)
def _restore_threads():
    count = lf.get_num_threads()
    yield
    lf.set_num_threads(count)
