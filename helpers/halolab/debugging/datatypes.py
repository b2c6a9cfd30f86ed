"""C++ types as the compiler describes them, and the values that bytes have in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from halolab.simulator import halves
from halolab.simulator.values import Array

POINTER, REFERENCE, BFLOAT16 = "pointer", "reference", "bf16"
_ENCODINGS = {2: "b", 4: "f", 5: "i", 6: "i"}  # DW_ATE_*; the others are unsigned
_NARROW_FLOATS = {"__half": "f2", "__nv_bfloat16": BFLOAT16}  # structs that hold their bits
_POINTERS = {"pointer": POINTER, "reference": REFERENCE, "rvalue_reference": REFERENCE}
Die = Any  # a debugging information entry of pyelftools
Path = tuple[int | str, ...]  # indices and the names of members


@dataclass(frozen=True, eq=False)
class DataType:
    """A scalar, an array or a struct."""

    size: int
    scalar: str = ""  # NumPy's code for it, or one of the three above
    element: "DataType | None" = None
    members: tuple[tuple[str, int, "DataType"], ...] = ()  # each with its offset
    target: "Callable[[], DataType] | None" = None  # of a pointer, which may lead back here
    bits: range | None = None  # of a bit field

    def times(self, *lengths: int) -> "DataType":
        """An array of these."""
        kind = self
        for length in reversed(lengths):
            kind = DataType(kind.size * length, element=kind)
        return kind

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's nearest. What it has no type for is held as its bits."""
        if self.element and self.size:
            return np.dtype((self.element.dtype, self.size // self.element.size))
        if self.members and all(kind.size and not kind.bits for _, _, kind in self.members):
            fields = {name: (kind.dtype, offset) for name, offset, kind in self.members}
            formats, offsets = zip(*fields.values(), strict=True)
            layout = {"names": [*fields], "formats": formats, "offsets": offsets}
            return np.dtype({**layout, "itemsize": self.size})  # type: ignore[call-overload]
        if not self.scalar or self.size > 8:
            return np.dtype(f"V{self.size}")
        return np.dtype(f"u{self.size}" if self.target or self.scalar == BFLOAT16 else self.scalar)

    def parts(self) -> Iterator[tuple[int | str, int, "DataType"]]:
        yield from self.members
        if self.element and self.element.size:
            starts = range(0, self.size, self.element.size)
            yield from ((i, start, self.element) for i, start in enumerate(starts))

    def leaves(self, path: Path = (), offset: int = 0) -> Iterator["Leaf"]:
        if self.scalar:
            yield Leaf(path, offset, self)
        for key, start, part in self.parts():
            yield from part.leaves((*path, key), offset + start)

    def part_at(self, offset: int, size: int = 0) -> "Leaf":
        """The struct of this size that starts there, or else the smallest part with that byte.

        The first index goes on past the ends of an array.
        """
        if self.element and self.element.size:
            index, within = divmod(offset, self.element.size)
            path, start, kind = self.element.part_at(within, size)
            return Leaf((index, *path), offset - within + start, kind)
        for name, first, member in self.members if offset or size != self.size else ():
            if first <= offset < first + member.size:
                path, start, kind = member.part_at(offset - first, size)
                return Leaf((name, *path), first + start, kind)
        return Leaf((), 0, self)

    def numbers(self, data: Array) -> list[Any]:
        """The values of a scalar type, from a row of bytes for each."""
        data = np.ascontiguousarray(data)
        if self.bits is not None:
            words = (int.from_bytes(row.tobytes(), "little") >> self.bits.start for row in data)
            sign = (self.scalar[0] == "i") << len(self.bits) - 1
            fields = [(word % (1 << len(self.bits)) ^ sign) - sign for word in words]
            return [bool(field) if self.scalar == "b1" else field for field in fields]
        if self.scalar == BFLOAT16:
            values = halves.widen(data.view("u2"), BFLOAT16)
        elif self.scalar == "b1":
            values = data != 0
        elif self.size > 8:
            signed = self.scalar[0] == "i"
            return [int.from_bytes(row.tobytes(), "little", signed=signed) for row in data]
        else:
            values = data.view(f"i{self.size}" if self.target else self.scalar)
        return list(values.ravel().tolist())


class Leaf(NamedTuple):
    path: Path
    offset: int
    kind: DataType


def written(name: str, path: Path) -> str:
    return name + "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)


def attribute(die: Die, name: str, default: Any = None) -> Any:
    """One that an inlined or out-of-line copy lacks is that of its original."""
    die = _holder(die, name)
    value = die.attributes[f"DW_AT_{name}"].value if die else default
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _holder(die: Die, name: str) -> Die:
    if f"DW_AT_{name}" in die.attributes:
        return die
    links = (a for a in ("DW_AT_abstract_origin", "DW_AT_specification") if a in die.attributes)
    return next((_holder(die.get_DIE_from_attribute(link), name) for link in links), None)


def type_of(die: Die) -> DataType:
    """That of a variable, or the one that another type is made from."""
    if not (holder := _holder(die, "type")):
        return DataType(0)
    die = holder.get_DIE_from_attribute("DW_AT_type")
    tag = die.tag.removeprefix("DW_TAG_").removesuffix("_type")
    size = attribute(die, "byte_size", 0)
    if tag == "base":
        return DataType(size, f"{_ENCODINGS.get(attribute(die, 'encoding'), 'u')}{size}")
    if tag in _POINTERS:
        return DataType(8, _POINTERS[tag], target=lambda: type_of(die))
    if tag == "array":
        bounds = [each for each in die.iter_children() if each.tag == "DW_TAG_subrange_type"]
        lengths = (attribute(b, "count", attribute(b, "upper_bound", -1) + 1) for b in bounds)
        return type_of(die).times(*lengths)
    if tag == "enumeration" and "DW_AT_type" not in die.attributes:
        return DataType(size, f"i{size}")
    if tag not in ("structure", "class", "union"):
        return type_of(die)  # a typedef, or const
    if narrow := _NARROW_FLOATS.get(attribute(die, "name")):
        return DataType(size, narrow)
    return DataType(size, members=tuple(_members(die)))


def _members(struct: Die) -> Iterator[tuple[str, int, DataType]]:
    from elftools.dwarf.dwarf_expr import DWARFExprParser

    for die in struct.iter_children():
        if die.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or attribute(die, "declaration"):
            continue
        offset, kind = attribute(die, "data_member_location", 0), type_of(die)
        if not isinstance(offset, int):
            offset = DWARFExprParser(die.cu.structs).parse_expr(offset)[-1].args[0]
        if width := attribute(die, "bit_size"):  # its offset counts from the highest bit
            stop = 8 * kind.size - attribute(die, "bit_offset", 0)
            kind = replace(kind, bits=range(stop - width, stop))
        name = attribute(die, "name", "") if die.tag == "DW_TAG_member" else ""
        if name and not name.startswith("__b_"):  # NVRTC's member for a base class
            yield name, offset, kind
        else:
            yield from ((inner, offset + at, part) for inner, at, part in kind.members)
