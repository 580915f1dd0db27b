import os
import struct

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import labelfield as lf

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
GEO_TAGS = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (34737, "s", 0, "UTM 33N|"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def noise(rng):
    def make(*shape, dtype=np.uint8):
        if np.dtype(dtype).kind == "f":
            return rng.normal(0, 50, shape).astype(dtype)
        return rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    return make


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "channels", "dtype"),
    [
        *(("a.PNG", channels, dtype) for channels in [(), (2,), (3,), (4,)] for dtype in ("u1", "u2")),
        *(("a.tif", channels, dtype) for channels in [(), (2,), (3,), (6,)] for dtype in ("u1", "i2", "f8")),
        ("a.pgm", (), "u1"),
        ("a.pgm", (), "u2"),
        ("a.ppm", (3,), "u2"),
        ("a.pfm", (), "f4"),
        ("a.pfm", (3,), "f4"),
        ("a.bmp", (3,), "u1"),
        ("a.webp", (3,), "u1"),
        ("a.webp", (4,), "u1"),
        ("a.gif", (3,), "u1"),
        ("é 日本.npy", (5,), "i8"),
    ],
)
def test_images_come_back_as_written(noise, name, channels, dtype):
    image = noise(12, 3, *channels, dtype=dtype)[::-1]
    lf.io.write_image(name, image)
    same(lf.io.read_image(name), image)
    assert os.listdir() == [name]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_images_are_upright(texture, name, orientation):
    image = Image.fromarray(texture(16, 24))
    image.getexif()[274] = orientation
    image.save(name, exif=image.getexif(), **({"quality": 100} if name == "a.jpg" else {}))
    np.testing.assert_allclose(lf.io.read_image(name), ImageOps.exif_transpose(image), atol=3)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_inks_become_colours(name):
    Image.new("RGB", (8, 8), (220, 30, 60)).convert("CMYK").save(name)
    np.testing.assert_allclose(lf.io.read_image(name)[4, 4], (220, 30, 60), atol=3)


def test_a_photograph_with_a_hidden_second_frame_is_one_image():
    Image.new("RGB", (8, 6)).save("a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (4, 3))])
    assert lf.io.read_image("a.jpg").shape == (6, 8, 3)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.gif"])
def test_a_palette_gives_colours_to_images_and_indices_to_labels(noise, name):
    indices, palette = noise(9, 7) % 4, noise(4, 3)
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(name)
    same(lf.io.read_image(name), palette[indices])
    same(lf.io.read_labels(name), indices)


def test_tiff_layouts(noise):
    planes = noise(3, 32, 48)
    tifffile.imwrite("planar.tif", planes, photometric="rgb", planarconfig="separate", compression="lzw")
    same(lf.io.read_image("planar.tif"), np.moveaxis(planes, 0, -1))
    tifffile.imwrite("bands.tif", bands := noise(20, 30, 5))
    same(lf.io.read_image("bands.tif"), bands)
    tifffile.imwrite("white.tif", planes[0], photometric="miniswhite")
    same(lf.io.read_image("white.tif"), 255 - planes[0])
    tifffile.imwrite("pages.tif", planes, photometric="minisblack")
    same(list(lf.io.read_frames("pages.tif")), planes)
    with pytest.raises(ValueError, match=r"pages\.tif: it has several frames"):
        lf.io.read_image("pages.tif")
    with tifffile.TiffWriter("cloud.tif") as tiff:
        tiff.write(planes[0], tile=(16, 16))
        tiff.write(planes[1] > 99, subfiletype=4, photometric="mask")
        tiff.write(planes[0, ::2, ::2], subfiletype=1)
    same(lf.io.read_image("cloud.tif").mask, planes[1] <= 99)


def test_netpbm_values_are_not_rescaled(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n# camera\n2 1\n4095\n" + struct.pack(">2H", 7, 4095))
    same(lf.io.read_image("a.pgm"), np.array([[7, 4095]], np.uint16))
    (tmp_path / "a.pfm").write_bytes(b"Pf\n1 2\n0.004\n" + struct.pack(">2f", 1.5, np.inf))
    same(lf.io.read_disparity("a.pfm"), np.array([[np.nan], [1.5]], np.float32))


@pytest.mark.parametrize("start", [b"\n\0", b"\r\0", b" \n", b"\n\n"])
def test_a_pfm_may_start_with_the_bytes_of_white_space(start):
    image = np.frombuffer((start + b"\x80\x41") * 4, "<f4").reshape(2, 2)
    lf.io.write_image("a.pfm", image)
    same(lf.io.read_image("a.pfm"), image)


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("i2", "-9999"), ("u1", "0"), ("f4", "-3.4028234663852886e+38"), ("f4", "nan")]
)
def test_geotiffs_keep_their_place_and_their_gaps(dtype, nodata):
    stored = np.array([[1, 2, float(nodata)], [4, 5, 6]]).astype(dtype)
    tifffile.imwrite("in.tif", stored, byteorder=">", extratags=[*GEO_TAGS, (42113, "s", 0, nodata)])
    lf.io.write_image("out.tif", lf.io.read_image("in.tif"), like="in.tif")
    for name in "in.tif", "out.tif":
        assert np.ma.masked_invalid(lf.io.read_image(name)).tolist() == [[1, 2, None], [4, 5, 6]]
    with tifffile.TiffFile("out.tif") as tiff:
        assert [tiff.pages.first.tags[tag[0]].value for tag in GEO_TAGS] == [tag[3] for tag in GEO_TAGS]
    with pytest.raises(ValueError, match=r"in\.tif: it has shape \(2, 3\)"):
        lf.io.write_image("out.tif", stored.T, like="in.tif")


def test_black_is_no_data_only_in_every_band():
    tifffile.imwrite(
        "a.tif", np.uint8([[[0, 0, 0], [9, 0, 0]]]), photometric="rgb", extratags=[(42113, "s", 0, "0")]
    )
    assert lf.io.read_image("a.tif").mask.tolist() == [[[True] * 3, [False] * 3]]


@pytest.mark.parametrize("suffix", [".pfm", ".png", ".tif", ".npy"])
def test_disparity_keeps_its_unknowns(suffix):
    disparity = np.ma.masked_equal([[0, 1.25, np.nan], [255.5, np.inf, 7]], 7)
    lf.io.write_disparity("a" + suffix, disparity)
    found = lf.io.read_disparity("a" + suffix)
    np.testing.assert_allclose(found, [[0, 1.25, np.nan], [255.5, np.nan, np.nan]], atol=1 / 256)
    assert found.dtype == np.float32


def test_eight_bit_disparity_needs_its_scale():
    lf.io.write_image("a.png", [[[0] * 3, [10] * 3]])
    same(lf.io.read_disparity("a.png", scale=4), np.float32([[np.nan, 2.5]]))
    with pytest.raises(ValueError, match=r"a\.png.*scale"):
        lf.io.read_disparity("a.png")


@pytest.mark.parametrize("suffix", [".flo", ".png", ".pfm", ".tif", ".npy"])
def test_flow_keeps_its_unknowns(suffix):
    lf.io.write_flow("a" + suffix, [[[-512, 0.25], [np.nan, 1], [0, 511]]])
    same(lf.io.read_flow("a" + suffix), np.float32([[[-512, 0.25], [np.nan, np.nan], [0, 511]]]))


def test_flow_files_have_the_benchmarks_layouts(tmp_path):
    flow = [[[1, -2], [np.nan, np.nan]]]
    lf.io.write_flow("a.flo", flow)
    assert (tmp_path / "a.flo").read_bytes() == struct.pack("<f2i4f", 202021.25, 2, 1, 1, -2, 1e10, 1e10)
    lf.io.write_flow("a.png", flow)
    assert lf.io.read_image("a.png").tolist() == [[[32832, 32640, 1], [0, 0, 0]]]


def test_a_mangled_flo_reads_whole_or_names_itself(tmp_path, rng, noise):
    lf.io.write_flow("a.flo", noise(3, 2, 2, dtype="f4"))
    good, errors = (tmp_path / "a.flo").read_bytes(), []
    sides = [0, 1, -2, -3, 6, 2**29 + 2, 2**31 - 1, -(2**31)]
    cases = [good[:4] + struct.pack("<2i", width, height) + good[12:] for width in sides for height in sides]
    cases += [good[:length] for length in range(len(good))]
    for _ in range(1000):
        start = rng.integers(len(good))
        cases.append(good[:start] + rng.bytes(rng.integers(3, 6)) + good[start + 4 :])
    for data in cases:
        (tmp_path / "a.flo").write_bytes(data)
        try:
            assert lf.io.read_flow("a.flo").nbytes == len(data) - 12
        except ValueError as error:
            errors.append(str(error))
    assert 100 < len(errors) < len(cases)
    assert all("a.flo" in error for error in errors)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm", ".npy"])
@pytest.mark.parametrize("most", [1, 255, 60_000])
def test_labels_come_back_as_written(suffix, most):
    lf.io.write_labels("a" + suffix, np.int32([[0, 1, most]]))
    assert lf.io.read_labels("a" + suffix).tolist() == [[0, 1, most]]


def test_masked_labels_get_the_no_data_value():
    for name, expected in ("a.tif", None), ("a.png", 9):
        lf.io.write_labels(name, np.ma.masked_less([[-1, 0, 3]], 0), nodata=9)
        assert lf.io.read_labels(name).tolist() == [[expected, 0, 3]]


@pytest.mark.parametrize(
    ("write", "name", "values"),
    [
        ("image", "a.png", [[0.5]]),
        ("image", "a.png", [[np.nan]]),
        ("image", "a.png", np.zeros((2, 2, 5), np.uint8)),
        ("image", "a.png", np.zeros((0, 2))),
        ("image", "a.jpg", np.uint16([[256]])),
        ("image", "a.jpg", np.zeros((2, 2, 4), np.uint8)),
        ("image", "a.gif", np.arange(900).reshape(1, -1, 3) // [1, 4, 4] % 251),
        ("image", "a.pfm", [[1e300]]),
        ("image", "a.pfm", [[2**24 + 1]]),
        ("image", "a.npy", np.ma.masked_equal([[1, 2]], 1)),
        ("image", "a.xyz", [[1]]),
        ("labels", "a.png", [[-1]]),
        ("labels", "a.png", [[65536]]),
        ("labels", "a.tif", [[0.5]]),
        ("labels", "a.jpg", [[1]]),
        ("disparity", "a.png", [[-0.5]]),
        ("disparity", "a.png", [[256]]),
        ("flow", "a.png", [[[512, 0]]]),
        ("flow", "a.flo", [[[2e9, 0]]]),
        ("flow", "a.flo", [[1, 2]]),
        ("frames", "a.tif", [np.zeros((2, 2)), np.zeros((2, 3))]),
        ("frames", "a.mkv", [np.zeros((16, 16)), np.full((16, 16), 300)]),
        ("frames", "a.mp4", []),
    ],
)
def test_what_a_format_cannot_hold_is_an_error_and_the_old_file_stays(tmp_path, write, name, values):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=f"cannot write {name}"):
        getattr(lf.io, f"write_{write}")(name, values)
    assert os.listdir() == [name]
    assert (tmp_path / name).read_text() == "old"


@posix
def test_writes_keep_permissions_and_links(tmp_path):
    (tmp_path / "plain").touch()
    lf.io.write_image("a.png", [[1]])
    assert os.stat("a.png").st_mode == os.stat("plain").st_mode
    os.chmod("a.png", 0o640)
    os.symlink("a.png", "link.png")
    lf.io.write_image("link.png", [[2]])
    assert os.path.islink("link.png")
    assert (lf.io.read_image("a.png").item(), os.stat("a.png").st_mode & 0o777) == (2, 0o640)


def test_missing_files_and_folders_are_named():
    for read in lf.io.read_image, lf.io.read_frames, lf.io.read_flow, lf.io.read_labels:
        with pytest.raises(FileNotFoundError, match=r"gone\.png"):
            read("gone.png")
    with pytest.raises(FileNotFoundError, match=r"gone.+a\.png"):
        lf.io.write_image("gone/a.png", [[1]])


@pytest.mark.parametrize(
    "suffix",
    [".png", ".jpg", ".bmp", ".webp", ".gif", ".pgm", ".pfm", ".tif", ".npy", ".avi", ".mkv", ".mp4"],
)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.7])
def test_a_file_cut_short_names_itself(tmp_path, noise, suffix, share):
    path = tmp_path / f"cut{suffix}"
    if suffix in (".tif", ".npy", ".avi", ".mkv", ".mp4"):
        lf.io.write_frames(path, noise(9, 64, 64), rate=2)
    else:
        lf.io.write_image(path, noise(64, 64))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=path.name):
        list(lf.io.read_frames(path))


def test_a_npy_is_never_unpickled():
    np.save("a.npy", np.array([[{}]]))
    with pytest.raises(ValueError, match=r"a\.npy"):
        lf.io.read_image("a.npy")


@pytest.mark.parametrize("name", ["folder", "a.tif", "a.npy", "a.mkv", "a.avi"])
@pytest.mark.parametrize(("channels", "dtype"), [((), "u1"), ((), "u2"), ((3,), "u1"), ((3,), "u2")])
def test_frames_come_back_as_written(noise, name, channels, dtype):
    frames = noise(3, 17, 21, *channels, dtype=dtype)
    lf.io.write_frames(name, iter(frames))
    same(list(lf.io.read_frames(name)), frames)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_animations(name):
    images = [Image.new("RGB", (8, 6), (shade, 0, 9)) for shade in (10, 120, 250)]
    images[0].save(name, save_all=True, append_images=images[1:], lossless=True)
    same(list(lf.io.read_frames(name)), np.array(images))


def test_a_phone_video_is_upright_with_no_frame_repeated(tmp_path):
    frame = np.zeros((32, 48, 3), np.uint8)
    frame[:16, :16] = 255
    with av.open("a.mp4", "w") as container:
        stream = container.add_stream("h264", 30, width=48, height=32)
        for time in 0, 1, 5, 6, 20:
            picture = av.VideoFrame.from_ndarray(frame)
            picture.pts = time
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    movie = bytearray((tmp_path / "a.mp4").read_bytes())
    matrix = movie.index(b"tkhd") + 44
    movie[matrix : matrix + 20] = np.array([0, 65536, 0, -65536, 0], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(movie)
    np.testing.assert_allclose(list(lf.io.read_frames("a.mp4")), [np.rot90(frame, -1)] * 5, atol=12)


def test_a_folder_streams_in_natural_order(tmp_path):
    for number in 10, 2, 1:
        lf.io.write_image(f"Frame{number}.png", [[number]])
    for name in "._Frame1.png", "notes.txt", "frame11.png":
        (tmp_path / name).write_text("not an image")
    frames = lf.io.read_frames(tmp_path)
    assert [next(frames).item() for _ in range(3)] == [1, 2, 10]
    with pytest.raises(ValueError, match=r"frame11\.png"):
        next(frames)


def test_a_folder_is_never_a_mix_of_two_sequences():
    lf.io.write_frames("out", [[[1]], [[2]]])
    lf.io.write_frames("out", [[[3]], [[4]]])
    for frames in [[[5]]], [[[5]], [[0.5]]]:
        with pytest.raises(ValueError, match="cannot write out"):
            lf.io.write_frames("out", frames)
    assert [frame.item() for frame in lf.io.read_frames("out")] == [3, 4]
    assert len(os.listdir("out")) == 2
