"""Read the IDX files that Fashion-MNIST comes in, gzipped or not."""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator.values import Array

MAX_ITEMS = 1_000_000
_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"


def find(folder: Path, name: str) -> Path:
    """Some unpackers write `train-images.idx3-ubyte`, or put each file in a folder of its name."""
    spellings = name, name.replace("-idx", ".idx")
    places = [place for each in spellings for place in (each, f"{each}.gz", f"{name}/{each}")]
    if found := next((folder / place for place in places if (folder / place).is_file()), None):
        return found
    raise HalolabError(
        f"{folder} has neither {name} nor {name}.gz. Give the folder that holds Fashion-MNIST's "
        "four original files."
    )


def read(path: Path, item_shape: tuple[int, ...]) -> Array:
    """The file's items. Whether it is gzipped is told from its bytes, not from its name."""
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(_GZIP)
            return _parse(gzip.GzipFile(fileobj=file) if is_packed else file, path, item_shape)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise HalolabError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    except OSError as error:
        raise HalolabError(f"Cannot read {path}: {error.strerror}.") from None


def _parse(file: BufferedIOBase, path: Path, item_shape: tuple[int, ...]) -> Array:
    axes, what = 1 + len(item_shape), "images" if item_shape else "labels"
    header = file.read(4 + 4 * axes)
    if len(header) < 4 + 4 * axes or header[:4] != _UNSIGNED_BYTES + bytes([axes]):
        raise HalolabError(f"{path} is not an IDX file of {what}: it starts with {header[:12]!r}.")
    count, *sides = struct.unpack(f">{axes}I", header[4:])
    if tuple(sides) != item_shape:
        raise HalolabError(f"{path} has images of {tuple(sides)}; the network takes {item_shape}.")
    if not 0 < count <= MAX_ITEMS:
        raise HalolabError(f"{path} says that it has {count:,} {what}, not 1 to {MAX_ITEMS:,}.")
    size = count * math.prod(item_shape)
    data = file.read(size + 1)
    if len(data) != size:
        fault = "is cut short" if len(data) < size else "goes on past its end"
        raise HalolabError(f"{path} {fault}: {count:,} {what} take {size:,} bytes. Copy it again.")
    return np.frombuffer(data, np.uint8).reshape(count, *item_shape)
