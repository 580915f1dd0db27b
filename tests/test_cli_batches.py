"""Which files go together, and how a batch ends."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from skimage import data

import labelfield as lf
from labelfield.cli import main


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


@pytest.fixture
def stereo(shifted, capsys):
    """Writes the named files and runs the command, for its status and its complaints."""

    def run(lefts, rights, arguments):
        for names, image in zip((lefts, rights), shifted(5), strict=True):
            for name in names.split():
                Path(name).parent.mkdir(exist_ok=True)
                lf.io.write_image(f"{name}.png", image)
        paths = [name if name in "LR" else f"{name}.png" for name in arguments.split()]
        return main(["stereo", *paths, "-o", "out/"]), capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("lefts", "rights", "status", "complaint"),
    [
        ("L/0 L/1 L/2", "R/1 R/2 R/3", 2, "error: the names are out of step"),
        ("L/a L/b", "R/b R/c", 2, "error: the names are out of step"),
        ("L/10.1 L/10.5", "R/10.11 R/10.51", 0, "warning: the names are out of step"),
        ("L/cam0_1 L/cam0_2", "R/cam1_001 R/cam1_002", 0, ""),
        ("L/a_left L/b_left", "R/a_right R/b_right", 0, ""),
    ],
)
def test_folders_must_be_in_step(stereo, lefts, rights, status, complaint):
    found, said = stereo(lefts, rights, "L R")
    assert (found, complaint in said, bool(said)) == (status, True, bool(complaint))


@pytest.mark.parametrize(
    ("lefts", "rights"),
    [("left_1 left_2", "right_1 right_2"), ("a1 a2 a3", "b1 b2 b3"), ("L/1 L/2 L/3 L/4", "R/1 R/2 R/3 R/4")],
)
def test_two_lists_are_not_taken_for_pairs(stereo, lefts, rights):
    status, said = stereo(lefts, rights, f"{lefts} {rights}")
    assert (status, "give the pairs in turn" in said) == (2, True)
    in_turn = " ".join(map(" ".join, zip(lefts.split(), rights.split(), strict=True)))
    assert stereo(lefts, rights, in_turn) == (0, "")


def test_two_lists_with_a_gap_are_warned_of(stereo):
    lefts, rights = "left_1 left_2 left_3", "right_1 right_2 right_4"
    assert "warning: the names follow no one pattern" in stereo(lefts, rights, f"{lefts} {rights}")[1]


def test_scenes_with_the_same_file_names_are_pairs(stereo):
    assert stereo("a/im0 b/im0", "a/im1 b/im1", "a/im0 a/im1 b/im0 b/im1") == (0, "")


def test_three_npy_images_are_three_frames():
    for index in range(3):
        np.save(f"{index}.npy", np.roll(data.coffee()[::4, ::4], 3 * index, 1))
    assert main(["motion", "0.npy", "1.npy", "2.npy", "-o", "mask.png"]) == 0
    assert lf.io.read_image("mask.png").shape == (100, 150)


def test_an_ignored_frame_is_left_out_of_the_mean(capsys):
    for name, value in ("found", 255), ("truth", 255), ("ignored", 85):
        lf.io.write_image(f"{name}.png", np.full((4, 4), value, np.uint8))
    assert (
        main(
            ["score", "mask", "found.png", "truth.png", "found.png", "ignored.png", "found.png", "truth.png"]
        )
        == 0
    )
    assert "Mean of 2: f measure 1," in capsys.readouterr().out


def test_a_batch_survives_a_name_outside_the_code_page():
    """Redirected output on Windows is in the ANSI code page."""
    names = ["a.png", "снимок.png", "z.png"]
    for name in names:
        lf.io.write_image(name, noise(40, 50))
    line = [sys.executable, "-m", "labelfield", "segment", *names, "--classes", "2", "-o", "out/"]
    done = subprocess.run(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert (done.returncode, Path("out/z.png").exists()) == (0, True)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGHUP")
def test_closing_the_terminal_leaves_no_draft(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(0, 255, (400, 240, 320), np.uint8))
    (out := tmp_path / "out").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "labelfield", "motion", tmp_path / "a.npy", "-o", out / "masks.tif"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while process.poll() is None and not any(out.iterdir()):
        time.sleep(0.005)
    process.send_signal(signal.SIGHUP)
    process.wait()
    assert not list(out.glob(".*"))


@pytest.mark.skipif(os.name != "posix", reason="needs ulimit")
def test_a_failed_mp4_write_says_why(tmp_path):
    np.save(tmp_path / "a.npy", np.array([data.coffee()[::4, ::4]] * 12))
    line = f"ulimit -f 1; {sys.executable} -m labelfield motion a.npy -o masks/ --preview p.mp4"
    complaint = subprocess.run(["bash", "-c", line], capture_output=True, text=True).stderr
    assert "p.mp4: File too large" in complaint
