import json
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

import labelfield as lf
from labelfield.cli import main
from labelfield.io import _large

PLACE = (33550, "d", 3, (30.0, 30.0, 0.0))
GEO = [PLACE, (42113, "s", 0, "0")]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, texture):
    monkeypatch.chdir(tmp_path)
    scene = texture(200, 305).astype(np.uint16) + 1
    left, right = scene[:, :300].copy(), scene[:, 5:]
    left[:20, :30] = 0
    tifffile.imwrite("left.tif", left, tile=(64, 64), compression="zlib", extratags=GEO)
    np.save("right.npy", right)
    zarr.save_array("right.zarr", right)
    used = np.arange(300) < np.full((200, 1), 280)
    for name in "used.png", "used.tif":
        lf.io.write_image(name, used)


@pytest.fixture
def record(capsys):
    def run(line):
        assert main([*shlex.split(line), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def compare(record, line, read, nodata):
    """Runs a job in memory and in chunks, and returns the latter's result."""
    whole, chunked = record(f"{line} -o whole.tif"), record(f"{line} -o out.tif --chunks 128")
    assert "chunks" not in whole
    assert chunked["chunks"] > 1
    assert chunked["valid"] == pytest.approx(whole["valid"], abs=0.01)
    expected, found = read("whole.tif"), read("out.tif")
    assert np.array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    assert np.isclose(np.asarray(found), np.asarray(expected), atol=0.5, equal_nan=True).mean() > 0.99
    with tifffile.TiffFile("out.tif") as tiff:
        page = tiff.pages.first
        assert (page.is_tiled, page.dtype) == (True, tifffile.imread("whole.tif").dtype)
        assert (page.tags.valueof(33550), page.tags.valueof(42113)) == (PLACE[3], nodata)
    return found


def test_stereo_s_depth_and_confidence(record):
    line = "stereo left.tif right.npy --range 0 15 --focal-length 100 --baseline 0.5"
    record(f"{line} -o whole.npy --confidence sure.npy")
    record(f"{line} -o out.npy --confidence sure.tif --chunks 128")
    assert np.isclose(np.load("out.npy"), np.load("whole.npy"), atol=0.01, equal_nan=True).mean() > 0.99
    assert np.abs(tifffile.imread("sure.tif") - np.load("sure.npy")).mean() < 0.002


def test_stereo(record):
    line = "stereo left.tif right.npy --range 0 15 --left-mask used.tif --valid-only"
    disparity = compare(record, line, lf.io.read_disparity, "nan")
    assert np.isnan(disparity[:20, :30]).all()
    assert np.isnan(disparity[:, 280:]).all()
    assert np.nanmedian(disparity) == pytest.approx(5, abs=0.1)


def test_flow(record):
    flow = compare(record, "flow left.tif right.npy --mask used.png --valid-only", lf.io.read_flow, "nan")
    assert np.nanmedian(flow, axis=(0, 1)) == pytest.approx([-5, 0], abs=0.1)


def test_segment(record):
    scene = tifffile.imread("left.tif")
    scene[:, 150:] += 1000
    tifffile.imwrite("scene.tif", scene, extratags=GEO)
    np.save("dark.npy", scene[50:, :100])
    np.save("light.npy", scene[50:, 200:])
    labels = compare(
        record, "segment scene.tif --example dark.npy --example light.npy", lf.io.read_labels, "0"
    )
    assert (labels[100, 20], labels[100, 290], labels.mask.sum()) == (1, 2, 600)


def test_examples_are_not_reported_as_classes_found(record):
    assert "classes" not in record("segment right.zarr --example right.npy --example left.tif -o out.tif")


def test_refine(record, rng):
    water = np.clip((np.arange(300) > 150) * 0.4 + rng.normal(0.3, 0.15, (200, 300)), 0, 1)
    planes = np.float32([1 - water, water])
    tifffile.imwrite("p.tif", planes, planarconfig="separate", photometric="minisblack", extratags=[PLACE])
    labels = compare(record, "refine p.tif --image left.tif --class-values 7,300", lf.io.read_labels, "255")
    assert (labels[100, 20], labels[100, 290], labels.mask.sum()) == (7, 300, 600)


def test_refine_takes_one_class_but_no_hard_labels(record, rng, capsys):
    water = np.uint8(np.clip((np.arange(300) > 150) * 100 + rng.normal(75, 35, (200, 300)), 0, 255))
    np.save("p.npy", water)
    assert record("refine p.npy --probabilities --chunks 128 -o out.npy")["chunks"] == 6
    assert np.mean(np.load("out.npy") == lf.refine(water).labels) > 0.999
    assert main(shlex.split("refine p.npy --chunks 128 -o out.npy")) == 1
    assert "pass --probabilities" in capsys.readouterr().err


def test_a_volume(record, capsys):
    water = np.full((40, 40, 40), 0.9, np.float32)
    water[20, 20, 20] = 0.3
    np.save("p.npy", np.stack([1 - water, water], axis=-1))
    tifffile.imwrite("image.tif", water.round(-1), photometric="minisblack")
    assert record("refine p.npy --image image.tif --chunks 128 -o out.npy")["chunks"] == 8
    assert np.array_equal(np.load("out.npy"), np.ones(water.shape))
    assert main(shlex.split("refine p.npy --chunks 128 -o out.tif")) == 1
    assert "a volume needs a .npy" in capsys.readouterr().err


def test_zarr_needs_no_option(record):
    assert record("stereo left.tif right.zarr -o out.npy")["chunks"] == 1
    assert np.nanmedian(np.load("out.npy")) == pytest.approx(5, abs=0.1)


def test_the_header_decides(capsys):
    # The tiles are never read.
    tiles = iter([b"?"] * 256)
    tifffile.imwrite(
        "a.tif", tiles, shape=(2**19, 2**19), dtype="u1", tile=(2**15, 2**15), compression="zlib"
    )
    assert main(shlex.split("stereo a.tif a.tif -o out.pfm")) == 1
    assert "in chunks" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "byteorder": ">"},
        {"photometric": "rgb", "compression": "lzw", "rowsperstrip": 7, "extratags": GEO},
        {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)},
        {"photometric": "rgb", "extratags": [(274, "H", 1, 6)]},
        {"photometric": "palette", "colormap": np.arange(3 * 2**16).reshape(3, -1) // 3},
        {"photometric": "minisblack"},
    ],
)
def test_a_tiff_reads_the_same_in_chunks(rng, options):
    pixels = rng.integers(0, 3, (70, 90, 3), np.uint16) * 999
    pixels = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    tifffile.imwrite("a.tif", pixels[..., 0] if "colormap" in options else pixels, **options)
    with ExitStack() as files:
        found = _large.read(Path("a.tif"), 32, 2, files).compute()
    assert found.tolist() == lf.io.read_image("a.tif").tolist()


def test_a_mask_page_hides_whole_chunks(record):
    used = np.arange(300) < np.full((200, 1), 100)
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(np.load("right.npy"), metadata=None)
        tiff.write(used, subfiletype=4, photometric="mask", metadata=None)
    record("stereo a.tif right.npy --chunks 32 --range 0 3 -o out.npy")
    assert np.array_equal(np.isfinite(np.load("out.npy")), used)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stereo left.tif right.zarr -o out.pfm", ".tif or .npy"),
        ("stereo left.tif right.zarr -o old.tif --preview a.png", "--preview"),
        ("stereo left.tif gone.zarr -o old.tif", "gone.zarr"),
        ("stereo left.tif right.zarr -o right.zarr/a.tif", "an input"),
        ("stereo left.tif damaged.tif --range 0 9 --chunks 128 -o old.tif", "cannot read damaged.tif"),
        ("flow left.tif --chunks 128 -o old.tif", "each frame"),
        ("segment right.zarr -o old.tif", "--example"),
        ("segment left.tif --unmarked -o old.tif", "--scribbles"),
        ("refine logits.npy --chunks 128 -o old.tif", "cannot use logits.npy: probabilities has -1"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(capsys, line, message):
    Path("old.tif").write_text("old")
    Path("damaged.tif").write_bytes(Path("left.tif").read_bytes()[:-200] + bytes(200))
    np.save("logits.npy", np.full((40, 40, 2), -1.0))
    before = contents()
    assert main(shlex.split(line)) in (1, 2)
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert contents() == before


def test_a_missing_extra_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "dask", None)
    assert main(shlex.split("stereo left.tif right.npy --chunks 128 -o out.tif")) == 1
    assert "pip install 'labelfield[dask]'" in capsys.readouterr().err


def test_a_progress_bar_shows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(shlex.split("stereo left.tif right.zarr --range 0 9 -o out.tif")) == 0
    assert "100%" in capsys.readouterr().err
