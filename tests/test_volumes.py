"""Volumes in files, and in the command."""

import nibabel
import numpy as np
import pytest
import tifffile

import labelfield as lf
from labelfield.cli import main

SPACING = (2.5, 0.5, 0.75)
# Turned and moved, with those steps along the stored axes.
AFFINE = np.array([[0, -0.5, 0, 10], [0.75, 0, 0, -20], [0, 0, 2.5, 5], [0, 0, 0, 1]])
SUFFIXES = [".tif", ".ome.tif", ".nii", ".nii.gz", ".npy"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scan(rng):
    """A noisy ball, and marks inside and outside of it."""
    z, y, x = np.ogrid[:10, :40, :30]
    ball = np.sqrt((2.5 * (z - 5)) ** 2 + (0.5 * (y - 20)) ** 2 + (0.75 * (x - 15)) ** 2) < 7
    marks = np.zeros(ball.shape, np.uint8)
    marks[5, 17:23, 12:18], marks[5, :3] = 2, 1
    return rng.normal(1000 + 300 * ball, 40).astype(np.uint16), marks


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("shape", [(5, 6, 7), (3, 8, 4), (9, 8, 3), (1, 6, 7), (5, 6, 7, 3), (4, 6, 7, 5)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float32, np.float64])
def test_a_volume_comes_back(rng, suffix, shape, dtype):
    voxels = rng.integers(0, 200, shape).astype(dtype)
    lf.io.write_volume(f"a{suffix}", voxels, spacing=SPACING)
    found = lf.io.read_volume(f"a{suffix}")
    np.testing.assert_array_equal(found.voxels, voxels, strict=True)
    assert found.spacing == pytest.approx((1, 1, 1) if suffix == ".npy" else SPACING)


def test_an_imagej_stack_has_its_spacing_and_channels(rng):
    stored = rng.integers(0, 200, (4, 2, 6, 7), np.uint8)
    facts = {"axes": "ZCYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite("a.tif", stored, imagej=True, resolution=(4 / 3, 2), metadata=facts)
    voxels, spacing = lf.io.read_volume("a.tif")
    np.testing.assert_array_equal(voxels, np.moveaxis(stored, 1, -1))
    assert spacing == pytest.approx(SPACING)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_volume_that_is_cut_short_is_an_error(tmp_path, scan, suffix):
    lf.io.write_volume(path := tmp_path / f"a{suffix}", scan[0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"cannot read .*a\."):
        lf.io.read_volume(path)


def test_segment_keeps_the_affine_and_uses_the_spacing(scan):
    for name, voxels in zip(("scan.nii.gz", "marks.nii.gz"), scan, strict=True):
        nibabel.save(nibabel.Nifti1Image(voxels.T, AFFINE), name)
    assert main(["segment", "scan.nii.gz", "--scribbles", "marks.nii.gz", "-o", "out/"]) == 0
    found = nibabel.load("out/scan.nii.gz")
    np.testing.assert_allclose(found.affine, AFFINE)
    expected = lf.segment(scan[0], scribbles=scan[1], spacing=SPACING).labels
    np.testing.assert_array_equal(np.asarray(found.dataobj).T, expected)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_segment_takes_any_volume_with_a_mask(scan, suffix):
    used = np.indices(scan[0].shape)[1] < 35
    for name, voxels in zip(("scan", "marks", "used"), (*scan, used), strict=True):
        lf.io.write_volume(name + suffix, voxels)
    line = (
        f"segment scan{suffix} --scribbles marks{suffix} --mask used{suffix} --spacing 2.5,.5,.75 -o out.tif"
    )
    assert main(line.split()) == 0
    voxels, spacing = lf.io.read_volume("out.tif")
    np.testing.assert_array_equal(
        voxels, lf.segment(scan[0], scribbles=scan[1], spacing=SPACING, mask=used).labels
    )
    assert spacing == pytest.approx(SPACING)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_refine_takes_a_volume_and_its_image(scan, suffix):
    inside = np.clip((scan[0] - 1000.0) / 300, 0.1, 0.9).astype(np.float32)
    probabilities = np.stack([1 - inside, inside], axis=-1)
    lf.io.write_volume(f"classes{suffix}", probabilities, spacing=SPACING)
    lf.io.write_volume("scan.nii", scan[0], spacing=SPACING)
    assert main(["refine", f"classes{suffix}", "--image", "scan.nii", "-o", "out.nii.gz"]) == 0
    voxels, spacing = lf.io.read_volume("out.nii.gz")
    np.testing.assert_array_equal(voxels, lf.refine(probabilities, scan[0], spacing=SPACING).labels)
    assert spacing == pytest.approx(SPACING)


@pytest.mark.parametrize(
    ("name", "options"), [("a.nii", []), ("a.npy", ["--labels"]), ("a.tif", ["--labels"])]
)
def test_refine_takes_a_volume_of_labels(rng, name, options):
    truth = np.uint8(3 + 4 * (np.indices((8, 20, 24))[2] > 10))
    lf.io.write_volume(name, np.where(rng.random(truth.shape) < 0.02, 10 - truth, truth))
    assert main(["refine", name, "-o", "out.nii", *options]) == 0
    assert np.mean(lf.io.read_volume("out.nii").voxels == truth) > 0.998


def test_refine_takes_a_volume_of_one_class(scan):
    inside = np.clip((scan[0] - 1000.0) / 300, 0.1, 0.9).astype(np.float32)
    lf.io.write_volume("inside.nii", inside)
    assert main(["refine", "inside.nii", "-o", "out.nii"]) == 0
    np.testing.assert_array_equal(lf.io.read_volume("out.nii").voxels, lf.refine(inside[..., None]).labels)


@pytest.mark.parametrize("options", [[], ["--chunks", "64"]])
def test_refine_takes_a_page_for_each_class(rng, options):
    probabilities = rng.dirichlet(np.ones(5), (40, 50)).astype(np.float32)
    lf.io.write_frames("classes.tif", np.moveaxis(probabilities, -1, 0))
    assert main(["refine", "classes.tif", "-o", "out.tif", *options]) == 0
    np.testing.assert_array_equal(lf.io.read_labels("out.tif"), lf.refine(probabilities).labels)


@pytest.mark.parametrize("suffix", [".tif", ".nii"])
def test_a_volume_takes_a_count_but_no_flat_box(scan, capsys, suffix):
    lf.io.write_volume(f"scan{suffix}", scan[0], spacing=SPACING)
    assert main(["segment", f"scan{suffix}", "--classes", "2", "-o", "out.tif"]) == 0
    assert np.mean((lf.io.read_volume("out.tif").voxels == 2) == (scan[0] > 1150)) > 0.99
    assert main(["segment", f"scan{suffix}", "--box", "1,1,9,9", "-o", "out.tif"]) == 1
    assert "it is a volume" in capsys.readouterr().err


def test_marks_that_are_stored_mirrored_are_refused(scan, capsys):
    nibabel.save(nibabel.Nifti1Image(scan[0].T, AFFINE), "scan.nii")
    nibabel.save(nibabel.Nifti1Image(scan[1].T, AFFINE).slicer[::-1], "marks.nii")
    assert main(["segment", "scan.nii", "--scribbles", "marks.nii", "-o", "out.nii"]) == 1
    assert "save both with one affine" in capsys.readouterr().err


def test_a_folder_gets_a_format_that_holds_volumes(scan):
    np.save("scan.npy", scan[0])
    np.save("marks.npy", scan[1])
    assert main(["segment", "scan.npy", "--scribbles", "marks.npy", "-o", "out/"]) == 0
    assert lf.io.read_volume("out/scan.tif").voxels.shape == scan[0].shape


@pytest.mark.parametrize("dtype", [np.int64, np.float16])
def test_a_stack_takes_dtypes_that_its_format_lacks(scan, dtype):
    lf.io.write_volume("a.tif", scan[0].astype(dtype))
    np.testing.assert_array_equal(lf.io.read_volume("a.tif").voxels, scan[0].astype(dtype))
