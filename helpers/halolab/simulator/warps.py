"""Instructions through which the lanes of a warp see each other."""

import numpy as np

from halolab.simulator.frame import Frame, Step
from halolab.simulator.operands import Operands
from halolab.simulator.ptx import Instruction
from halolab.simulator.values import WARP, Array, UnsupportedError, by_warp, spread

_LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def _lanes(frame: Frame, value: Array) -> Array:
    """For each thread, the values of all 32 lanes of its warp, on a new last axis."""
    threads = frame.context.batch.threads
    return by_warp(value, threads, 0)[:, np.arange(threads) // WARP]


def _ballot(frame: Frame, condition: Array) -> Array:
    threads = frame.context.batch.threads
    bits = (by_warp(condition & frame.mask, threads, 0) * _LANE_BITS).sum(-1, dtype=np.uint32)
    ballots: Array = bits[:, np.arange(threads) // WARP]
    return ballots


def shuffle(instruction: Instruction, operands: Operands) -> Step:
    mode = instruction.modifiers[-2]
    writers = [operands.writer(name) for name in instruction.operands[0].split("|")]
    value, amount, bounds = (operands.reader(name, "s32") for name in instruction.operands[1:4])

    def step(frame: Frame) -> None:
        batch = frame.context.batch
        thread = np.arange(batch.threads)[None, :]
        lane, by, segment = thread % WARP, amount(frame) & 31, bounds(frame) >> 8 & 31
        limit = lane & segment | bounds(frame) & 31 & ~segment
        source = {
            "up": lane - by,
            "down": lane + by,
            "bfly": lane ^ by,
            "idx": lane & segment | by & ~segment,
        }[mode]
        valid = source >= limit if mode == "up" else source <= limit
        source = np.minimum(thread - lane + np.where(valid, source, lane), batch.threads - 1)
        values = spread(value(frame), batch.shape)
        moved = np.take_along_axis(values, spread(source, batch.shape), axis=1)
        for write, result in zip(writers, (moved, valid), strict=False):
            write(frame, result)

    return step


def vote(instruction: Instruction, operands: Operands) -> Step:
    mode = instruction.modifiers[-2]
    write = operands.writer(instruction.operands[0])
    condition = operands.reader(instruction.operands[1], "pred")
    members = operands.reader((*instruction.operands, "-1")[2], "b32")

    def step(frame: Frame) -> None:
        yes = _ballot(frame, condition(frame)) & members(frame)
        no = _ballot(frame, ~condition(frame)) & members(frame)
        results = {"ballot": yes, "any": yes != 0, "all": no == 0, "uni": (yes == 0) | (no == 0)}
        write(frame, results[mode])

    return step


def active_mask(instruction: Instruction, operands: Operands) -> Step:
    write = operands.writer(instruction.operands[0])
    return lambda frame: write(frame, _ballot(frame, frame.mask))


def combine(instruction: Instruction, operands: Operands) -> Step:
    """`redux` and `match.any`: a result computed from the values of all participating lanes."""
    reductions: dict[str, np.ufunc] = {
        "add": np.add,
        "min": np.minimum,
        "max": np.maximum,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
    }
    mode = next((m for m in instruction.modifiers if m in (*reductions, "any")), None)
    if mode is None:
        raise UnsupportedError
    write = operands.writer(instruction.operands[0])
    value = operands.reader(instruction.operands[1], instruction.modifiers[-1])
    members = operands.reader(instruction.operands[2], "b32")

    def step(frame: Frame) -> None:
        present = (_ballot(frame, frame.mask) & members(frame))[..., None] & _LANE_BITS != 0
        own, others = value(frame)[..., None], _lanes(frame, value(frame))
        if mode == "any":
            write(frame, ((present & (others == own)) * _LANE_BITS).sum(-1, dtype=np.uint32))
        else:
            neutral = np.zeros_like(own) if mode in ("add", "xor") else own
            taking_part = np.where(present, others, neutral)
            write(frame, reductions[mode].reduce(taking_part, axis=-1, dtype=own.dtype))

    return step


def warp_barrier(instruction: Instruction, operands: Operands) -> Step:
    def step(frame: Frame) -> None:
        for observer in frame.context.observers:
            observer.on_warp_barrier(frame.mask)

    return step
