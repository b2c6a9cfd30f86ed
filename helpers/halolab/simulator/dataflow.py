"""Carry tags through instructions. Each function here wraps the step that computes the value."""

from collections.abc import Callable
from typing import cast

import numpy as np

from halolab.simulator import arithmetic
from halolab.simulator.accesses import call_argument
from halolab.simulator.conversions import conversion
from halolab.simulator.events import Part
from halolab.simulator.frame import Frame, Pieces, Step
from halolab.simulator.operands import Operands, elements, split_address
from halolab.simulator.ptx import Instruction, type_size
from halolab.simulator.tags import Follower, Tag, choose, tag_bits, tag_whole
from halolab.simulator.values import DTYPES, Array, is_float

Wrapper = Callable[[Instruction, Operands, Step], Step]
Tags = list[Tag | None]
_HALVES_OF_A_WORD = np.uint32(0xFFFF), np.uint32(0xFFFF0000)
_ZERO = np.zeros((1, 1), np.uint8)


def _follower(frame: Frame) -> Follower:
    return cast(Follower, frame.context.follower)  # wrapped steps run only when there is one


def _bits(tag: Tag | None, kind: str) -> Array:
    """A tag's bits as a value of a PTX type, so that an instruction can act on them."""
    return tag.bits.view(DTYPES[kind]) if tag else _ZERO.astype(DTYPES[kind])


def passing(
    instruction: Instruction, operands: Operands, step: Step, result: Callable[[Frame, Tags], Tags]
) -> Step:
    """Wrap a step, given a function from the tags of its operands to those of its results."""
    target, *sources = instruction.operands
    writers = [operands.tag_writer(name) for name in elements(target)]
    readers = [operands.tag_reader(name) for source in sources for name in elements(source)]

    def followed(frame: Frame) -> None:
        if frame.tags:
            tags = [read(frame) for read in readers]
            results = result(frame, tags) if any(tags) else [None] * len(writers)
            for write, tag in zip(writers, results, strict=True):
                write(frame, tag)
        step(frame)

    return followed


def mixing(instruction: Instruction, operands: Operands, step: Step) -> Step:
    """Any tagged bit of any operand tags the whole result, or its own half of a pair."""
    if not instruction.operands or instruction.operands[0] not in operands.numbers:
        return step
    size = operands.size(instruction.operands[0])

    def result(frame: Frame, tags: Tags) -> Tags:
        return [tag_whole(_follower(frame).origin_of(tags), size)]

    def by_halves(frame: Frame, tags: Tags) -> Tags:
        union = _union(frame, tags)
        assert union
        low, high = (np.where(union.bits & half, half, 0) for half in _HALVES_OF_A_WORD)
        return [Tag(low | high, union.origin)]

    on_pairs = instruction.name.endswith("16x2")
    return passing(instruction, operands, step, by_halves if on_pairs else result)


def multiplying(instruction: Instruction, operands: Operands, step: Step) -> Step:
    """An integer times zero is zero. A float is not: it may be NaN."""
    kind = instruction.modifiers[-1]
    if is_float(kind):
        return mixing(instruction, operands, step)
    size = operands.size(instruction.operands[0])
    factors = [operands.reader(name, kind) for name in instruction.operands[1:3]]

    def result(frame: Frame, tags: Tags) -> Tags:
        a, b = (read(frame) | _bits(tag, kind) for read, tag in zip(factors, tags, strict=False))
        counted = [choose((a != 0) & (b != 0), tag, None) for tag in tags[:2]]
        return [tag_whole(_follower(frame).origin_of([*counted, *tags[2:]]), size)]

    return passing(instruction, operands, step, result)


def rearranging(
    rule: arithmetic.Rule, data: int, instruction: Instruction, operands: Operands, step: Step
) -> Step:
    """The tags of the first `data` operands move as their bits do; the others steer."""
    compute, kinds = arithmetic.operation(rule, instruction)
    size = operands.size(instruction.operands[0])
    steering = [
        operands.reader(name, kind)
        for name, kind in zip(instruction.operands[1 + data :], kinds[data:], strict=True)
    ]

    def result(frame: Frame, tags: Tags) -> Tags:
        controls = [read(frame) for read in steering]
        blanks = [_bits(None, kind) for kind in kinds[:data]]
        moved: Tags = []
        for i, tag in enumerate(tags[:data]):
            if tag:
                alone = [*blanks[:i], _bits(tag, kinds[i]), *blanks[i + 1 :]]
                moved.append(tag_bits(compute(*alone, *controls), tag.origin))
        moved.append(tag_whole(_follower(frame).origin_of(tags[data:]), size))
        return [_union(frame, moved)]

    return passing(instruction, operands, step, result)


def _union(frame: Frame, tags: Tags) -> Tag | None:
    present = [tag for tag in tags if tag]
    if len(present) < 2:
        return next(iter(present), None)
    bits = np.bitwise_or.reduce(np.broadcast_arrays(*(tag.bits for tag in present)))
    return Tag(bits, _follower(frame).origin_of(tags))


def moving(instruction: Instruction, operands: Operands, step: Step) -> Step:
    targets, sources = (len(elements(operand)) for operand in instruction.operands)
    if targets == sources == 1:
        return passing(instruction, operands, step, lambda frame, tags: tags)
    size = type_size(instruction.modifiers[-1])

    def result(frame: Frame, tags: Tags) -> Tags:
        pieces = arithmetic.repack([tag.bits if tag else _ZERO for tag in tags], size, targets)
        origin = _follower(frame).origin_of(tags)
        return [tag_bits(bits, origin) for bits in pieces]

    return passing(instruction, operands, step, result)


def converting(instruction: Instruction, operands: Operands, step: Step) -> Step:
    """Between integer types, bits are only cut off or extended."""
    if any(is_float(kind) or kind == "sat" for kind in instruction.modifiers):
        return mixing(instruction, operands, step)
    compute, (kind,) = arithmetic.operation(conversion, instruction)

    def result(frame: Frame, tags: Tags) -> Tags:
        return [
            tag and tag_bits(compute(tag.bits.astype(DTYPES[kind])), tag.origin) for tag in tags
        ]

    return passing(instruction, operands, step, result)


def bitwise(
    deciding_bit: bool | None, instruction: Instruction, operands: Operands, step: Step
) -> Step:
    """Bit by bit. An untagged 0 decides an `and`, and an untagged 1 an `or`."""
    kind = instruction.modifiers[-1]
    readers = [operands.reader(name, kind) for name in instruction.operands[1:]]

    def result(frame: Frame, tags: Tags) -> Tags:
        union = _union(frame, tags)
        if union is None or deciding_bit is None:
            return [union]
        bits = _bits(union, kind)
        for read, tag in zip(readers, tags, strict=True):
            bits = bits & (_bits(tag, kind) | (~read(frame) if deciding_bit else read(frame)))
        return [tag_bits(bits, union.origin)]

    return passing(instruction, operands, step, result)


def deciding(instruction: Instruction, operands: Operands, operand: str) -> Step:
    """The step that comes before threads branch on an operand."""
    read = operands.tag_reader(operand)
    is_users = operands.function.is_users

    def check(frame: Frame) -> None:
        if tag := read(frame):
            if is_users:
                _follower(frame).used(frame.locate(instruction), "a branch", tag, frame.mask)
            else:  # to the user, expf or min is one operation: its result gets the tag
                tag = tag_whole(tag.origin, 1)
                frame.steered_by = _union(frame, [frame.steered_by, choose(frame.mask, tag, None)])

    return check


def addressing(instruction: Instruction, operands: Operands, address: str, step: Step) -> Step:
    read = operands.tag_reader(split_address(address)[0])

    def checked(frame: Frame) -> None:
        if tag := read(frame):
            _follower(frame).used(frame.locate(instruction), "an address", tag, frame.mask)
        step(frame)

    return checked


def _narrowed(tag: Tag | None, size: int) -> Tag | None:
    """A narrow value may be held in a wider register."""
    if tag is None or tag.bits.itemsize == size:
        return tag
    return tag_bits(tag.bits.astype(f"u{size}"), tag.origin)


def tags_loaded(frame: Frame, instruction: Instruction, unit: int, count: int) -> Tags:
    """Those of the values that the latest access fetched."""
    tags: Tags = [None] * count
    for part in frame.parts:
        loaded = _follower(frame).loaded(frame.locate(instruction), part, unit, count)
        tags = [choose(part.mask, new, old) for new, old in zip(loaded, tags, strict=True)]
    return tags


def loading(instruction: Instruction, operands: Operands, step: Step) -> Step:
    target, address = instruction.operands[:2]
    unit = type_size(instruction.modifiers[-1])
    writers = [operands.tag_writer(name) for name in elements(target)]
    if argument := call_argument(address, operands):
        name, offset = argument

        def read_argument(frame: Frame) -> None:
            step(frame)
            pieces = frame.arguments.get(name, Pieces())
            for i, write in enumerate(writers):
                write(frame, pieces.read_tag(offset + i * unit, unit))

        return read_argument
    access = addressing(instruction, operands, address, step)

    def followed(frame: Frame) -> None:
        access(frame)
        tags = tags_loaded(frame, instruction, unit, len(writers))
        for write, tag in zip(writers, tags, strict=True):
            write(frame, tag)

    return followed


def storing(instruction: Instruction, operands: Operands, step: Step) -> Step:
    address, source = instruction.operands[:2]
    unit = type_size(instruction.modifiers[-1])
    readers = [operands.tag_reader(name) for name in elements(source)]
    if argument := call_argument(address, operands):
        name, offset = argument

        def write_argument(frame: Frame) -> None:
            step(frame)
            steering = frame.steered_by and tag_whole(frame.steered_by.origin, unit)
            for i, read in enumerate(readers):
                tag = _union(frame, [_narrowed(read(frame), unit), steering])
                frame.arguments[name].write_tag(offset + i * unit, tag, frame.mask)

        return write_argument
    access = addressing(instruction, operands, address, step)

    def followed(frame: Frame) -> None:
        access(frame)
        tags = [_narrowed(read(frame), unit) for read in readers]
        for part in frame.parts:
            _follower(frame).stored(frame.locate(instruction), part, unit, tags)

    return followed


def updating(instruction: Instruction, operands: Operands, step: Step) -> Step:
    """An atomic returns its cell's tag, and adds its operands' tags to the cell."""
    names = instruction.operands if instruction.opcode == "atom" else ("_", *instruction.operands)
    result, address, *sources = names
    unit = type_size(instruction.modifiers[-1])
    write, readers = operands.tag_writer(result), [operands.tag_reader(name) for name in sources]
    access = addressing(instruction, operands, address, step)

    def followed(frame: Frame) -> None:
        access(frame)
        follower, location = _follower(frame), frame.locate(instruction)
        given, before = [read(frame) for read in readers], None
        for part in frame.parts:
            (old,) = follower.loaded(location, part, unit, 1)
            before = choose(part.mask, old, before)
            if "exch" in instruction.modifiers:
                follower.stored(location, part, unit, given)
            elif new := tag_whole(follower.origin_of([old, *given]), unit):
                tagged = Part(part.region, part.offsets, part.mask & new.threads)
                follower.stored(location, tagged, unit, [new])
        write(frame, before)

    return followed
