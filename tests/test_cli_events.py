"""The table of events, and the threads, of ``labelfield motion``."""

import csv
import itertools
import shlex
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import labelfield as lf
from labelfield.cli import main
from labelfield.cli._overlap import read_ahead, write_behind


@pytest.fixture(autouse=True)
def film(tmp_path, monkeypatch, texture):
    """A square that passes with a pause, and much later an insect, saved at 10 frames a second."""
    monkeypatch.chdir(tmp_path)
    frames = np.repeat(texture(48, 96)[None] // 2, 70, axis=0)
    for time, left in (30, 4), (31, 30), (35, 60):
        frames[time, 10:30, left : left + 20] = 250
    frames[60, 36:42, 8:14] = 250
    lf.io.write_frames("clip.mkv", frames, rate=10)
    return frames


def events(*arguments, status=0):
    assert main(["motion", "--events", "events.csv", *arguments]) == status
    with Path("events.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def numbers(row):
    return [float(value) for name, value in row.items() if name != "file"]


def test_events_say_when_and_where():
    square, insect = events("clip.mkv")
    assert " ".join(square) == "file start end frames first_frame last_frame top left bottom right"
    assert (square["file"], numbers(square)) == ("clip.mkv", [3, 3.6, 6, 30, 35, 10, 4, 30, 80])
    assert numbers(insect) == [6, 6.1, 1, 60, 60, 36, 8, 42, 14]
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mkv", "events.csv"]


def test_min_area_drops_an_event_and_a_calm_video_has_none():
    assert [row["first_frame"] for row in events("clip.mkv", "--min-area", "100")] == ["30"]
    assert events("clip.mkv", "--min-area", "1000") == []


def test_frames_without_times_take_a_rate(film):
    lf.io.write_frames("stack.tif", film)
    assert float(events("stack.tif")[0]["start"]) == 30 / 25
    assert float(events("stack.tif", "--rate", "2")[0]["start"]) == 15


def test_a_variable_rate_keeps_its_times(film):
    with av.open("uneven.mkv", "w") as video:
        stream = video.add_stream("ffv1", 10, width=96, height=48, pix_fmt="gray")
        for index, pixels in enumerate(film):
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts, frame.time_base = index + 50 * (index > 40), Fraction(1, 10)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    assert [float(row["start"]) for row in events("uneven.mkv")] == [3, 11]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(1)", "2024-01-05", "a,b;c", "räv"])
def test_a_name_stays_text_and_still_finds_its_file(name):
    Path("clip.mkv").rename(f"{name}.mkv")
    shown = events("--", f"{name}.mkv")[0]["file"]
    assert shown[0].isalpha() or shown[0] == "."
    assert Path(shown).samefile(f"{name}.mkv")


def test_one_table_holds_a_batch_though_a_video_fails(film):
    lf.io.write_frames("other.mkv", film[:40])
    Path("broken.mkv").write_bytes(b"no video")
    rows = events("clip.mkv", "broken.mkv", "other.mkv", "-o", "masks", status=1)
    assert [row["file"] for row in rows] == ["clip.mkv", "clip.mkv", "other.mkv"]
    assert sorted(path.name for path in Path("masks").iterdir()) == ["clip", "other"]


def test_the_preview_has_the_boxes():
    events("clip.mkv", "--preview", "marked.tif")
    frames = list(lf.io.read_frames("marked.tif"))
    is_box = (frames[31] == (255, 224, 0)).all(axis=2)
    assert is_box.sum() == is_box[10:30, 30:50].sum() == 20**2 - 18**2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clip.mkv", "or '--events'"),
        ("clip.mkv --events events.txt", ".csv"),
        ("clip.mkv --events nowhere/events.csv", "no folder"),
    ],
)
def test_mistakes_are_named(capsys, line, message):
    assert main(["motion", *shlex.split(line)]) == 2
    assert message in capsys.readouterr().err


def test_reading_and_writing_overlap_with_the_caller():
    is_fetched, is_written = threading.Event(), threading.Event()

    def source():
        yield 0
        is_fetched.set()
        yield 1

    def write(items):
        for _ in items:
            is_written.set()

    with read_ahead(source()) as items, write_behind(write) as hand_over:
        hand_over(next(items))
        assert is_fetched.wait(60)
        assert is_written.wait(60)


def test_a_failing_writer_stops_an_endless_reader():
    def write(items):
        raise OSError(f"no room for {next(items)}")

    def copy():
        with read_ahead(itertools.count()) as items, write_behind(write) as hand_over:
            for item in items:
                hand_over(item)

    with pytest.raises(OSError, match="no room for 0"):
        copy()


def test_a_bad_frame_leaves_no_output(film):
    Path("frames").mkdir()
    lf.io.write_frames("frames", film[:20])
    lf.io.write_image("frames/z.png", film[0, 1:])
    assert main(shlex.split("motion frames -o masks.tif --preview marked.mp4 --events events.csv")) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mkv", "frames"]
