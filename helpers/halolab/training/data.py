"""Fashion-MNIST: the subset that ships with the course, or the full set from a folder."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.training import idx

FORMAT = 1
SUBSET = Path(__file__).with_name("fashion_mnist.npz")
IMAGE_SHAPE = 28, 28
CLASSES = (
    "T-shirt",
    "trousers",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)


class Examples:
    """Images of 28 x 28 bytes, each with its class. `examples[:100]` is the first hundred."""

    def __init__(self, images: Any, labels: Any) -> None:
        images, labels = np.asarray(images), np.asarray(labels)
        if images.dtype != np.uint8 or images.shape[1:] != IMAGE_SHAPE:
            raise HalolabError(
                f"Images must be uint8 of shape (N, 28, 28), not {images.dtype} {images.shape}."
            )
        if labels.shape != (len(images),):
            raise HalolabError(f"There are {len(images):,} images, but labels of {labels.shape}.")
        if not 0 < len(images) <= idx.MAX_ITEMS:
            raise HalolabError(f"There must be 1 to {idx.MAX_ITEMS:,} images, not {len(images):,}.")
        if (strays := labels[~np.isin(labels, range(len(CLASSES)))]).size:
            raise HalolabError(f"A label must be 0 to {len(CLASSES) - 1}, not {strays[0]}.")
        self.images, self.labels = images.copy(), labels.astype(np.int32)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Any) -> "Examples":
        picks = np.atleast_1d(np.arange(len(self))[which])
        return Examples(self.images[picks], self.labels[picks])

    def __repr__(self) -> str:
        return f"<{len(self):,} labelled images>"


def require_examples(given: object) -> None:
    if not isinstance(given, Examples):
        raise HalolabError(
            f"Give images with their labels, not a {type(given).__name__}: one of the two that "
            "training.fashion_mnist() returns, or training.Examples(images, labels)."
        )


class Split(NamedTuple):
    train: Examples
    test: Examples


def fashion_mnist(folder: str | os.PathLike[str] | None = None) -> Split:
    """Images to learn from, and others to be tested on. Nothing is downloaded.

    Without a folder they are the course's subset. A folder must hold the four original files.
    """
    if folder is None:
        return read_subset(SUBSET)
    if not isinstance(folder, str | os.PathLike):
        raise HalolabError(f"folder must be a path, not {folder!r}.")
    place = Path(os.path.expanduser(folder))
    if not os.path.isdir(place):
        raise HalolabError(f"{place} is not a folder. Give the one with Fashion-MNIST's files.")
    return Split(_read_originals(place, "train"), _read_originals(place, "t10k"))


def _read_originals(folder: Path, part: str) -> Examples:
    images = idx.find(folder, f"{part}-images-idx3-ubyte")
    labels = idx.find(folder, f"{part}-labels-idx1-ubyte")
    arrays = idx.read(images, IMAGE_SHAPE), idx.read(labels, ())
    try:
        return Examples(*arrays)
    except HalolabError as error:
        raise HalolabError(f"{labels} does not go with {images.name}. {error}") from None


def read_subset(path: Path) -> Split:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            if (version := int(arrays["format"])) != FORMAT:
                raise HalolabError(
                    f"{path} has format {version}, and this halolab reads format {FORMAT}."
                )
            parts = ((arrays[f"{part}_images"], arrays[f"{part}_labels"]) for part in Split._fields)
            return Split(*(Examples(*part) for part in parts))
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise HalolabError(f"Cannot read {path} ({error}). Install halolab again.") from None
