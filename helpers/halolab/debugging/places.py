"""Give addresses the names that they have in the source: tile[4][1], in[4, 15], point.x."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from halolab.debugging import pointees
from halolab.debugging.datatypes import BFLOAT16, POINTER, DataType, Leaf, Path, written
from halolab.debugging.recording import Log
from halolab.debugging.scopes import SourceVariable, is_depot
from halolab.debugging.watching import WatchedBuild
from halolab.simulator.memory import Region
from halolab.simulator.ptx import function_address, source_name

_BYTE = DataType(1, "u1")
_USED_AS = {
    f"{kind}{8 * size}": DataType(size, f"{'f' if kind == 'f' else 'i'}{size}")
    for kind in "fbsu"
    for size in (2, 4, 8)
}
_C_NAMES = {"f2": "half", "f4": "float", "f8": "double", "i4": "int", "u4": "unsigned"}


class Named(NamedTuple):
    """An array or a variable, and where it lies."""

    name: str
    kind: DataType
    region: Region
    start: int = 0
    axes: int = 0  # of a NumPy array, whose indices share one pair of brackets

    def text(self, path: Path) -> str:
        if not self.axes or not path:
            return written(self.name, path)
        return written(f"{self.name}[{', '.join(map(str, path[: self.axes]))}]", path[self.axes :])

    def part_at(self, address: int, size: int = 0) -> Leaf:
        return self.kind.part_at(address - self.region.base - self.start, size)

    def holds(self, address: int) -> bool:
        return 0 <= address - self.region.base - self.start < self.kind.size


class Places:
    def __init__(self, log: Log) -> None:
        self._log, self._memory = log, log.memory
        self._known: dict[Region, list[Named]] = {}

    def region_of(self, variable: SourceVariable, depth: int) -> Region | None:
        is_kept = variable.symbol in self._memory.symbols
        return self._memory.region_of(variable.symbol, depth) if is_kept else None

    @cached_property
    def shared(self) -> list[Named]:
        regions = (each for each in self._memory.regions if each.space == "shared" and each.size)
        return [self._in(region)[0] for region in regions]

    def at(self, address: int) -> Named | None:
        """What an address points into, or else what it was derived from."""
        if not (region := self._memory.region_at(address)):
            return None
        held = self._in(region)
        own = held[0] if len(held) == 1 and held[0].kind.size == region.size else None
        return next((each for each in held if each.holds(address)), own)

    def pointer(self, address: int, target: DataType) -> str:
        if not address:
            return "nullptr"
        if not (named := self.at(address)):
            functions = {function_address(name): name for name in self._log.built.program.functions}
            if address in functions:
                return f"&{source_name(functions[address])}"
            region = self._memory.region_at(address)
            return "&(a temporary)" if region else f"{address % 2**64:#x} (in no array)"
        path, start, _ = named.part_at(address, target.size if target.members else 0)
        extra = address - named.region.base - named.start - start
        text = f"&{named.text(path)}" + (f" {'+-'[extra < 0]} {abs(extra)} bytes" if extra else "")
        return text if named.holds(address) else f"{text} (outside)"

    def _in(self, region: Region) -> list[Named]:
        if region not in self._known:
            is_local = region.space == "local"
            self._known[region] = list(self._locals(region)) if is_local else [self._whole(region)]
        return self._known[region]

    def _locals(self, region: Region) -> Iterator[Named]:
        depths = {moment.depth for moment in self._log.moments}
        for body in self._log.built.described.scopes.values():
            for variable in (each for scope in body.within() for each in scope.variables):
                is_direct = is_depot(variable.symbol) and not variable.is_indirect
                if is_direct and any(self.region_of(variable, d) is region for d in depths):
                    yield Named(variable.name, variable.kind, region, variable.offset)

    def _whole(self, region: Region) -> Named:
        name = region.name
        if array := next((a for a in self._log.launch.arrays if a.name == name), None):
            dtype, shape = array.value.dtype, array.value.shape or (1,)
            element = DataType(dtype.itemsize, dtype.str[1:]) if dtype.kind in "biuf" else None
            targets = (kind for _, each, kind in pointees.of(self._log.launch) if each is array)
            target = next(targets, DataType(0))
            is_struct = bool(target.members) and (array.holds_structs or element is None)
            if is_struct or target.scalar == BFLOAT16:
                element = target
            element = element or _BYTE
            if element.size != dtype.itemsize:
                shape = (region.size // element.size,)
            return Named(name, element.times(*shape), region, axes=len(shape))
        if kind := declared_type(self._log.built, name, region.size, region.is_dynamic):
            is_raw = region.is_dynamic and kind.element and kind.element.size == 1
            casts = set(self._pointed_to_as(region)) - {"i1", "u1", ""} if is_raw else set()
            if len(casts) == 1 and (scalar := casts.pop()) in _C_NAMES:
                name, size = f"(({_C_NAMES[scalar]}*){name})", int(scalar[1:])
                kind = DataType(size, scalar).times(region.size // size)
            return Named(name, kind, region)
        # The compiler has not described it, so go by how it is used.
        moves = (
            m for m in self._log.moves if self._memory.region_at(int(m.addresses[0])) is region
        )
        used = next((move.instruction.modifiers[-1] for move in moves), "")
        unit = _USED_AS.get(used, _BYTE)
        return Named(name, unit.times(region.size // unit.size), region)

    def _pointed_to_as(self, region: Region) -> Iterator[str]:
        """The scalar type of each pointer into it that a variable has held."""
        for write in (each for each in self._log.writes if each.data.shape[1] == 8):
            if (
                self._memory.region_at(int.from_bytes(write.data[0].tobytes(), "little"))
                is not region
            ):
                continue
            match write.target:
                case (SourceVariable(kind=kind), _):
                    pass
                case Region(space="local", base=base) if named := self.at(
                    base + int(write.offsets[0])
                ):
                    kind = named.part_at(base + int(write.offsets[0])).kind
                case _:
                    continue
            if kind.scalar == POINTER and kind.target:
                yield kind.target().scalar


def declared_type(built: WatchedBuild, name: str, size: int, is_dynamic: bool) -> DataType | None:
    """That of a __shared__, __constant__ or __device__ variable, if the compiler describes it."""
    for kind in (
        kind for each, kind in built.described.lasting if each == name.rpartition("::")[2]
    ):
        if is_dynamic and kind.element and kind.element.size:
            return kind.element.times(size // kind.element.size)
        if kind.size == size:
            return kind
    return None
