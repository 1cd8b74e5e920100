"""The ways to give a tensor on the command line."""

import io

import numpy as np
import pytest
from onnx import numpy_helper
from PIL import Image

from support.command import assert_close, normal
from support.onnx_graph import Graph
from support.pictures import encoded

X = normal(2, 3, 4)
RGB = np.random.RandomState(0).randint(0, 256, (6, 8, 3), np.uint8)


def echo(hexrun, *arrays, names=None, fixed=False):
    """Saves a model whose outputs are its inputs."""
    g = Graph()
    names = names or [None] * len(arrays)
    inputs = [g.input(array, name, fixed) for array, name in zip(arrays, names, strict=True)]
    return g.save(hexrun, *inputs)[:2]


@pytest.mark.parametrize(
    "array",
    [
        X,
        np.asfortranarray(X),
        X.astype(">f4"),
        X[:, :0],
        X.astype(np.float16),
        X > 0,
        np.array(7),
        np.uint8([1, 255]),
    ],
    ids=lambda array: f"{array.dtype.str}{array.shape}",
)
def test_npy(hexrun, tmp_path, array):
    native = array.astype(array.dtype.newbyteorder("="))
    np.save(tmp_path / "a=b 数据.npy", array)
    (got,) = hexrun.outputs(*echo(hexrun, native), "--input", "a=b 数据.npy")
    assert (got.dtype, got.shape, got.tolist()) == (native.dtype, native.shape, native.tolist())


def test_an_onnx_tensor(hexrun, tmp_path):
    (tmp_path / "input_0.pb").write_bytes(
        numpy_helper.from_array(X, "its name").SerializeToString()
    )
    assert_close(hexrun.outputs(*echo(hexrun, X), "--input", "input_0.pb")[0], X)


def test_literals_bind_by_name_and_then_in_order(hexrun):
    model = echo(hexrun, np.float32([[0]]), np.array(0), np.array([True]), names=["a", "b=c", "d"])
    got = hexrun.outputs(
        *model,
        "--input",
        "2x2xf32:1, 2,3,-4e1",
        "--input",
        "3xbool:true",
        "--input",
        f"b=c=i64:{2**63 - 1}",
    )
    assert [one.tolist() for one in got] == [[[1, 2], [3, -40]], 2**63 - 1, [True] * 3]


def test_shapes_are_filled_from_the_seed(hexrun):
    options = [*echo(hexrun, X, np.int32([0])), "--shape", "x0=2x30x4", "--shape", "x1=50"]
    floats, integers = hexrun.outputs(*options)
    assert floats.shape == (2, 30, 4)
    assert -1 <= floats.min() < -0.9 < 0.9 < floats.max() <= 1
    assert set(integers) == {0, 1}
    assert np.array_equal(hexrun.outputs(*options)[0], floats)
    assert not np.array_equal(hexrun.outputs(*options, "--seed", 5)[0], floats)


def test_with_no_input_a_known_shape_is_filled_aloud(hexrun):
    assert "seeded values fill 'x0' f32[2,3,4]" in hexrun(*echo(hexrun, X, fixed=True)).stderr
    assert "input 'x0' (f32[?,?,?]) is missing" in hexrun.fails(3, *echo(hexrun, X))


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (saved(X.astype(np.int32)), "the tensor has the type i32, but the model needs f32"),
        (saved(X[:1]), "the tensor has the shape [1,3,4], but the model needs [2,3,4]"),
        (saved(X)[:-1], "truncated"),
        (saved(X)[:20], "truncated"),
        (saved(np.array(["a"])), "element type '<U1'"),
        (b"", "empty"),
        (b"1,2,3", "not a .npy file"),
        (encoded(Image.fromarray(RGB), "PNG")[:-40], "the PNG is damaged or truncated"),
        (encoded(Image.fromarray(RGB), "JPEG")[:-20], "cannot read the JPEG"),
        (encoded(Image.fromarray(RGB), "PNG"), "needs [2,3,4]|1 or 3 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file(hexrun, tmp_path, contents, words):
    (tmp_path / "file").write_bytes(contents)
    message = hexrun.fails(3, *echo(hexrun, X, names=["image"], fixed=True), "--input", "file")
    assert "input 'image'" in message
    assert any(word in message for word in words.split("|"))


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--input", "imgae=1xf32:0"], 3, "no input 'imgae'; did you mean 'image'?"),
        (["--input", "gone.npy"], 3, "cannot read 'gone.npy': No such file"),
        (["--input", "2xf32:1,2,3"], 2, "3 values, but the shape [2] takes 2"),
        (["--input", "1xu8:256"], 2, "'256' is out of range"),
        (["--input", "1xf32:1", "--input", "1xf32:1"], 2, "none is left"),
        (["--input", "image=1xf32:1", "--shape", "image=1"], 2, "given twice"),
        (["--shape", "image=-1"], 2, "'-1' is not a natural number"),
        (["--shape", "image=1..4"], 2, "only 'hexrun bench'"),
        (["--shape", "image=5..5x1..3"], 2, "differ in length"),
        (["--shape", "image=1", "--mean", "5"], 2, "no input is one"),
        (["--shape", "image=2", "--lod", "image=0,2"], 3, "which this model does not take"),
        (["--shape", "image=1", "--top", "1"], 3, "two classes or more"),
        (["--shape", "image=1", "--fetch", "ghost"], 3, "no tensor 'ghost'"),
    ],
)
def test_a_bad_argument(hexrun, options, code, words):
    assert words in hexrun.fails(code, *echo(hexrun, normal(1), names=["image"]), *options)


def picture(hexrun, contents, *options, like=None):
    (hexrun.folder / "picture").write_bytes(contents)
    model = echo(hexrun, normal(1, 3, 1, 1) if like is None else like, fixed=like is not None)
    return hexrun.outputs(*model, "--input", "picture", *options)[0]


def planes(image):
    return np.asarray(image.convert("RGB")).transpose(2, 0, 1)[None] / 255


def test_a_picture_is_cropped_and_normalised(hexrun):
    png = encoded(Image.fromarray(RGB), "PNG")
    got = picture(
        hexrun, png, "--crop", "2x4", "--white", 255, "--mean", "1,2,3", "--std", "2,4,8", "--bgr"
    )
    assert_close(got[0], ((RGB[2:4, 2:6] - [1.0, 2, 3]) / [2, 4, 8]).transpose(2, 0, 1)[::-1])
    assert "larger than the picture" in hexrun.fails(
        3, "--model", "model.onnx", "--input", "picture", "--crop", 7
    )


def test_a_picture_takes_the_models_layout_size_and_type(hexrun):
    image = Image.fromarray(RGB)
    png = encoded(image, "PNG")
    assert np.array_equal(picture(hexrun, png, like=RGB[None]), RGB[None])
    grey = picture(hexrun, png, like=normal(1, 1, 6, 8))
    np.testing.assert_allclose(grey[0, 0], np.asarray(image.convert("L")) / 255, atol=0.51 / 255)
    assert picture(hexrun, png, like=normal(1, 3, 20, 10)).shape == (1, 3, 20, 10)


@pytest.mark.parametrize(("side", "width"), [(1, 1), (20, 30), (47, 71), (59, 89), (101, 153)])
def test_resizing_matches_pillow(hexrun, side, width):
    image = Image.fromarray(np.random.RandomState(0).randint(0, 256, (60, 91, 3), np.uint8))
    got = picture(hexrun, encoded(image, "PNG"), "--resize", side)
    np.testing.assert_allclose(
        got, planes(image.resize((width, side), Image.BILINEAR)), atol=1.01 / 255
    )


def test_transparency_is_white_and_16_bits_are_scaled(hexrun):
    assert picture(hexrun, encoded(Image.new("RGBA", (2, 2), (9, 9, 9, 0)), "PNG")).min() == 1
    assert_close(
        picture(hexrun, encoded(Image.new("I;16", (1, 1), 51 * 257), "PNG")).ravel(), [0.2] * 3
    )


def test_half_transparent_black_is_mid_grey(hexrun):
    png = encoded(Image.new("RGBA", (1, 1), (0, 0, 0, 128)), "PNG")
    assert_close(picture(hexrun, png, "--white", 255).ravel(), [127] * 3)


def test_an_open_first_axis_of_three_is_a_batch_of_grey_pictures(hexrun, tmp_path):
    (tmp_path / "picture").write_bytes(encoded(Image.fromarray(RGB), "PNG"))
    assert hexrun.outputs(*echo(hexrun, X), "--input", "picture")[0].shape == (1, 6, 8)


def test_pixels_that_do_not_fit_an_integer_input_are_refused(hexrun):
    like = RGB[None].astype(np.int8)
    got = picture(hexrun, encoded(Image.fromarray(RGB), "PNG"), "--mean", 128, like=like)
    assert np.array_equal(got[0], RGB.astype(int) - 128)
    assert "do not fit i8" in hexrun.fails(3, "--model", "model.onnx", "--input", "picture")
