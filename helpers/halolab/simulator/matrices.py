"""mma.sync and ldmatrix, in which the 32 lanes of a warp hold one matrix among them."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from halolab.simulator import accesses, dataflow, tensor_sums
from halolab.simulator.frame import Frame, Step
from halolab.simulator.operands import Operands, elements
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.tags import Tag, tag_bits
from halolab.simulator.values import WARP, Array, UnsupportedError, by_warp, spread

_DEPTHS = {"f16": (8, 16), "bf16": (8, 16), "tf32": (4, 8)}  # K, for each type of operand
_LANE = np.arange(WARP)
_GROUP, _MEMBER = _LANE[:, None] // 4, _LANE[:, None] % 4


class Fragment(NamedTuple):
    """For each lane and each of its elements, the place in the matrix."""

    rows: Array
    cols: Array
    per_word: int
    held_at: Array  # the reverse: for each place, the number of its element among the warp's

    def gather(self, held: Array) -> Array:
        """From (..., lane, element) to (..., row, column)."""
        return held.reshape(*held.shape[:-2], -1).take(self.held_at, axis=-1)

    def scatter(self, matrix: Array) -> Array:
        return matrix[..., self.rows, self.cols]


@cache
def fragments(depth: int, per_word: int, sums_per_word: int) -> tuple[Fragment, Fragment, Fragment]:
    """Those of A (16 x K), B (K x 8) and the sums (16 x 8), as the PTX manual lays them out."""

    def laid_out(rows: Array, cols: Array, per_word: int) -> Fragment:
        rows, cols = np.broadcast_arrays(rows, cols)
        order = np.argsort(rows * (cols.max() + 1) + cols, axis=None)
        return Fragment(rows, cols, per_word, order.reshape(rows.max() + 1, -1))

    word, within = np.divmod(np.arange(depth // 2), per_word)
    a = laid_out(_GROUP + 8 * (word % 2), (word // 2 * 4 + _MEMBER) * per_word + within, per_word)
    word, within = np.divmod(np.arange(depth // 4), per_word)
    b = laid_out((word * 4 + _MEMBER) * per_word + within, _GROUP, per_word)
    word, within = np.divmod(np.arange(4), 2)
    return a, b, laid_out(_GROUP + 8 * word, 2 * _MEMBER + within, sums_per_word)


def depth_of(instruction: Instruction) -> int:
    shape = re.search(r"\.m16n8k(\d+)\.row\.col\.", instruction.name)
    return int(shape[1]) if shape else 0


def flops(instruction: Instruction) -> int:
    """For each thread."""
    return 2 * 16 * 8 * depth_of(instruction) // WARP


def _by_lane(frame: Frame, values: list[Array]) -> Array:
    """One array of (blocks, warps, lane, register)."""
    threads = frame.context.batch.threads
    return np.stack(np.broadcast_arrays(*(by_warp(value, threads, 0) for value in values)), axis=-1)


def _by_thread(frame: Frame, held: Array) -> list[Array]:
    """The reverse."""
    flat = held.reshape(len(held), -1, held.shape[-1])[:, : frame.context.batch.threads]
    return [np.ascontiguousarray(flat[..., i]) for i in range(flat.shape[-1])]


def _elements(words: Array, per_word: int) -> Array:
    return np.ascontiguousarray(words).view(f"u{4 // per_word}")


def _words(held: Array) -> Array:
    return np.ascontiguousarray(held).view(np.uint32)


def _origins(frame: Frame, tags: list[Tag | None], per_word: int) -> Array:
    """The origin of each element in some registers, by lane."""
    nothing = Tag(np.zeros((1, 1), np.uint32), np.zeros((1, 1), np.int64))
    bits = _by_lane(frame, [(tag or nothing).bits for tag in tags])
    origins = _by_lane(frame, [(tag or nothing).origin for tag in tags])
    return np.where(_elements(bits, per_word), origins.repeat(per_word, axis=-1), 0)


def _tags(frame: Frame, origins: Array, per_word: int) -> list[Tag | None]:
    """The reverse."""
    bits = _words(-(origins != 0).astype(f"u{4 // per_word}"))
    of_words = origins.reshape(*origins.shape[:-1], -1, per_word).max(axis=-1)
    return list(map(tag_bits, _by_thread(frame, bits), _by_thread(frame, of_words)))


def require_whole_warps(frame: Frame, location: Location) -> None:
    batch = frame.context.batch
    present = by_warp(frame.mask, batch.threads, 0).sum(axis=-1)
    lanes = present[:, np.arange(batch.threads) // WARP]
    if (short := spread(frame.mask & (lanes < WARP), batch.shape)).any():
        first = batch.first_of(short)
        count = spread(lanes, batch.shape)[first]
        what = f"reaches a matrix instruction with {count} of its warp's 32 lanes"
        cause = "All must run it together, so no test that differs among them may stand before it."
        if first[1] // WARP == batch.threads // WARP:
            cause = f"All must run it together, and a block of {batch.threads} is not whole warps."
        frame.context.fault(batch.fault("partial-warp", location, short, what, cause))


def layout_of(instruction: Instruction) -> tuple[Fragment, Fragment, Fragment]:
    sum_kind, kind, other_kind, start_kind = instruction.modifiers[-4:]
    depth = depth_of(instruction)
    sums = ("f32", "f16") if kind == "f16" else ("f32",)
    is_plain = (kind, sum_kind) == (other_kind, start_kind) and len(instruction.operands) == 4
    if not is_plain or depth not in _DEPTHS.get(kind, ()) or sum_kind not in sums:
        raise UnsupportedError
    return fragments(depth, 1 if kind == "tf32" else 2, 1 if sum_kind == "f32" else 2)


def multiply(instruction: Instruction, operands: Operands) -> Step:
    layout = layout_of(instruction)
    sum_kind, kind = instruction.modifiers[-4:-2]
    writers = [operands.writer(name) for name in elements(instruction.operands[0])]
    readers = [operands.vector_reader(each, "b32") for each in instruction.operands[1:]]

    def step(frame: Frame) -> None:
        require_whole_warps(frame, frame.locate(instruction))
        a, b, c = (
            fragment.gather(_elements(_by_lane(frame, read(frame)), fragment.per_word))
            for fragment, read in zip(layout, readers, strict=True)
        )
        sums = _words(layout[2].scatter(tensor_sums.multiply_add(a, b, c, kind, sum_kind)))
        for write, value in zip(writers, _by_thread(frame, sums), strict=True):
            write(frame, value)

    return step


def multiplying(instruction: Instruction, operands: Operands, step: Step) -> Step:
    """A sum is tagged by its own start, its row of A and its column of B."""
    layout = layout_of(instruction)

    def result(frame: Frame, tags: dataflow.Tags) -> dataflow.Tags:
        origins, remaining = [], iter(tags)
        for fragment, operand in zip(layout, instruction.operands[1:], strict=True):
            own = [next(remaining) for _ in elements(operand)]
            origins.append(fragment.gather(_origins(frame, own, fragment.per_word)))
        a, b, c = origins
        products = np.maximum(a.max(axis=-1, keepdims=True), b.max(axis=-2, keepdims=True))
        return _tags(frame, layout[2].scatter(np.maximum(products, c)), layout[2].per_word)

    return dataflow.passing(instruction, operands, step, result)


def dealer(instruction: Instruction) -> Callable[[Array], Array]:
    """Lane 8 m + r has fetched row r of matrix m. Each lane is dealt two cells of every matrix."""
    if "m8n8" not in instruction.modifiers or instruction.modifiers[-1] != "b16":
        raise UnsupportedError
    matrix, within = np.divmod(np.arange(2 * len(elements(instruction.operands[0]))), 2)
    rows, cols = _GROUP, 2 * _MEMBER + within
    if "trans" in instruction.modifiers:
        rows, cols = cols, rows
    return lambda fetched: fetched[..., 8 * matrix + rows, cols]


def load(instruction: Instruction, operands: Operands) -> Step:
    deal, address = dealer(instruction), operands.address(instruction.operands[1])
    writers = [operands.writer(name) for name in elements(instruction.operands[0])]

    def step(frame: Frame) -> None:
        require_whole_warps(frame, frame.locate(instruction))
        has_row = np.arange(frame.context.batch.threads)[None, :] % WARP < 8 * len(writers)
        with frame.only(has_row):
            rows = accesses.fetch(frame, instruction, address(frame), 4, 4)
        dealt = _words(deal(_elements(_by_lane(frame, rows), 2)))
        for write, value in zip(writers, _by_thread(frame, dealt), strict=True):
            write(frame, value)

    return step


def loading(instruction: Instruction, operands: Operands, step: Step) -> Step:
    deal = dealer(instruction)
    writers = [operands.tag_writer(name) for name in elements(instruction.operands[0])]
    access = dataflow.addressing(instruction, operands, instruction.operands[1], step)

    def followed(frame: Frame) -> None:
        access(frame)
        cells = dataflow.tags_loaded(frame, instruction, 4, 4)
        tags: dataflow.Tags = [None] * len(writers)
        if any(cells):
            tags = _tags(frame, deal(_origins(frame, cells, 2)), 2)
        for write, tag in zip(writers, tags, strict=True):
            write(frame, tag)

    return followed
