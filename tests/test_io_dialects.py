"""Files as other programs save them."""

import base64
import shutil
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

import labelfield as lf


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize(
    ("yuv", "colour_range", "rgb"), [((78, 113, 211), 1, (220, 30, 40)), ((10, 128, 128), 2, (10, 10, 10))]
)
def test_video_honours_its_colour_matrix_and_range(yuv, colour_range, rgb):
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25)
        context, frame = stream.codec_context, av.VideoFrame(64, 64, "yuv420p")
        context.width, context.height, context.pix_fmt = 64, 64, "yuv420p"
        for each in context, frame:
            each.colorspace, each.color_range = 1, colour_range  # BT.709
        for plane, value in zip(frame.planes, yuv, strict=True):
            plane.update(bytes([value]) * plane.buffer_size)
        container.mux(stream.encode(frame) + stream.encode())
    np.testing.assert_allclose(next(lf.io.read_frames("a.mkv"))[8, 8].astype(int), rgb, atol=3)


def test_an_imagej_stack_with_one_directory_has_all_its_frames():
    """How ImageJ saves every stack over 4 GB."""
    tifffile.imwrite("a.tif", noise(6, 40, 50), imagej=True, truncate=True, metadata={"axes": "TYX"})
    assert len(list(lf.io.read_frames("a.tif"))) == 6


def test_a_hyperstacks_channels_are_not_frames():
    tifffile.imwrite("a.tif", noise(6, 2, 40, 50), imagej=True, metadata={"axes": "TCYX"})
    assert [frame.shape for frame in lf.io.read_frames("a.tif")] == [(40, 50, 2)] * 6


def test_an_ome_tiff_with_channels_is_one_image():
    tifffile.imwrite("a.ome.tif", noise(5, 40, 50), metadata={"axes": "CYX"})
    assert lf.io.read_image("a.ome.tif").shape == (40, 50, 5)


def test_tifffile_array_of_21_classes():
    tifffile.imwrite("a.tif", np.random.default_rng(0).random((40, 50, 21), np.float32))
    assert lf.io.read_image("a.tif").shape == (40, 50, 21)


@pytest.mark.parametrize("bands", [3, 60])
def test_a_tiff_that_names_its_last_axis_channels(bands):
    tifffile.imwrite("a.tif", noise(40, 50, bands), metadata={"axes": "YXC"}, photometric="minisblack")
    np.testing.assert_array_equal(lf.io.read_image("a.tif"), noise(40, 50, bands))


def test_a_deep_stack_is_not_an_image_of_bands():
    tifffile.imwrite("a.tif", noise(60, 50, 40))
    with pytest.raises(ValueError, match="several frames"):
        lf.io.read_image("a.tif")


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_slice_that_kept_the_description_of_its_stack(compression):
    tifffile.imwrite("a.tif", noise(6, 40, 50), imagej=True, metadata={"axes": "ZYX"})
    with Image.open("a.tif") as stack:
        stack.save("b.tif", compression=compression, description=stack.tag_v2[270])
    np.testing.assert_array_equal(lf.io.read_image("b.tif"), noise(6, 40, 50)[0])


@pytest.mark.parametrize("is_one_directory", [False, True])
def test_an_imagej_stack_that_is_cut_short(is_one_directory):
    tifffile.imwrite(
        "a.tif", noise(6, 40, 50), imagej=True, truncate=is_one_directory, metadata={"axes": "ZYX"}
    )
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:7000])
    with pytest.raises(ValueError, match="cut short"):
        lf.io.read_volume("a.tif")


def test_jpeg_2000_keeps_16_bit_colour():
    Path("a.jp2").write_bytes(imagecodecs.jpeg2k_encode(noise(20, 30, 3, dtype=np.uint16), level=0))
    np.testing.assert_array_equal(lf.io.read_image("a.jp2"), noise(20, 30, 3, dtype=np.uint16))


def unknown(pixels):
    return np.ma.getmaskarray(pixels) | np.isnan(np.asarray(pixels, float))


def nodata(text):
    return {"metadata": None, "extratags": [(42113, "s", 0, text, True)]}


@pytest.mark.parametrize(("dtype", "text"), [("f4", "-3.4028234663852886e+38"), ("i2", "32767")])
def test_the_missing_tiles_of_a_sparse_geotiff_are_no_data(dtype, text):
    """GDAL's SPARSE_OK=TRUE."""
    tiles = iter([np.full((32, 32), 5, dtype), None, None, None])
    layout = {"shape": (64, 64), "dtype": dtype, "tile": (32, 32), "compression": "zlib"}
    tifffile.imwrite("a.tif", tiles, **layout, **nodata(text))
    assert unknown(lf.io.read_image("a.tif")).sum() == 3 * 32 * 32


# By GDAL 3.10.3 with COMPRESS=LERC: 16×16 float32 fives, whose top four rows are NaN, the no-data value.
LERC = (
    "SUkqAAgAAAAOAAABAwABAAAAEAAAAAEBAwABAAAAEAAAAAIBAwABAAAAIAAAAAMBAwABAAAAR4gAAAYBAwABAAAAAQAAABEBBAAB"
    "AAAAMAEAABUBAwABAAAAAQAAABYBAwABAAAAEAAAABcBBAABAAAATgAAABwBAwABAAAAAQAAAFMBAwABAAAAAwAAAICkAgByAAAA"
    "vgAAAIGkAgAEAAAAbmFuAPLFBAACAAAAtgAAAAAAAAAEAAAAAAAAADxHREFMTWV0YWRhdGE+CiAgPEl0ZW0gbmFtZT0iQ09NUFJF"
    "U1NJT05fUkVWRVJTSUJJTElUWSIgZG9tYWluPSJJTUFHRV9TVFJVQ1RVUkUiPkxPU1NMRVNTPC9JdGVtPgo8L0dEQUxNZXRhZGF0"
    "YT4KAExlcmMyIAQAAADpZ9jrEAAAABAAAAABAAAAwAAAAAgAAABOAAAABgAAAAAAAAAAAAAAAAAAAAAAFEAAAAAAAAAUQAgAAAD4"
    "/wDo//8AgA=="
)


def test_lerc_keeps_its_gaps():
    Path("a.tif").write_bytes(base64.b64decode(LERC))
    assert unknown(lf.io.read_image("a.tif")).sum() == 64


@pytest.mark.parametrize("text", ["-3.40282e+38", "-3.402823e+38"])
def test_a_rounded_float_limit_is_no_data_as_in_gdal(text):
    pixels = np.ones((8, 8), np.float32)
    pixels[0] = np.finfo(np.float32).min
    tifffile.imwrite("a.tif", pixels, **nodata(text))
    assert unknown(lf.io.read_image("a.tif")).sum() == 8


def test_a_no_data_value_as_old_windows_tools_print_it():
    tifffile.imwrite("a.tif", np.ones((8, 8), np.float32), **nodata("1.#QNAN"))
    assert lf.io.read_image("a.tif").shape == (8, 8)


def test_a_georeferenced_result_lies_on_its_input_whatever_the_orientation():
    """GDAL ignores the Orientation tag, so the geo tags are about the rows as stored."""
    tags = [
        (33550, "d", 3, (10, 10, 0), True),
        (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0), True),
        (274, "H", 1, 4, True),
    ]
    tifffile.imwrite("a.tif", noise(20, 30), metadata=None, extratags=tags)
    lf.io.write_image("b.tif", lf.io.read_image("a.tif"), like="a.tif")
    np.testing.assert_array_equal(tifffile.imread("b.tif"), tifffile.imread("a.tif"))


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_tiff_in_another_colour_space(mode):
    picture = data.coffee()[::4, ::4]
    Image.fromarray(picture).convert(mode).save("a.tif")
    assert np.abs(lf.io.read_image("a.tif").astype(int) - picture).mean() < 3


def test_tiff_with_a_palette_and_alpha():
    Image.fromarray(data.coffee()[:40, :50]).quantize(64).convert("PA").save("a.tif")
    assert lf.io.read_image("a.tif").shape in [(40, 50, 3), (40, 50, 4)]


def test_tiff_that_claims_more_rows_than_it_holds():
    tifffile.imwrite("a.tif", data.camera()[:100], compression="zlib", rowsperstrip=10)
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        tiff.pages[0].tags["ImageLength"].overwrite(600)
    with pytest.raises(ValueError, match="cut short"):
        lf.io.read_image("a.tif")


@pytest.mark.parametrize(("dtype", "void"), [(np.uint8, 255), (np.uint16, 0)])
def test_a_grey_png_with_a_no_data_value_keeps_its_labels(dtype, void):
    """GDAL stores no-data in tRNS."""
    labels = np.repeat(np.array([10, 40, 70, void], dtype), 10)[:, None].repeat(40, 1)
    Image.fromarray(labels).save("a.png", transparency=void)
    assert lf.io.read_labels("a.png")[[0, 10, 20], 0].tolist() == [10, 40, 70]


def test_palette_labels_with_a_transparent_void_index():
    image = Image.fromarray(np.repeat(np.uint8([0, 1, 2]), 400).reshape(30, 40)).convert("P")
    image.putpalette([0, 0, 0, 0, 0, 255, 255, 0, 0] + [0] * 759)
    image.save("a.png", transparency=255)
    assert lf.io.read_labels("a.png")[::10, 0].tolist() == [0, 1, 2]


def test_a_kitti_png_with_a_no_data_value():
    Image.fromarray(np.uint16([[0, 512]])).save("a.png", transparency=0)
    np.testing.assert_array_equal(lf.io.read_disparity("a.png"), [[np.nan, 2]])


def test_a_16_bit_png_is_upright():
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(noise(20, 30, dtype=np.uint16)).save("a.png", exif=exif)
    assert lf.io.read_image("a.png").shape == (30, 20)


def test_a_16_bit_png_is_subject_to_pillows_limit(monkeypatch):
    lf.io.write_image("a.png", noise(20, 30, dtype=np.uint16))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(ValueError, match=r"a\.png"):
        lf.io.read_image("a.png")


def test_each_image_of_a_pgm_has_its_own_header():
    """pgm(5), and what `ffmpeg -f image2pipe` writes."""
    frames = noise(2, 20, 30)
    Path("a.pgm").write_bytes(b"".join(b"P5\n30 20\n255\n" + frame.tobytes() for frame in frames))
    np.testing.assert_array_equal(list(lf.io.read_frames("a.pgm")), frames)


def test_mirrored_video_is_not_upside_down():
    lf.io.write_frames("a.mp4", [data.coffee()[::4, ::4]] * 3)
    raw = bytearray(Path("a.mp4").read_bytes())
    matrix = raw.index(b"tkhd") + 44
    raw[matrix : matrix + 4] = (-65536).to_bytes(4, "big", signed=True)  # ffmpeg -display_hflip
    Path("b.mp4").write_bytes(raw)
    plain, mirrored = (next(lf.io.read_frames(name)) for name in ("a.mp4", "b.mp4"))
    assert np.array_equal(mirrored, plain[:, ::-1])


@pytest.mark.parametrize("suffix", [".ts", ".m2ts", ".3gp"])
def test_common_video_suffixes(suffix):
    with av.open(f"a{suffix}", "w") as container:
        stream = container.add_stream("h264", 25, width=64, height=48, pix_fmt="yuv420p")
        for _ in range(5):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(data.coffee()[:48, :64].copy(), format="rgb24"))
            )
        container.mux(stream.encode())
    assert len(list(lf.io.read_frames(f"a{suffix}"))) == 5


def test_short_mkv_that_lost_a_third_of_its_frames():
    lf.io.write_frames("a.mkv", (np.roll(data.coffee()[:200, :200], i, 0) for i in range(30)))
    raw = Path("a.mkv").read_bytes()
    Path("b.mkv").write_bytes(raw[: int(0.68 * len(raw))])
    with pytest.raises(ValueError, match="cut short"):
        list(lf.io.read_frames("b.mkv"))


def test_jfif_in_a_folder_is_not_skipped():
    lf.io.write_image("0.jpg", data.coffee()[:40, :50])
    shutil.copy("0.jpg", "1.jfif")
    assert len(list(lf.io.read_frames("."))) == 2


def test_folder_named_by_timestamps_is_in_time_order():
    for index, stamp in enumerate([1305031102.175304, 1305031102.2113, 1305031102.243211, 1305031102.3]):
        lf.io.write_image(f"{stamp}.png", np.full((4, 4), index, np.uint8))
    assert [frame[0, 0] for frame in lf.io.read_frames(".")] == [0, 1, 2, 3]
