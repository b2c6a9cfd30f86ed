"""What one value was made of, byte by byte: an instruction read backwards."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.debugging.history import STORED, Cell, Value
from halolab.simulator import matrices, texels
from halolab.simulator.arithmetic import types_of
from halolab.simulator.operands import elements
from halolab.simulator.ptx import type_size
from halolab.simulator.values import UNSIGNED, WARP, is_float, is_literal, literal


class Literal(NamedTuple):
    """An operand that no instruction made. `bits` is None unless the code states it."""

    bits: int | None
    size: int


Source = Value | Cell | Literal


class How(Enum):
    COPY = auto()  # the bytes of its sources, end to end
    SUM = auto()  # of products
    OTHER = auto()


class Product(NamedTuple):
    scale: float
    factors: Sequence[Source]
    kind: str = ""  # their PTX type


class Made(NamedTuple):
    how: How
    products: Sequence[Product]

    @property
    def sources(self) -> list[Source]:
        return [factor for product in self.products for factor in product.factors]


_SUMS = {  # each product's sign, and the positions of its factors
    "add": ((1, (0,)), (1, (1,))),
    "sub": ((1, (0,)), (-1, (1,))),
    "neg": ((-1, (0,)),),
    "mul": ((1, (0, 1)),),
    "mad": ((1, (0, 1)), (1, (2,))),
    "fma": ((1, (0, 1)), (1, (2,))),
}


def made(value: Value) -> Made:
    """Addresses and conditions are left out: they choose a value, and are no part of it."""
    entry = value.entry
    opcode = entry.instruction.opcode
    if entry.lanes is not None:
        return _exchanged(value, value.own(entry.lanes))
    if opcode in ("atom", "red"):
        return _updated(value)
    if opcode == "mma":
        return _matrix_product(value)
    if opcode == "tex":
        return _fetched(value)
    if (sources := _moved(value)) is not None:
        return _copy(sources)
    kinds = types_of(entry.instruction.modifiers)
    kind = kinds[-1] if kinds else "b64"
    start, size = (value.start, value.size) if kind.endswith("x2") else (0, 0)
    if opcode == "cvt" and len(entry.sources) == 2:  # the first goes to the upper half
        halves = [operand(value, 1 - i) for i in range(value.start // 2, 2) if 2 * i < _end(value)]
        return Made(How.SUM if len(halves) == 1 else How.OTHER, [Product(1, halves, kind)])
    given = [operand(value, i, start, size) for i in range(len(entry.sources))]
    kind = kind.removesuffix("x2")
    if opcode == "cvt":
        return Made(How.SUM, [Product(1, given, kind)])
    if opcode in _SUMS and "hi" not in entry.instruction.modifiers:
        products = [Product(sign, [given[i] for i in at], kind) for sign, at in _SUMS[opcode]]
        return Made(How.SUM, products)
    return Made(How.OTHER, [Product(1, given, kind)])


def leaves(start: Sequence[Source]) -> Iterator[Source]:
    """Everything that went into some values, themselves included, once each."""
    seen, pending = set(start), list(start)
    while pending:
        yield (source := pending.pop())
        for each in made(source).sources if isinstance(source, Value) else ():
            if each not in seen:
                seen.add(each)
                pending.append(each)


def operand(value: Value, position: int, start: int = 0, size: int = 0) -> Value | Literal:
    if found := value.given(position, start, size):
        return found
    text, kinds = value.entry.sources[position], types_of(value.entry.instruction.modifiers)
    if not is_literal(text) or not kinds:
        return Literal(None, size)
    number = literal(text, kinds[-1])
    size = size or number.itemsize - start
    return Literal(number.view(UNSIGNED[number.itemsize]).item() >> 8 * start & _ones(size), size)


def bits_of(source: Source) -> int | None:
    """None if it is not known."""
    if isinstance(source, Literal):
        return source.bits
    if isinstance(source, Cell):
        region = source.region
        if region is None or region.rows is not None or not 0 <= source.offset < region.size:
            return None
        data = source.run.first_bytes(region)[source.offset :][: source.size]
        return int.from_bytes(data.tobytes(), "little")
    if source.slot != STORED and source.entry.results:
        return source.own(source.entry.results[source.slot]) >> 8 * source.start & _ones(
            source.size
        )
    how, products = made(source)
    return bits_of(products[0].factors[0]) if how is How.COPY and len(products) == 1 else None


def _ones(size: int) -> int:
    return (1 << 8 * size) - 1


def _end(value: Value) -> int:
    return value.start + value.size


def _copy(sources: Sequence[Source]) -> Made:
    return Made(How.COPY, [Product(1, [each]) for each in sources])


def _cut(
    value: Value, pieces: Sequence[tuple[int, int, int]], start: int, size: int
) -> list[Source]:
    """Some bytes of a whole in which operands lie: each at a position, an offset and a size."""
    spans = ((i, at, max(at, start), min(at + n, start + size)) for i, at, n in pieces)
    return [
        operand(value, i, first - at, end - first) for i, at, first, end in spans if first < end
    ]


def _moved(value: Value) -> list[Source] | None:
    """The sources of a value whose bytes have only been moved."""
    entry, start, size = value.entry, value.start, value.size
    instruction, count = entry.instruction, len(entry.sources)
    opcode, kinds = instruction.opcode, types_of(instruction.modifiers)
    unit = type_size(kinds[-1]) if kinds else 0
    if opcode == "cp":
        return _copied_asynchronously(value)
    if opcode == "ldmatrix":
        return _dealt(value)
    if opcode in ("ld", "ldu"):
        start, size = value.slot * unit + start, min(size, unit - start)
        if size <= 0:
            return []
        if not entry.accesses:  # an argument or a result of a call
            return _cut(value, [(i, *piece) for i, piece in enumerate(entry.pieces)], start, size)
        return _loaded(value, start, size)
    if opcode == "st":
        start += max(value.slot, 0) * unit
        return _cut(value, [(i, (i - 1) * unit, unit) for i in range(1, count)], start, size)
    if opcode in ("mov", "cvta"):
        start += value.slot * unit // len(entry.results)
        return _cut(
            value, [(i, i * unit // count, unit // count) for i in range(count)], start, size
        )
    if opcode == "selp":
        return [operand(value, 0 if bits_of(operand(value, 2)) else 1, start, size)]
    if opcode == "cvt" and not any(map(is_float, kinds)) and "sat" not in instruction.modifiers:
        return _cut(value, [(0, 0, min(map(type_size, kinds)))], start, size)
    if opcode == "prmt":
        selector = bits_of(operand(value, 2)) or 0
        chosen = (divmod(selector >> 4 * byte & 7, 4) for byte in range(start, start + size))
        return [operand(value, i, byte, 1) for i, byte in chosen]
    return _masked(value, unit) if opcode in ("shl", "shr", "and", "or") else None


def _masked(value: Value, unit: int) -> list[Source] | None:
    """Compilers pack two values in a register, and take them out, with shifts and masks."""
    opcode, start, size = value.entry.instruction.opcode, value.start, value.size
    if opcode == "or":
        parts = [operand(value, i, start, size) for i in (0, 1)]
        filled = [each for each in parts if not _is_padding(each)]
        return [*filled] if len(filled) == 1 else None
    other = operand(value, 1)
    if not isinstance(other, Literal) or other.bits is None:
        return None
    if opcode == "and":
        kept = [i for i in range(start, start + size) if other.bits >> 8 * i & 0xFF]
        if any(other.bits >> 8 * i & 0xFF != 0xFF for i in kept):
            return None
        if kept and kept[-1] - kept[0] == len(kept) - 1:
            return [operand(value, 0, kept[0], len(kept))]
        return [operand(value, 0, i, 1) for i in kept]
    if other.bits % 8:
        return None
    moved = other.bits // 8 * (1 if opcode == "shl" else -1)
    return _cut(value, [(0, moved, unit)], start, size)


def _is_padding(source: Source) -> bool:
    """Whether these bytes are zeros that a shift, a mask or a widening has brought in."""
    if not isinstance(source, Value) or bits_of(source) != 0:
        return False
    return source.entry.instruction.opcode in ("shl", "shr", "and", "cvt") and _moved(source) == []


def _loaded(value: Value, start: int, size: int, position: int = 0) -> list[Source]:
    if position >= len(loads := value.accesses(is_load=True)):
        raise HalolabError(
            "The element depends on a load that its thread did not make, as when only a part of a "
            "warp runs a matrix instruction. Run the sanitizer, and fix what it finds first."
        )
    cell = value.place(loads[position])
    return [*value.run.contents(cell._replace(offset=cell.offset + start, size=size), value)]


def _fetched(value: Value) -> Made:
    """One channel of each texel that a texture fetch read. It reads none for the border."""
    handle = bits_of(operand(value, 0)) or 0
    texture = texels.Texture.unpacked(value.run.memory.read(handle, texels.DESCRIPTOR_BYTES))
    taps = range(len(value.accesses(is_load=True)))
    if not (texture and taps and value.slot < texture.channels):
        return _copy([Literal(bits_of(value), value.size)])
    unit = texture.channel.itemsize
    start = value.slot * unit
    if texture.is_filtered or texture.reads_normalized or texture.channel == np.float16:
        return Made(How.OTHER, [Product(1, _loaded(value, start, unit, tap)) for tap in taps])
    if _end(value) <= unit:
        return _copy(_loaded(value, start + value.start, value.size))
    kind = f"{'s' if texture.channel.kind == 'i' else 'u'}{8 * unit}"
    return Made(How.SUM, [Product(1, _loaded(value, start, unit), kind)])


def _copied_asynchronously(value: Value) -> list[Source]:
    """A copy that is not whole fetches its real bytes one by one, and adds zeros."""
    loads = value.accesses(is_load=True)
    if loads and loads[0].width > 1:
        return _loaded(value, value.start, value.size)
    real = min(value.size, len(loads) - value.start)
    fetched = _loaded(value, value.start, real) if real > 0 else []
    return [*fetched, Literal(0, value.size - max(real, 0))] if real < value.size else fetched


def _updated(value: Value) -> Made:
    instruction, before = value.entry.instruction, _loaded(value, value.start, value.size)
    if value.slot != STORED:
        return _copy(before)
    given = operand(value, len(value.entry.sources) - 1, value.start, value.size)
    if "cas" in instruction.modifiers:
        expected = bits_of(operand(value, 1, value.start, value.size))
        return _copy([given] if bits_of(value._replace(slot=0)) == expected else before)
    if "exch" in instruction.modifiers:
        return _copy([given])
    kind = instruction.modifiers[-1].removesuffix("x2")
    how = How.SUM if "add" in instruction.modifiers and len(before) == 1 else How.OTHER
    return Made(how, [Product(1, [each], kind) for each in (*before, given)])


def _in_lane(value: Value, lane: int) -> Value:
    return value._replace(thread=value.thread // WARP * WARP + lane)


def _exchanged(value: Value, lanes: int) -> Made:
    others = [_in_lane(value, lane) for lane in range(WARP) if lanes >> lane & 1]
    if value.entry.instruction.opcode == "shfl":
        return _copy([operand(each, 0, value.start, value.size) for each in others])
    return Made(How.OTHER, [Product(1, [operand(each, 0) for each in others])])


def fetched_by(value: Value) -> tuple[Value, int]:
    """Of a load's result: the thread that gave the address, and the offset from that."""
    instruction = value.entry.instruction
    if instruction.opcode != "ldmatrix":
        unit = type_size(instruction.modifiers[-1]) if instruction.opcode == "ld" else 0
        return value, value.slot * unit + value.start
    # Dealing out the numbers of the cells shows where each goes.
    numbers = matrices.dealer(instruction)(np.arange(WARP * 8).reshape(WARP, 8))
    lane, cell = divmod(int(numbers[value.thread % WARP, 2 * value.slot + value.start // 2]), 8)
    return _in_lane(value, lane), 2 * cell


def _dealt(value: Value) -> list[Source]:
    halves = (value._replace(start=start) for start in range(value.start & ~1, _end(value), 2))
    return [each for half in halves for each in _loaded(*fetched_by(half), 2)]


def _matrix_product(value: Value) -> Made:
    instruction = value.entry.instruction
    layout, (sum_kind, kind) = matrices.layout_of(instruction), instruction.modifiers[-4:-2]
    firsts = np.cumsum([0, *(len(elements(each)) for each in instruction.operands[1:])])

    def element(matrix: int, row: int, col: int) -> Source:
        rows, _, per_word, held_at = layout[matrix]
        lane, held = divmod(held_at.item(row, col), rows.shape[1])
        word, within = divmod(held, per_word)
        size = 4 // per_word
        return operand(_in_lane(value, lane), int(firsts[matrix]) + word, within * size, size)

    sums, products = layout[2], list[Product]()
    size = 4 // sums.per_word
    wanted = range(value.start // size, -(-_end(value) // size))
    for within in wanted:
        place = value.thread % WARP, value.slot * sums.per_word + within
        row, col = int(sums.rows[place]), int(sums.cols[place])
        products.append(Product(1, [element(2, row, col)], sum_kind))
        for k in range(matrices.depth_of(instruction)):
            factors = [element(0, row, k), element(1, k, col)]
            products.append(Product(1, factors, "f32" if kind == "tf32" else kind))
    return Made(How.SUM if len(wanted) == 1 else How.OTHER, products)
