import sys
from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import labelfield as lf


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def model(rng):
    return lf.Model(rng.random((3, 12, 16, 3)), lf.Potts(0.3), mask=rng.random((3, 12, 16)) > 0.1)


@pytest.fixture
def results(shifted, model, rng):
    left, right = shifted(3)
    return [
        lf.match_stereo(left, right),
        lf.optical_flow(left, right),
        lf.detect_motion(left, right, left),
        lf.refine(rng.dirichlet([1, 1], (8, 9))),
        lf.minimize(model),
        lf.sample(model, 2),
        lf.minimize(lf.Model(rng.random((5, 6, 40)), lf.Linear(0.01))),
        lf.marginals(model, 2),
    ]


def test_the_flow_wheel_is_middleburys():
    flow = [[[1, 0], [0, 1], [-1, 0], [0, -1], [0.5, 0], [2, 0], [np.nan, 0]]]
    expected = [
        (255, 0, 0),
        (255, 229, 0),
        (0, 209, 255),
        (88, 0, 255),
        (255, 127, 127),
        (191, 0, 0),
        (0, 0, 0),
    ]
    np.testing.assert_allclose(lf.plot.flow_colours(flow, limit=1)[0], expected, atol=1)


def test_arrows_point_the_way_that_pixels_go(ax):
    lf.plot.flow(np.broadcast_to([2, 5], (40, 60, 2)), ax=ax)
    (arrows,) = ax.collections
    assert (set(arrows.U), set(arrows.V), arrows.angles, ax.yaxis_inverted()) == ({2}, {5}, "xy", True)


def test_near_is_red_and_unknown_is_black(ax):
    far, near, unknown = lf.plot.disparity_colours([[2, 8, np.inf]], limits=(0, 10))[0]
    assert (far.argmax(), near.argmax(), unknown.max()) == (2, 0, 0)
    bar = lf.plot.disparity([[2, 8, np.nan]], ax=ax).images[0].colorbar
    assert (bar.vmin, bar.vmax) == (2, 8)


def test_overlays_tint_only_what_is_marked(texture):
    image, mask = texture(20, 30), np.arange(600).reshape(20, 30) > 300
    colours = lf.plot.mask_colours(mask, image)
    np.testing.assert_array_equal(np.ptp(colours, axis=2) > 0, mask)
    np.testing.assert_allclose(lf.plot.mask_colours(mask, image / 255), colours, atol=1)
    assert not lf.plot.segment_colours(mask, image, valid=mask)[~mask].any()
    assert len(np.unique(lf.plot.segment_colours([np.arange(-1, 20)])[0], axis=0)) == 21


def test_each_stage_of_a_segmentation_gets_a_panel(mosaic):
    result = lf.segment(mosaic[0], classes=3)
    axes = lf.plot.stages(result, mosaic[0], figure=Figure()).axes
    assert [ax.get_title() for ax in axes] == ["Clusters", "Merged", "Seeds", "Marched", "Labels"]
    np.testing.assert_array_equal(
        axes[-1].images[0].get_array(), lf.plot.segment_colours(result.labels, mosaic[0])
    )


def test_energy_and_bound(model, ax):
    solution = lf.minimize(model, method="trws", iterations=4)
    lines = lf.plot.energy(solution, ax=ax).lines
    assert [tuple(line.get_ydata()) for line in lines] == [solution.history, solution.bound_history]


@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("shape", [(1, 1), (1, 90)])
def test_blank_results_draw(ax, value, shape):
    for draw, channels in (lf.plot.disparity, ()), (lf.plot.flow, (2,)), (lf.plot.segments, ()):
        assert draw(np.full((*shape, *channels), value), ax=ax).images[-1].get_size() == shape
    ax.figure.savefig(BytesIO())


def test_results_draw_themselves(results):
    for result in results:
        assert min(Image.open(BytesIO(result._repr_png_())).size) > 200


def test_without_matplotlib_results_are_text(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert {result._repr_png_() for result in results} == {None}
    with pytest.raises(ImportError, match=r"pip install 'labelfield\[plot\]'"):
        lf.plot.result(results[0])


def test_bad_input():
    with pytest.raises(TypeError, match="result is a ndarray"):
        lf.plot.result(np.zeros((2, 2)))
    with pytest.raises(ValueError, match=r"expected \(H, W, 2\)"):
        lf.plot.flow_colours(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="image has shape"):
        lf.plot.mask_colours(np.zeros((2, 2)), np.zeros((3, 3)))
