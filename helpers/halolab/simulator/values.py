"""PTX's types and literals as NumPy values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from halolab.simulator.ptx import type_size

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Pointee = TypeVar("Pointee", covariant=True)

WARP = 32
MAX_SHARED_BYTES = 48 << 10  # for one block
LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)
EVERYONE: Array = np.ones((1, 1), bool)  # the mask in which all threads are active

DTYPES: dict[str, DType] = {
    f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
    for letter, kind in (("b", "u"), ("u", "u"), ("s", "i"), ("f", "f"))
    for bits in (8, 16, 32, 64)
    if kind != "f" or bits > 16
} | {"pred": np.dtype(bool)}
# NumPy has no bfloat16, so 16-bit floats and their pairs are held as bits.
HALVES = {"f16": "u2", "bf16": "u2", "f16x2": "u4", "bf16x2": "u4"}
DTYPES |= {kind: np.dtype(bits) for kind, bits in HALVES.items()}
UNSIGNED: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED: dict[int, DType] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


class UnsupportedError(Exception):
    """The simulator has no implementation of an instruction or of one of its forms."""


def is_float(ptx_type: str) -> bool:
    return ptx_type in HALVES or ptx_type in ("f32", "f64")


def is_literal(text: str) -> bool:
    return re.match(r"-?\d", text) is not None


def literal(text: str, ptx_type: str) -> Array:
    """A literal such as 12, 0xFF or 0f3F800000 as a (1, 1) array of the given type."""
    dtype = DTYPES[ptx_type]
    if text[:2].lower() in ("0f", "0d"):
        size = 4 if text[1] in "fF" else 8
        value = np.full((1, 1), int(text[2:], 16), UNSIGNED[size]).view(f"f{size}")
        return value.astype(dtype) if dtype.kind == "f" else value.view(dtype)
    if dtype.kind == "f":
        return np.full((1, 1), float(text), dtype)
    number = int(text.rstrip("uU"), 0)
    if dtype.kind == "b":
        return np.full((1, 1), number != 0)
    size = type_size(ptx_type)
    return np.full((1, 1), number % (1 << 8 * size), UNSIGNED[size]).view(dtype)


@dataclass(frozen=True)
class Struct(Generic[Pointee]):
    """An argument that is passed by value, and what its members point to."""

    data: bytes
    pointers: Mapping[int, Pointee]  # by the offset of each member


def with_pointers(struct: bytes, addresses: dict[int, int]) -> bytes:
    """A struct's bytes with an address written at each offset."""
    data = bytearray(struct)
    for offset, address in addresses.items():
        data[offset : offset + 8] = address.to_bytes(8, "little")
    return bytes(data)


def resize(value: Array, size: int) -> Array:
    """Truncate a value to `size` bytes, or extend it as its own sign asks."""
    if value.itemsize == size:
        return value
    if value.dtype.kind == "f":
        value = value.view(UNSIGNED[value.itemsize])
    return value.astype(SIGNED[size] if value.dtype.kind == "i" else UNSIGNED[size])


def spread(value: Array, shape: tuple[int, ...]) -> Array:
    """`value` broadcast to `shape`, without NumPy's overhead when it has that shape already."""
    return value if value.shape == shape else np.broadcast_to(value, shape)


def by_warp(value: Array, threads: int, fill: int) -> Array:
    """Reshape to (blocks, warps, 32). Lanes that a block's last warp lacks hold `fill`."""
    value = spread(value, (len(value), threads))
    if missing := -threads % WARP:
        value = np.concatenate([value, np.full((len(value), missing), fill, value.dtype)], axis=1)
    return value.reshape(len(value), -1, WARP)
