"""What some launches did, read backwards: which store put a value where it was found."""

import bisect
import gc
import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from halolab.compiling import clang, toolchain
from halolab.debugging import watching
from halolab.debugging.launches import PROGRAM, GoOn, home_of
from halolab.runtime import on_simulator, sanitizing
from halolab.runtime.arguments import ArrayArgument
from halolab.runtime.launch import Launch, Overwrite
from halolab.simulator import jobs
from halolab.simulator.memory import Memory, Region
from halolab.simulator.ptx import Location
from halolab.simulator.tape import SLOTS, WORD, Executed, Tape, Touched, Write
from halolab.simulator.values import UNSIGNED, Array, spread

STORED = -1  # the slot of what an instruction puts in memory
END = 1 << 62  # a time after all others
_FEW_THREADS = 1024  # all go on the first tape
Answer = TypeVar("Answer")


class State(Enum):
    GIVEN = auto()  # it was there before the launches, or the host has put it there
    UNSET = auto()
    OUTSIDE = auto()  # the access missed its array


class Build(Enum):
    """They may round differently. A check runs the sanitizer's, and a program the optimised one."""

    TAPED = auto()
    SANITIZED = auto()
    OPTIMISED = auto()


class Cell(NamedTuple):
    """Bytes of memory that no thread had stored when they were read."""

    run: "Run"
    region: Region | None
    offset: int
    size: int
    state: State


class Value(NamedTuple):
    """Some bytes of one result of one instruction, in one thread."""

    run: "Run"
    time: int
    block: int
    thread: int
    slot: int
    start: int
    size: int

    @property
    def entry(self) -> Executed:
        return self.run.tape.entries[self.time]

    @property
    def location(self) -> Location:
        return self.entry.location

    def own(self, values: Array) -> int:
        """This thread's one of an entry's values, as an unsigned number."""
        row = self.entry.rows.of_block[self.block] if len(values) > 1 else 0
        column = self.thread if values.shape[1] > 1 else 0
        bits: int = values.view(UNSIGNED[values.itemsize]).item(row, column)
        return bits

    def given(self, position: int, start: int = 0, size: int = 0) -> "Value | None":
        """An operand, by default whole. None for a literal, or a register that was never set."""
        origins = self.entry.given[position]
        if origins is None or not (origin := self.own(origins)):
            return None
        time, slot = divmod(origin - SLOTS, SLOTS)
        results = self.run.tape.entries[time].results
        size = size or (results[slot].itemsize if results else 8) - start
        return Value(self.run, time, self.block, self.thread, slot, start, size)

    def accesses(self, is_load: bool) -> list[Touched]:
        tried = (each for each in self.entry.accesses if self.own(each.mask))
        return [each for each in tried if each.kind != ("store" if is_load else "load")]

    def place(self, access: Touched) -> Cell:
        """Where this thread's access fell."""
        address = self.own(access.addresses)
        address -= (address >> 63) << 64
        region = self.run.memory.region_at(address)
        state = State.GIVEN if any(map(self.own, access.done)) else State.OUTSIDE
        return Cell(self.run, region, address - (region.base if region else 0), access.width, state)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A tape is many small objects that last, so looking for garbage among them is wasted."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and 1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@dataclass(eq=False, repr=False)
class Run:
    """One launch. Its blocks are put on the tape as questions lead into them."""

    history: "Past"
    number: int
    launch: Launch

    def __post_init__(self) -> None:
        is_small = math.prod(self.launch.grid + self.launch.block) <= _FEW_THREADS
        self.wanted = set(range(math.prod(self.launch.grid))) if is_small else set[int]()
        self._outcomes: dict[Build, jobs.Outcome] = {}

    @cached_property
    def job(self) -> jobs.Job:
        """Without its variables in memory, clang still moves arithmetic from line to line."""
        job = sanitizing.unoptimised_job(self.launch)
        if toolchain.selected() is not clang:
            return job
        built = watching.build(self.launch)
        return replace(job, program=built.program, kernel=built.kernel)

    @cached_property
    def tape(self) -> Tape:
        with _rare_collections():
            self._outcomes[Build.TAPED] = jobs.run(self.job, [tape := Tape(frozenset(self.wanted))])
        return tape

    def outcome(self, build: Build) -> jobs.Outcome:
        if build is Build.TAPED:
            _ = self.tape
        elif build not in self._outcomes:
            is_optimised = build is Build.OPTIMISED
            make = on_simulator.make_job if is_optimised else sanitizing.unoptimised_job
            self._outcomes[build] = jobs.run(make(self.launch), [GoOn()])
        return self._outcomes[build]

    @property
    def is_behind(self) -> bool:
        return "tape" in vars(self) and len(self.tape.blocks) < len(self.wanted)

    @property
    def memory(self) -> Memory:
        return self.tape.memory or self.at_first

    @cached_property
    def at_first(self) -> Memory:
        return jobs.fresh_memory(self.job)

    @cached_property
    def arrays(self) -> dict[int, ArrayArgument]:
        """By their addresses in the simulator."""
        regions = [each for each in self.at_first.regions if each.item_size]
        ordered = dict.fromkeys([*self.launch.resident, *self.launch.arrays])
        return {region.base: array for region, array in zip(regions, ordered, strict=True)}

    def leaves_alone(self, array: ArrayArgument) -> tuple[bool, bool]:
        """Whether it cannot write to an array, and whether it does not."""
        is_written = (self.region_of(array).base, None, None) in self.tape.writes
        return array.is_const, not is_written

    def region_of(self, array: ArrayArgument) -> Region:
        base = next(base for base, each in self.arrays.items() if each is array)
        return next(each for each in self.at_first.regions if each.base == base)

    def home(self, region: Region) -> tuple[object, int]:
        """Which memory an array or variable is in, and where it starts."""
        if region.base in self.arrays:
            return home_of(self.arrays[region.base])
        if region.span:
            return PROGRAM, region.base
        return (self.launch.compiled.source.name, region.name), 0

    def cell_at(self, memory: object, address: int, size: int) -> Cell | None:
        """The reverse, if this launch can reach those bytes."""
        for region in (each for each in self.at_first.regions if each.space == "global"):
            home, start = self.home(region)
            if home == memory and 0 <= address - start <= region.size - size:
                return Cell(self, region, address - start, size, State.GIVEN)
        return None

    def first_bytes(self, region: Region) -> Array:
        before = self.at_first.region_at(region.base)
        assert before
        return before.data

    def last_bytes(self, region: Region, build: Build = Build.TAPED) -> Array:
        is_taped = build is Build.SANITIZED and toolchain.selected() is not clang
        outcome = self.outcome(Build.TAPED if is_taped else build)
        if region.base in self.arrays:
            return outcome.buffers.get(self.arrays[region.base], self.first_bytes(region))
        names = (n for n, each in self.at_first.symbols.items() if each.base == region.base)
        return outcome.variables.get(next(names), self.first_bytes(region))

    def reach(self, time: int, block: int, thread: int, start: int, size: int) -> list[Value]:
        """What a thread stored; or nothing for now, if its block is not yet on the tape."""
        self.wanted.add(block)
        is_taped = block in self.tape.blocks
        return [Value(self, time, block, thread, STORED, start, size)] if is_taped else []

    def contents(self, cell: Cell, reader: Value | None = None) -> list[Value | Cell]:
        """What some bytes held when a thread read them, or when the launch had ended."""
        return self.history.continued(self.stored(cell, reader))

    def stored(self, cell: Cell, reader: Value | None = None) -> list[Value | Cell]:
        """Likewise, but with no regard to earlier launches."""
        region, start, end = cell.region, cell.offset, cell.offset + cell.size
        if region is None or cell.state is State.OUTSIDE or region.space in ("const", "param"):
            return [cell]
        for write in self._earlier_writes(cell, reader):
            if not (hit := self._last_thread(write, cell, reader)):
                continue
            block, thread, offset = hit
            first, last = max(start, offset), min(end, offset + write.width)
            found: list[Value | Cell] = [Cell(self, region, first, last - first, State.UNSET)]
            if write.kind != "unset":
                found = [*self.reach(write.time, block, thread, first - offset, last - first)]
            if first > start:
                found[:0] = self.stored(cell._replace(size=first - start), reader)
            if last < end:
                found += self.stored(cell._replace(offset=last, size=end - last), reader)
            return found
        return [cell if region.space == "global" else cell._replace(state=State.UNSET)]

    def _earlier_writes(self, cell: Cell, reader: Value | None) -> Iterator[Write]:
        """Those that may cover the cell, the latest first."""
        assert cell.region
        keys: list[tuple[int | None, int | None]] = [(None, None)]
        if cell.region.space != "global":
            assert reader
            words = range(cell.offset // WORD, -(-(cell.offset + cell.size) // WORD))
            keys = [(reader.entry.rows.batch.first, word) for word in (None, *words)]

        def backwards(writes: list[Write]) -> Iterator[Write]:
            count = bisect.bisect(writes, reader.time if reader else END, key=lambda w: w.time)
            return (writes[i] for i in range(count - 1, -1, -1))

        lists = filter(None, (self.tape.writes.get((cell.region.base, *key)) for key in keys))
        return heapq.merge(*map(backwards, lists), key=lambda write: -write.time)

    @staticmethod
    def _last_thread(write: Write, cell: Cell, reader: Value | None) -> tuple[int, int, int] | None:
        """The block, thread and offset of the last store of a write that overlaps the cell."""
        assert cell.region
        space, batch, offsets, mask = cell.region.space, write.batch, write.offsets, write.mask
        if reader and space == "local":
            offset = reader.own(offsets)
            covers = cell.offset - write.width < offset < cell.offset + cell.size
            is_earlier = write.time < reader.time or write.kind == "unset"
            is_hit = covers and is_earlier and reader.own(mask)
            return (reader.block, reader.thread, offset) if is_hit else None
        shape, first = batch.shape, batch.first
        if reader and space == "shared":
            row = reader.entry.rows.of_block[reader.block]
            offsets, mask = (
                each[row : row + 1] if len(each) > 1 else each for each in (offsets, mask)
            )
            shape, first = (1, batch.threads), reader.block
        hits = mask & (offsets > cell.offset - write.width) & (offsets < cell.offset + cell.size)
        if not np.count_nonzero(hits):
            return None
        threads = np.flatnonzero(spread(hits, shape))
        if reader and write.time == reader.time:  # within one instruction, threads take turns
            turn = (reader.block - first) * batch.threads + reader.thread
            threads = threads[threads < turn]
        if not len(threads):
            return None
        row, thread = divmod(int(threads[-1]), batch.threads)
        return first + row, thread, int(spread(offsets, shape)[row, thread])


class Past:
    def __init__(self, launches: Sequence[Launch]) -> None:
        self.runs = [Run(self, number, launch) for number, launch in enumerate(launches)]

    def add(self, launch: Launch) -> Run:
        self.runs.append(Run(self, len(self.runs), launch))
        return self.runs[-1]

    def ask(self, question: Callable[[], Answer]) -> Answer:
        """Put a question again until every block that it leads into is on a tape."""
        while True:
            answer = question()
            if not (behind := [run for run in self.runs if run.is_behind]):
                return answer
            for run in behind:
                del run.tape

    def continued(self, pieces: list[Value | Cell]) -> list[Value | Cell]:
        """With what earlier launches stored, in place of the global memory among them."""
        found: list[Value | Cell] = []
        for piece in pieces:
            match piece:
                case Cell(region=Region(space="global") as region, state=State.GIVEN):
                    found += self._left_by_earlier(piece, region)
                case _:
                    found.append(piece)
        return found

    def _left_by_earlier(self, cell: Cell, region: Region) -> list[Value | Cell]:
        """What global memory held when a launch began. The host may have changed it."""
        memory, start = cell.run.home(region)
        address, held = (
            start + cell.offset,
            cell.run.first_bytes(region)[cell.offset :][: cell.size],
        )
        for run in reversed(self.runs[: cell.run.number]):
            overwrites = self.runs[run.number + 1].launch.overwrites if memory == PROGRAM else ()
            sources = [_before(overwrites, address + byte) for byte in range(cell.size)]
            if (source := sources[0]) is None and not any(sources):
                break
            if source is None or sources != list(range(source, source + cell.size)):
                each_byte = range(cell.offset, cell.offset + cell.size)
                return self.continued([cell._replace(offset=at, size=1) for at in each_byte])
            address = source
            if not (same := run.cell_at(memory, address, cell.size)):
                continue
            assert same.region
            left = (run.last_bytes(same.region, each)[same.offset :][: cell.size] for each in Build)
            if not any(np.array_equal(held, each) for each in left):
                break
            if (found := run.stored(same)) != [same]:
                return self.continued(found)
        is_unset = region.unset is not None and region.unset[cell.offset :][: cell.size].any()
        return [cell._replace(state=State.UNSET) if is_unset else cell]


def _before(overwrites: Sequence[Overwrite], address: int) -> int | None:
    """Where a byte was before them. None if it has come from the host."""
    for starts, width, sources in reversed(overwrites):
        row = bisect.bisect(starts, address) - 1
        if row >= 0 and address < starts[row] + width:
            if sources is None:
                return None
            address += sources[row] - starts[row]
    return address
