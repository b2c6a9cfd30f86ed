"""The shipped subset, and folders of IDX files, good and bad."""

import gzip
import struct

import numpy as np
import pytest

from halolab import HalolabError, training
from halolab.training import data, make_subset

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 28, 28), np.uint8)
LABELS = np.arange(12, dtype=np.uint8) % 10


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + array.tobytes()


def fill(folder, name=str, pack=bytes):
    for part in ("train", "t10k"):
        for kind, array in (("images-idx3", IMAGES), ("labels-idx1", LABELS)):
            path = folder / name(f"{part}-{kind}-ubyte")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pack(idx(array)))
    return folder


def test_the_subset_is_small_balanced_and_credited():
    train, test = training.fashion_mnist()
    assert data.SUBSET.stat().st_size <= 2_000_000
    assert set(np.bincount(train.labels)) == {320} and set(np.bincount(test.labels)) == {100}
    assert not {i.tobytes() for i in train.images} & {i.tobytes() for i in test.images}
    assert "Zalando" in data.SUBSET.with_suffix(".LICENSE.txt").read_text()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        (str, bytes),
        ("{}.gz".format, gzip.compress),
        ("{}.gz".format, bytes),  # a browser unpacked it and kept the name
        (str, gzip.compress),
        (lambda name: name.replace("-idx", ".idx"), bytes),
        ("{0}/{0}".format, bytes),
    ],
)
def test_a_folder_in_any_usual_form(tmp_path, name, pack):
    for part in training.fashion_mnist(fill(tmp_path / "données 1", name, pack)):
        assert np.array_equal(part.images, IMAGES) and np.array_equal(part.labels, LABELS)


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("images-idx3", b"", "not an IDX file of images"),
        ("images-idx3", b"<html>Not found</html>", "starts with b'<html>"),
        ("images-idx3", idx(LABELS), "not an IDX file of images"),
        ("images-idx3", idx(IMAGES)[:-1], "cut short"),
        ("images-idx3", idx(IMAGES) + b"x", "past its end"),
        ("images-idx3", gzip.compress(idx(IMAGES))[:-9], "damaged or cut short"),
        ("images-idx3", gzip.compress(idx(IMAGES))[:-8] + bytes(8), "damaged"),
        ("images-idx3", idx(IMAGES, (12, 14, 56)), r"images of \(14, 56\)"),
        ("images-idx3", idx(IMAGES, (2**31, 28, 28)), "2,147,483,648 images"),
        ("labels-idx1", idx(LABELS[:5]), "There are 12 images"),
        ("labels-idx1", idx(LABELS + 3), "0 to 9, not 10"),
        ("labels-idx1", None, "has neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, kind, content, message):
    path = fill(tmp_path) / f"t10k-{kind}-ubyte"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(HalolabError, match=message) as error:
        training.fashion_mnist(tmp_path)
    assert path.name in str(error.value)


def test_what_is_not_a_folder(tmp_path):
    with pytest.raises(HalolabError, match="is not a folder"):
        training.fashion_mnist(tmp_path / "absent")


def test_the_script_makes_a_subset_with_a_version(tmp_path, monkeypatch):
    monkeypatch.setattr(make_subset, "PER_CLASS", {"train": 2, "test": 1})
    make_subset.write(training.fashion_mnist(fill(tmp_path)), path := tmp_path / "subset.npz")
    train, test = data.read_subset(path)
    assert np.array_equal(train.images, IMAGES) and np.array_equal(test.images, IMAGES[:10])
    monkeypatch.setattr(data, "FORMAT", 2)
    with pytest.raises(HalolabError, match="has format 1, and this halolab reads format 2"):
        data.read_subset(path)


@pytest.mark.parametrize(
    ("images", "labels"),
    [(IMAGES / 255, LABELS), (IMAGES[0], LABELS), (IMAGES, LABELS + 0.5), (IMAGES[:0], LABELS[:0])],
)
def test_own_examples_are_checked(images, labels):
    with pytest.raises(HalolabError):
        training.Examples(images, labels)
