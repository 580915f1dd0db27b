import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
import trimesh
from PIL import Image

import labelfield as lf
from labelfield.cli import main

PLACE = (33550, "d", 3, (30.0, 30.0, 0.0))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, shifted):
    monkeypatch.chdir(tmp_path)
    for name, image in zip(("left.png", "right.png"), shifted(5), strict=True):
        lf.io.write_image(name, image)


@pytest.fixture
def records(capsys):
    """Runs a command line with --json."""

    def run(line, status=0):
        assert main([*shlex.split(line), "--json"]) == status
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


@pytest.fixture
def film(texture):
    frames = np.repeat(texture(48, 96)[None] // 2, 33, axis=0)
    for time in range(3):
        frames[30 + time, 10:30, 5 + 30 * time : 25 + 30 * time] = 250
    return frames


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["stereo", "flow", "motion", "segment", "refine", "score", "demo"])
def test_help_has_an_example(command, capsys):
    assert main([command, "--help"]) == 0
    assert f"  labelfield {command} " in capsys.readouterr().out.partition("Example")[2]


def test_stereo_writes_confidence_depth_and_points(records):
    left, right = map(lf.io.read_image, ("left.png", "right.png"))
    result, camera = lf.match_stereo(left, right), "--focal-length 100 --baseline 0.5"
    (record,) = records(f"stereo left.png right.png {camera} -o depth.tif --confidence sure.png")
    assert record["confidence"] == "sure.png"
    np.testing.assert_allclose(lf.io.read_image("sure.png") / 65535, result.confidence, atol=1e-5)
    np.testing.assert_allclose(lf.io.read_image("depth.tif"), np.where(result.valid, 10, np.nan), rtol=0.02)
    records(f"stereo left.png right.png {camera} --principal-point 0 0 -o cloud.ply")
    cloud = trimesh.load("cloud.ply")
    np.testing.assert_allclose(cloud.vertices[:, 1::-1], np.argwhere(result.valid) / 10, rtol=0.02)
    np.testing.assert_array_equal(cloud.colors[:, 0], left[result.valid])
    records(f"stereo left.png right.png {camera} --max-depth 9 -o depth.tif")
    assert np.isnan(lf.io.read_image("depth.tif")).all()


@pytest.mark.parametrize(
    "line",
    ["-o a.ply", "-o a.tif --baseline 1", "-o a.tif --confidence a.tif", "-o a.tif --confidence left.png"],
)
def test_stereo_refuses_half_a_camera_and_clashing_outputs(line):
    before = contents()
    assert main(shlex.split(f"stereo left.png right.png {line}")) == 2
    assert contents() == before


def test_stereo_takes_two_videos(records, shifted):
    pairs = [shifted(disparity) for disparity in (5, 5, 9)]
    for name, frames in zip(("left.mkv", "right.mkv"), zip(*pairs, strict=True), strict=True):
        lf.io.write_frames(name, frames)
    found = records("stereo left.mkv right.mkv -o out/ --confidence 'sure/{name}.npy'")
    assert [round(np.median(lf.io.read_disparity(each["output"]))) for each in found] == [5, 5, 9]
    assert np.load("sure/left_000002.npy").mean() > 0.8
    lf.io.write_frames("right.mkv", [pairs[0][1]])
    assert main(shlex.split("stereo left.mkv right.mkv -o out/")) == 2


def test_it_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "labelfield", "nothing"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_stereo_and_its_score(records):
    (record,) = records("stereo left.png right.png --range -2 9 -o out.pfm --preview colour.jpg")
    assert (record["output"], record["range"], record["warnings"]) == ("out.pfm", [-2, 9], [])
    assert lf.io.read_image("colour.jpg").shape == (90, 150, 3)
    lf.io.write_image("truth.png", np.full((90, 150), 20))
    assert records("score stereo out.pfm truth.png --truth-scale 4")[0]["bad_pixel_rate"] < 0.01
    records("stereo left.png right.png --valid-only -o out.png")
    assert np.isnan(lf.io.read_disparity("out.png")[:, :3]).all()


def test_a_far_scene_fits_kittis_format(records, rng):
    left = lf.io.read_image("left.png")
    right = np.vstack([left[:45], lf.io.read_image("right.png")[45:]])
    lf.io.write_image("right.png", (right + rng.integers(-9, 10, right.shape)).clip(0, 255))
    assert records("stereo left.png right.png -o out.png")[0]["range"][0] == 0


def test_a_warning_is_one_line_and_nothing_valid_is_an_error(capsys):
    assert main(shlex.split("stereo right.png left.png --range 0 30 -o out.pfm")) == 1
    warning, error = capsys.readouterr().err.splitlines()
    assert warning.startswith("labelfield: warning: right.png")
    assert error == "labelfield: error: right.png: no pixel of the result is valid"


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("stereo in.tif right.png", "disparity"),
        ("flow in.tif right.png", "flow"),
        ("segment in.tif", "labels"),
    ],
)
def test_no_data_and_georeferencing_reach_the_output(records, command, read):
    image = lf.io.read_image("left.png").astype(np.int16)
    image[:9] = -9999
    tifffile.imwrite("in.tif", image, extratags=[PLACE, (42113, "s", 0, "-9999")])
    records(f"{command} -o out.tif")
    found = np.ma.masked_invalid(getattr(lf.io, f"read_{read}")("out.tif"))
    np.testing.assert_array_equal(np.atleast_3d(found.mask)[..., 0], image == -9999)
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages.first.tags[PLACE[0]].value == PLACE[3]


@pytest.mark.parametrize("source", ["frames", "clip.mkv"])
def test_flow_through_a_sequence(records, texture, source):
    scene = texture(60, 90)
    lf.io.write_frames(source, [scene[:, start : start + 80] for start in (0, 2, 6)])
    found = records(f"flow {source} -o flows --preview 'colours/{{name}}.png'")
    assert [round(np.median(lf.io.read_flow(each["output"])[..., 0])) for each in found] == [-2, -4]
    assert len(os.listdir("colours")) == 2
    records(f"flow {source} --quality fastest -o quick --confidence trust")
    chances = [lf.io.read_image(path) for path in sorted(Path("trust").iterdir())]
    assert [np.median(each) > 0.75 for each in chances] == [True, True]
    assert records("score flow flows flows")[-1] == {"mean": {"end_point_error": 0}}


@pytest.mark.parametrize(
    ("source", "output"), [("clip.mkv", "masks/"), ("frames", "masks.tif"), ("a.tif", "b.npy")]
)
def test_motion_in_a_video(records, film, source, output):
    lf.io.write_frames(source, film)
    assert records(f"motion {source} -o {output} --preview marked.mp4")[0]["frames"] == 33
    assert lf.metrics.iou(np.array(list(lf.io.read_frames(output))) > 0, film == 250) > 0.8
    assert len(list(lf.io.read_frames("marked.mp4"))) == 33


def test_motion_in_three_frames(records, film):
    for index in range(3):
        lf.io.write_image(f"{index}.png", film[30 + index])
    records("motion 0.png 1.png 2.png -o mask.png --preview marked.png")
    lf.io.write_labels("truth.png", np.where(film[31] == 250, 255, 50))
    assert records("score mask mask.png truth.png")[0]["f_measure"] > 0.8


def test_refine(records):
    water = np.full((90, 150), 0.9)
    water[0, 0], water[40, 40] = np.nan, 0.3
    np.save("lake.npy", np.dstack([1 - water, water]))
    lf.io.write_image("lake.jpg", lf.io.read_image("left.png"))
    records("refine lake.npy --image {name}.jpg --class-values 10,20 -o out.png --preview colour.png")
    np.testing.assert_array_equal(lf.io.read_labels("out.png"), np.where(np.isnan(water), 255, 20))


@pytest.mark.parametrize(
    ("name", "kind", "numbers"),
    [
        ("sigmoid.npy", "probabilities", (0, 1)),
        ("sigmoid.png", "probabilities", (0, 1)),
        ("mask.png", "labels", (0, 255)),
        ("mask.png --probabilities --class-values 0,9", "probabilities", (0, 9)),
        ("rgb.png", "labels", (0, 255)),
        ("rgba.png", "labels", (0, 255)),
        ("palette.png", "labels", (0, 15)),
        ("painted.png --labels", "labels", (0, 1)),
    ],
)
def test_refine_takes_one_class_and_hard_masks(records, name, kind, numbers):
    distance = np.hypot(*(np.indices((90, 150)) - 45))
    truth, rough = distance < 30, distance < 33
    sigmoid = 1 / (1 + np.exp((distance - 33) / 3))
    lf.io.write_image("disc.png", np.uint8(50 + 100 * truth))
    np.save("sigmoid.npy", sigmoid)
    lf.io.write_image("sigmoid.png", np.uint8(255 * sigmoid))
    lf.io.write_labels("mask.png", rough)
    lf.io.write_image("painted.png", np.uint8(rough[..., None] * [255, 0, 0]))
    for mode in "rgb", "rgba":
        Image.fromarray(rough).convert(mode.upper()).save(f"{mode}.png")
    palette = Image.fromarray(np.uint8(15 * rough))
    palette.putpalette([0, 0, 0] * 15 + [192, 128, 128])
    palette.save("palette.png")
    (record,) = records(f"refine {name} --image disc.png -o out.png --preview colour.png")
    assert record["read_as"] == kind
    if "--probabilities" in name:
        truth = rough
    np.testing.assert_array_equal(lf.io.read_labels("out.png"), np.take(numbers, truth))


@pytest.mark.parametrize("guide", ["--classes 2", "--scribbles marks.png", "--example 1.png --example 2.png"])
def test_segment(records, texture, guide):
    dark, light, truth = texture(96, 128) // 3, 160 + texture(96, 128) // 3, np.indices((96, 128))[1] // 64
    marks = np.zeros((96, 128, 4), np.uint8)
    marks[20:70, 20:24], marks[20:70, 100:104] = (255, 0, 0, 255), (0, 0, 255, 255)
    for name, image in {"1": dark, "2": light, "marks": marks, "truth": truth}.items():
        lf.io.write_image(f"{name}.png", image)
    lf.io.write_image("in.png", np.where(truth, light, dark))
    assert records(f"segment in.png {guide} -o out.png --preview colour.png")[0]["classes"] == 2
    assert records("score labels out.png truth.png")[0]["matched_accuracy"] > 0.95


def test_unmarked_objects(records):
    image, marks = np.full((2, 96, 160), [[[30]], [[0]]], np.uint8)
    image[30:60, 20:50] = image[30:60, 110:140] = 220
    marks[40:50, 30:40], marks[5:9, 10:150] = 2, 1
    lf.io.write_image("in.png", image)
    lf.io.write_labels("marks.npy", marks)
    for option, expected in ("", 1), ("--unmarked", 2):
        records(f"segment in.png --scribbles marks.npy {option} -o out.png")
        assert lf.io.read_labels("out.png")[45, 125] == expected


def test_one_bad_file_does_not_lose_the_others(records):
    for side in "left", "right":
        lf.io.write_frames(side, [lf.io.read_image(f"{side}.png")] * 3)
    Path("right/000001.png").write_text("broken")
    found = records("stereo left right -o out", status=1)
    assert "000001.png" in found[1]["error"]
    assert sorted(os.listdir("out")) == ["000000.pfm", "000002.pfm"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stereo left.png right.png", "--output"),
        ("stereo left.png -o old.png", "in pairs"),
        ("stereo left.png gone.png -o old.png", "gone.png: No such file"),
        ("stereo left.png old.png -o out.pfm", "cannot read old.png"),
        ("stereo left.png small.png -o old.png", "the same size"),
        ("stereo left.png right.png --range 9 0 -o old.png", "--range"),
        ("stereo right.png left.png -o old.png", "the format holds 0 to"),
        ("stereo left.png right.png -o out.jpg", "ends in .pfm"),
        ("stereo left.png right.png -o old.png --preview a.txt", "a.txt"),
        ("stereo left.png right.png -o old.png --preview gone/a.png", "no folder gone"),
        ("stereo left.png right.png -o old.png --preview old.png", "both"),
        ("stereo left.png right.png -o ./right.png", "an input"),
        ("stereo left.png right.png -o out.pfm --preview left.png", "an input"),
        ("stereo left.png right.png --left-mask small.png -o small.png", "an input"),
        ("stereo left.png right.png left.png right.png -o old.png", "many results"),
        ("flow left.png -o out.flo", "one frame"),
        ("motion left.png -o out", "one frame"),
        ("motion . -o .", "an input"),
        ("motion left.png right.png -o .", "an input"),
        ("motion left.png right.png -o out.mp4", "ends in"),
        ("motion left.png small.png -o out", "cannot use left.png"),
        ("segment left.png -o .", "an input"),
        ("segment left.png --classes 2 --scribbles small.png -o old.png", "only one"),
        ("segment left.png right.png --box 1,2,3 -o out/", "--box takes"),
        ("segment left.png right.png --box 1,2,3,4 --scribbles small.png --unmarked -o out/", "no --box"),
        ("segment left.png --box 0,0,0,5,5,5 -o out.tif", "it is one image"),
        ("refine left.png --labels --class-values 1,2 -o old.png", "keep their numbers"),
        ("refine left.png --class-values a -o old.png", "whole numbers"),
        ("score labels left.png small.png", "expected the same"),
        ("score stereo left.png right.png", "scale"),
        ("score depth left.png right.png", "stereo"),
        ("demo -o demo.txt", "demo.txt"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(capsys, line, message):
    Path("old.png").write_text("old")
    lf.io.write_image("small.png", [[1, 2]])
    before = contents()
    assert main(shlex.split(line)) in (1, 2)
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs links")
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_safe_under_another_name(records, link):
    link("left.png", "alias.png")
    assert records("stereo left.png right.png -o alias.png", status=2) == []


@pytest.mark.parametrize(
    ("module", "extra", "line"),
    [
        ("matplotlib", "plot", "stereo left.png right.png -o out.pfm --preview a.png"),
        ("av", "video", "motion clip.mp4 -o out"),
        ("skimage", "demo", "demo"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, capsys, module, extra, line):
    Path("clip.mp4").touch()
    monkeypatch.setitem(sys.modules, module, None)
    assert main(shlex.split(line)) == 1
    assert f"pip install 'labelfield[{extra}]'" in capsys.readouterr().err


@pytest.mark.parametrize("inputs", ["left.png right.png", "left.png right.png left.png"])
@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_progress_bar_shows_on_a_terminal_only(monkeypatch, capsys, inputs, on_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    assert main(shlex.split(f"flow {inputs} -o out/")) == 0
    assert ("100%" in capsys.readouterr().err) == on_terminal


def test_the_demo(records):
    facts = {record.get("job"): record for record in records("demo")}
    assert facts["stereo"]["bad_pixel_rate"] < 0.15
    assert facts["flow"]["end_point_error"] < 0.5
    assert facts["motion"]["f_measure"] > 0.8
    assert facts["segment"]["matched_accuracy"] > 0.8
    assert facts["refine"]["iou_before"] < 0.85 < 0.95 < facts["refine"]["iou"]
    assert {"box", "classify", "scribbles", "superpixels"} < facts.keys()
    assert lf.io.read_image("demo.png").std() > 30


def test_refine_takes_the_images_place_on_the_map(records):
    np.save("p.npy", np.full((90, 150, 2), [0.3, 0.7]))
    tifffile.imwrite("scene.tif", lf.io.read_image("left.png"), extratags=[PLACE])
    for option in "", "--chunks 64":
        records(f"refine p.npy --image scene.tif {option} -o out.tif")
        with tifffile.TiffFile("out.tif") as tiff:
            assert tiff.pages.first.tags.valueof(PLACE[0]) == PLACE[3]


def test_a_lone_number_is_not_probabilities(records):
    np.save("p.npy", 1.0)
    assert "probabilities has shape ()" in records("refine p.npy -o out.png", status=1)[0]["error"]


def test_a_wrong_suffix_is_a_wrong_command_line(capsys):
    assert main(shlex.split("motion left.png right.png -o out.png")) == 2
    assert "or a folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "folders"),
    [
        ("take.1.mkv -o masks.v2/", ["masks.v2"]),
        ("take.1.mkv take.2.mkv -o out", ["out/take.1", "out/take.2"]),
        ("take.1.mkv -o out/{name}", ["out/take.1"]),
        ("take.1 take.2 -o out --preview marked", ["out/take.1", "out/take.2", "marked/take.2"]),
    ],
)
def test_a_folder_of_masks_may_have_a_dot_in_its_name(records, film, line, folders):
    for name in "take.1", "take.2":
        Path(name).mkdir()
        lf.io.write_frames(name, film[:4])
        lf.io.write_frames(f"{name}.mkv", film[:4])
    records(f"motion {line}")
    assert [len(os.listdir(folder)) for folder in folders] == [4] * len(folders)


def test_videos_keep_their_frame_rate(records, film):
    lf.io.write_frames("clip.mp4", film, rate=10)
    records("motion clip.mp4 -o masks.mkv --preview marked.mp4")
    for name in "masks.mkv", "marked.mp4":
        with av.open(name) as video:
            assert video.duration / av.time_base == pytest.approx(len(film) / 10, abs=0.11)


def test_a_quoted_pattern_may_start_at_home(records, monkeypatch, tmp_path):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    records("stereo left.png right.png -o '~/out/{name}.tif'")
    assert Path("home/out/left.tif").exists()
    assert not Path("~").exists()


@pytest.mark.parametrize("option", ["", "--chunks 64"])
def test_a_mask_saved_as_jpeg(records, option):
    used = np.hypot(*np.ogrid[-45:45, -75:75]) < 30
    lf.io.write_image("used.jpg", used)
    records(f"flow left.png right.png --mask used.jpg {option} -o out.npy")
    np.testing.assert_array_equal(np.isfinite(np.load("out.npy")[..., 0]), used)


def test_a_mask_that_leaves_nothing_warns(records):
    lf.io.write_image("used.png", np.zeros((90, 150), bool))
    (record,) = records("stereo left.png right.png --left-mask used.png -o out.pfm", status=1)
    assert "used.png leaves out every pixel" in record["warnings"][0]


def test_termination_leaves_no_draft(monkeypatch):
    before, handler = contents(), signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        main(shlex.split("stereo left.png right.png -o out.pfm"))
    assert (contents(), signal.getsignal(signal.SIGTERM)) == (before, handler)


def test_a_translucent_picture_is_used_where_it_shows(records):
    alpha = np.tile(np.arange(150, dtype=np.uint8), (90, 1))
    lf.io.write_image("faded.png", np.dstack([lf.io.read_image("left.png"), alpha]))
    records("segment faded.png -o labels.png")
    assert np.array_equal(np.ma.filled(lf.io.read_labels("labels.png"), 0) > 0, alpha > 0)
    lf.io.write_frames("faded", [lf.io.read_image("faded.png")] * 4)
    assert records("motion faded -o masks.tif --preview marked")[0]["frames"] == 4


@pytest.mark.parametrize("name", ["scene.tif", "scene.tiff", "scene.npy"])
@pytest.mark.parametrize("bands", [2, 4])
def test_a_last_band_is_not_taken_for_alpha(rng, capsys, name, bands):
    lf.io.write_image(name, rng.integers(1, 4000, (40, 50, bands), np.uint16))
    assert main(["segment", name, "--classes", "2", "-o", "out.png"]) == 1
    assert "does not look like alpha" in capsys.readouterr().err
