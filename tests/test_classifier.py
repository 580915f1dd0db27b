import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf
from labelfield.cli import main
from labelfield.metrics import iou

STORED = Path(__file__).with_name("classifiers")


def cells(rng, shape, density=0.002, radius=4, noise=40):
    """A noisy field of small round cells, where they are, and strokes in its first corner."""
    truth = ndimage.distance_transform_edt(rng.random(shape) > density) < radius
    image = 300 + 300 * ndimage.gaussian_filter(1.0 * truth, 0.8) + rng.normal(0, noise, shape)
    marks, corner = np.zeros(shape, np.uint8), (slice(64),) * len(shape)
    marks[corner] = (7 * ndimage.binary_erosion(truth) + 3 * ~ndimage.binary_dilation(truth))[corner]
    return image.astype(np.uint16), truth, marks


def run(command):
    assert main(command.split()) == 0


@pytest.fixture
def trained(rng):
    image, _, marks = cells(rng, (128, 128))
    return lf.PixelClassifier().fit(image, marks)


@pytest.mark.parametrize(("shape", "density"), [((200, 300), 0.002), ((40, 70, 60), 3e-4)])
def test_it_finds_the_cells_of_another_image(rng, shape, density):
    (image, _, marks), (other, truth, _) = (cells(rng, shape, density) for _ in range(2))
    result = lf.PixelClassifier().fit(image, marks).predict(other)
    assert result.classes == (3, 7)
    assert result.valid.all()
    assert iou(result.labels == 7, truth) > 0.87
    assert iou(result.probabilities[..., 1] > 0.5, truth) > 0.85
    np.testing.assert_allclose(result.probabilities.sum(axis=-1), 1, atol=1e-5)


def test_neither_the_histogram_nor_the_field_of_view_shifts_the_classes(rng, trained):
    image = cells(rng, (256, 256))[0]
    wider = np.pad(image, ((0, 700), (0, 900)), constant_values=5000)
    np.testing.assert_array_equal(
        trained.predict(wider).probabilities[:160, :160], trained.predict(image).probabilities[:160, :160]
    )
    assert (trained.predict(cells(rng, (99, 99), radius=0)[0]).labels == 3).all()


def test_lines_differ_from_spots_of_their_brightness(rng):
    y, x = np.indices((200, 240))
    truth = (
        1 + ((x + y // 3) % 40 < 2) * (x < 120) + 2 * (np.hypot(y % 20 - 10, x % 20 - 10) < 4) * (x >= 120)
    )
    image = 80.0 * (truth > 1) + rng.normal(0, 10, truth.shape)
    labels = lf.PixelClassifier().fit(image[:60], truth[:60]).predict(image).labels
    assert min(iou(labels == label, truth == label) for label in (1, 2, 3)) > 0.95


def test_textures_are_told_apart(mosaic):
    image, truth, examples = mosaic
    marks = [np.full(example.shape, label) for label, example in enumerate(examples, 1)]
    assert np.mean(lf.PixelClassifier().fit(examples, marks).predict(image).labels == truth) > 0.85


def test_a_thin_class_is_not_fattened_by_strokes_far_from_it(rng):
    y, x = np.indices((150, 150))
    line = abs(x - 60 - 20 * np.sin(y / 20)) < 1.5
    marks = 2 * line * (y < 40)
    marks[:, 130] = 1
    image = rng.normal(100 + 200 * line, 15)
    assert iou(lf.PixelClassifier().fit(image, marks).predict(image).labels == 2, line) > 0.98


def test_one_band_in_hundreds_and_a_rare_class(rng):
    truth = np.ones((80, 90), int)
    truth[10:30, 10:30] = truth[50:60, 40:80] = 2
    truth[70:74, 5:9] = truth[5:9, 70:74] = 3
    image = rng.normal(0, 1, (*truth.shape, 200)) + rng.normal(0, 3, (*truth.shape, 1))
    image[..., 17] += 8 * (truth == 2)
    image[..., 150] += 8 * (truth == 3)
    labels = lf.PixelClassifier().fit(image[:40], truth[:40]).predict(image).labels
    assert min(iou(labels == label, truth == label) for label in (1, 2, 3)) > 0.9


def test_spacing_keeps_distant_planes_apart(rng):
    truth = np.stack([cells(rng, (64, 64))[1] for _ in range(12)])
    volume = rng.normal(100.0 * truth, 70)
    near, far = (
        lf.PixelClassifier(spacing=(step, 1, 1)).fit(volume[:2], 1 + truth[:2]).predict(volume).labels == 2
        for step in (1, 20)
    )
    assert iou(far, truth) > max(iou(near, truth), 0.7)


def test_masked_pixels_teach_nothing_and_are_0(rng):
    image, truth, marks = cells(rng, (128, 128))
    mask = np.indices(image.shape)[1] > 10
    first = lf.PixelClassifier().fit(np.where(mask, image, np.nan), marks).predict(image.astype(float), mask)
    spoilt = np.where(mask, image, -9999.0)
    second = lf.PixelClassifier().fit(spoilt, np.where(mask, marks, 9), mask).predict(spoilt, mask)
    np.testing.assert_equal(vars(first), vars(second))
    np.testing.assert_array_equal(first.labels > 0, mask)
    np.testing.assert_array_equal(np.isnan(first.probabilities).all(axis=-1), ~mask)
    assert iou(first.labels == 7, truth & mask) > 0.85


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((500, 450), 1), ((500, 450), (1, 3)), ((110, 100, 60), 1), ((30, 150, 70), (4, 1, 1))],
)
def test_windows_and_chunks_give_the_same_bits(rng, monkeypatch, shape, spacing):
    image, _, marks = cells(rng, shape, 5e-4, noise=150)
    classifier = lf.PixelClassifier(spacing=spacing).fit(image, marks)
    whole = classifier.predict(image)
    np.testing.assert_equal(
        vars(lf.dask.classify(classifier, da.from_array(image, 50)).compute()), vars(whole)
    )
    monkeypatch.setattr("labelfield._arrays._WINDOW_BYTES", 2**20)
    np.testing.assert_equal(vars(classifier.predict(image)), vars(whole))


def test_a_loaded_classifier_learns_again_on_its_value_range(rng, tmp_path):
    image, marks = rng.normal(100, 60, (50, 60)), rng.integers(3, size=(50, 60))
    classifier = lf.PixelClassifier(value_range=(80, 120)).fit(image, marks)
    classifier.save(tmp_path / "model.npz")
    again = lf.PixelClassifier.load(tmp_path / "model.npz").fit(image, marks)
    np.testing.assert_equal(vars(again.predict(image)), vars(classifier.predict(image)))


def test_it_comes_back_from_a_file_and_a_pickle(rng, tmp_path):
    image = rng.normal(size=(50, 60, 5))
    classifier = lf.PixelClassifier(spacing=(2, 1)).fit(image, 1 + image.argmax(axis=2))
    classifier.save(tmp_path / "model.npz")
    assert all(array.dtype != object for array in np.load(tmp_path / "model.npz").values())
    assert b"labelfield." not in pickle.dumps(classifier)
    for copy in lf.PixelClassifier.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(classifier)):
        np.testing.assert_equal(vars(copy.predict(image)), vars(classifier.predict(image)))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.model.npz")), ids=lambda path: path.name)
def test_what_a_release_saved_classifies_as_it_did(path):
    """Each format's file lies beside an input, and what the release that wrote it made of that."""
    with np.load(path.with_name(path.name.replace("model", "scene"))) as scene:
        result = lf.PixelClassifier.load(path).predict(scene["image"])
        np.testing.assert_array_equal(result.labels, scene["labels"])
        np.testing.assert_allclose(result.probabilities, scene["probabilities"], atol=1e-3)


def test_a_damaged_file_is_refused_or_whole(rng, trained, tmp_path):
    path, image = tmp_path / "model.npz", cells(rng, (20, 20))[0]
    trained.save(path)
    whole, expected, refused = path.read_bytes(), trained.predict(image).probabilities, 0
    for at in rng.integers(len(whole), size=100):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(
                    lf.PixelClassifier.load(path).predict(image).probabilities, expected
                )
            except ValueError as error:
                refused += "model.npz" in str(error)
    assert refused > 150


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labelfield_pixel_classifier": 2}, "format 2.* upgrade labelfield"),
        ({"labelfield_pixel_classifier": None}, "not a pixel classifier"),
        ({"leaves": None}, "damaged"),
        ({"classes": np.array([1, print], object)}, "allow_pickle"),
        ({"classes": np.int32([7, 3])}, "damaged"),
        ({"features": np.full((256, 4), 999, np.uint16)}, "ask for more"),
        ({"thresholds": np.zeros((5, 4), np.uint8)}, "thresholds has shape"),
        ({"knots": np.zeros((1, 2))}, "damaged"),
        ({"mixing": np.float32([[np.nan, 0]])}, "damaged"),
        ({"spacing": np.zeros(2)}, "spacing"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(trained, tmp_path, changes, message):
    trained.save(path := tmp_path / "model.npz")
    np.savez(
        path, **{name: each for name, each in (dict(np.load(path)) | changes).items() if each is not None}
    )
    with pytest.raises(ValueError, match=f"cannot read .*model.npz: .*{message}"):
        lf.PixelClassifier.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: lf.PixelClassifier().predict(np.eye(9)), "call fit"),
        (lambda fitted: fitted.fit(np.eye(9), np.zeros((9, 9))), "no mark"),
        (lambda fitted: fitted.fit(np.eye(20), 1 + np.arange(400).reshape(20, 20)), "the limit is 256"),
        (lambda fitted: fitted.fit(np.eye(9), [np.eye(9)]), "a list as long"),
        (lambda fitted: fitted.fit([np.eye(9), np.ones((9, 9, 3))], [np.eye(9)] * 2), r"image\[1\] has"),
        (lambda fitted: fitted.fit([np.eye(9)], [np.eye(9)], [np.eye(8) > 0]), r"mask\[0\] has"),
        (lambda fitted: fitted.predict(np.ones((9, 9, 3), np.uint16)), r"expected \(H, W\)"),
        (lambda fitted: fitted.predict(np.eye(9)), "store them in the same way"),
        (lambda fitted: lf.dask.classify(fitted, np.eye(9)), "store them in the same way"),
        (lambda fitted: fitted.save("model.pkl"), r"ends in \.npz"),
    ],
)
def test_mistakes_are_named(trained, call, message):
    with pytest.raises(ValueError, match=message):
        call(trained)
    assert trained.classes == (3, 7)


@pytest.mark.parametrize("units", [(1, 1e-3), (1e-3, 1)])
def test_floats_in_other_units_get_a_warning(rng, units):
    image, _, marks = cells(rng, (128, 128))
    classifier = lf.PixelClassifier().fit(units[0] * image.astype(float), marks)
    with pytest.warns(UserWarning, match="expected one scale"):
        classifier.predict(units[1] * image.astype(float))


def test_the_command_names_the_file_that_does_not_fit(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    volume, _, marks = cells(rng, (10, 30, 40), 1e-3)
    for name, spacing in ("a", (1, 1, 1)), ("b", (5, 1, 1)):
        lf.io.write_volume(f"{name}.tif", volume, spacing=spacing)
        lf.io.write_volume(f"{name}.marks.tif", marks)
    run(command := "train a.tif b.tif --scribbles {name}.marks.tif -o cells.npz")
    assert "b.tif's spacing is (5.0, 1.0, 1.0)" in capsys.readouterr().err
    lf.io.write_volume("b.tif", volume[:8])
    assert main(command.split()) == 1
    assert "cannot train: b.marks.tif has shape (10, 30, 40) and b.tif (8, 30, 40)" in capsys.readouterr().err


def test_the_command_trains_on_colours_that_some_files_lack(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wells").mkdir()
    for name, label, ink in ("a", 3, (0, 0, 255)), ("b", 7, (255, 0, 0)):
        image, truth, marks = cells(rng, (300, 280))
        lf.io.write_image(f"wells/{name}.tif", image)
        lf.io.write_image(f"{name}.png", np.uint8(np.where((marks == label)[..., None], ink, 255)))
    run("train wells --scribbles {name}.png -o cells.npz")
    run("segment wells --model cells.npz -o labels/")
    run("segment wells/b.tif --model cells.npz --chunks 64 -o chunked.tif")
    assert iou(lf.io.read_labels("labels/b.png") == 1, truth) > 0.85
    np.testing.assert_array_equal(lf.io.read_labels("chunked.tif"), lf.io.read_labels("labels/b.png"))


def test_the_command_takes_volumes(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    volume, truth, marks = cells(rng, (30, 50, 40), 3e-4)
    mask = np.indices(truth.shape)[0] > 3
    for name, values in ("scan", volume), ("marks", marks), ("mask", mask):
        lf.io.write_volume(f"{name}.tif", values)
    run("train scan.tif --scribbles marks.tif -o cells.npz")
    run("segment scan.tif --model cells.npz --mask mask.tif -o whole.tif")
    run("segment scan.tif --model cells.npz --mask mask.tif --chunks 200 -o parts.npy")
    for labels in lf.io.read_volume("whole.tif").voxels, np.load("parts.npy"):
        np.testing.assert_array_equal(labels > 0, mask)
        assert iou(labels == 7, truth & mask) > 0.85
    lf.io.write_volume("thick.tif", volume, spacing=(5, 1, 1))
    run("segment thick.tif --model cells.npz -o out.tif")
    assert "the model has learnt from (1.0, 1.0, 1.0)" in capsys.readouterr().err
