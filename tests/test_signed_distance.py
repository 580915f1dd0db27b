import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf

GRIDS = [((90, 110), (1, 1)), ((60, 150), (1.5, 0.5)), ((40, 45, 50), (1, 1, 1)), ((25, 45, 50), (2, 1, 1))]


def places(shape, spacing):
    """From the grid's centre, on a last axis."""
    return (np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) / 2) * spacing


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_sphere_is_found_between_pixels(shape, spacing):
    exact = np.linalg.norm(places(shape, spacing) - 0.3, axis=-1) - 15.2
    phi = np.tanh(exact / 8) * (2 + np.sin(np.indices(shape)[-1] / 30))
    errors = np.abs(lf.signed_distance(phi, spacing) - exact)
    assert errors.mean() < 0.02
    assert errors.max() < 0.1


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("direction", [(1, 0, 0), (1, 1, 1), (0.3, -1, 0.55), (0.02, 1, 0)])
@pytest.mark.parametrize("offset", [0, 0.37])
def test_a_plane_is_exact(shape, spacing, direction, offset):
    normal, at = np.array(direction[: len(shape)]), places(shape, spacing)
    normal = normal / np.linalg.norm(normal)
    exact = at @ normal - offset
    # The level ends with the grid.
    is_over_it = (np.abs((at - exact[..., None] * normal) / spacing) < np.array(shape) / 2 - 3).all(axis=-1)
    errors = np.abs(lf.signed_distance(7 * exact, spacing) - exact)[is_over_it]
    assert errors.max() < (1e-9 if len(set(spacing)) == 1 else 0.05)


@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (50, 70), (1, 20, 30), (12, 15, 35)])
def test_zeros_that_phi_only_touches_are_seeds(rng, shape):
    phi = (rng.random(shape) > 0.02) * rng.uniform(1, 2, shape)
    phi[tuple(slice(side // 2, side // 2 + 5) for side in shape)] = 0
    np.testing.assert_allclose(lf.signed_distance(-phi), -ndimage.distance_transform_edt(phi))


@pytest.mark.parametrize("shape", [(60, 70), (20, 21, 22)])
@pytest.mark.parametrize("blur", [0, 3])
def test_a_mask_has_its_outline_between_its_pixels(rng, shape, blur):
    mask = ndimage.gaussian_filter(rng.normal(size=shape), blur) > 0
    distance = lf.signed_distance(0.5 - mask)
    across = ndimage.distance_transform_edt(mask) + ndimage.distance_transform_edt(~mask)
    np.testing.assert_array_equal(distance < 0, mask)
    assert np.abs(np.abs(distance) - (across - 0.5)).max() < 0.6


def test_a_limit_only_cuts_the_result_short(rng):
    phi = ndimage.gaussian_filter(rng.normal(size=(150, 200)), 15)
    whole = lf.signed_distance(phi, (1, 0.5))
    for limit in 0, 0.3, 6:
        wanted = np.where(np.abs(whole) <= limit, whole, np.copysign(np.inf, phi))
        np.testing.assert_array_equal(lf.signed_distance(phi, (1, 0.5), limit), wanted)
    # So a narrow band can be made a distance again.
    np.testing.assert_allclose(lf.signed_distance(wanted, (1, 0.5)), whole, atol=0.2)


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_scale_of_phi_does_not_matter(rng, scale):
    phi = ndimage.gaussian_filter(rng.normal(size=(40, 50)), 3)
    np.testing.assert_array_equal(lf.signed_distance(scale * phi), lf.signed_distance(phi))


def test_zero_everywhere_is_the_level():
    assert not lf.signed_distance(np.zeros((3, 4), np.uint8)).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phi": [[1, 2]]}, "no zero level"),
        ({"phi": [[1, -1, np.nan]]}, r"NaN at \[0, 2\]"),
        ({"phi": [1, -1]}, "phi has shape"),
        ({"phi": [[True, False]]}, "0.5 - phi"),
        ({"phi": np.ma.array([[1, -1]], mask=[[0, 1]])}, "masked"),
        ({"spacing": 0}, "spacing"),
        ({"max_distance": -1}, "max_distance"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lf.signed_distance(**{"phi": [[1, -1]], **arguments})
