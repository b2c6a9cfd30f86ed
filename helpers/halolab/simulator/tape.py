"""Keep every instruction that some blocks run, with the instructions that made its operands.

Each result is tagged with its place on the tape. Tags already travel through registers, calls and
diverged branches, so an operand's tag says where to look next.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator.accesses import call_argument
from halolab.simulator.events import Access, Batch, Part
from halolab.simulator.frame import Frame, Pieces, Step
from halolab.simulator.memory import Memory
from halolab.simulator.operands import Operands, elements, split_address
from halolab.simulator.ptx import Function, Instruction, Location, type_size
from halolab.simulator.tags import Follower, Tag
from halolab.simulator.values import EVERYONE, UNSIGNED, Array

SLOTS = 16  # an instruction has no more results than this
WORD = 4
MAX_ENTRIES = 1_500_000
MAX_BYTES = 1 << 30
_WHOLE = {size: ~np.zeros((1, 1), dtype) for size, dtype in UNSIGNED.items()}


@dataclass(frozen=True)
class Rows:
    """The blocks of a batch that are on the tape."""

    batch: Batch
    of_block: dict[int, int]


class Touched(NamedTuple):
    """One access by the blocks on the tape."""

    kind: str
    width: int
    addresses: Array
    mask: Array  # the threads that tried it
    done: list[Array]  # and those that did not miss, by array


class Executed(NamedTuple):
    """One instruction, run by the threads of a mask."""

    instruction: Instruction
    location: Location
    function: Function | None
    call: int  # the time of the call that it runs in; -1 in the kernel itself
    rows: Rows
    mask: Array
    sources: Sequence[str]  # its operands, with vectors taken apart
    given: Sequence[Array | None]  # the origin in the tag of each
    results: Sequence[Array]  # of a branch, its condition
    accesses: Sequence[Touched] = ()
    pieces: Sequence[tuple[int, int]] = ()  # of an argument: each origin's offset and size
    lanes: Array | None = None  # of a meeting: those whose values a thread gets


class Write(NamedTuple):
    """Those to global memory are kept for all blocks, on the tape or not."""

    time: int
    kind: str  # "store", "atomic", or "unset" for a declaration with no value
    width: int
    offsets: Array
    mask: Array
    batch: Batch


class Tape(Follower):
    tolerates_faults = True
    _frame: Frame = None  # type: ignore[assignment]  # that is running

    def __init__(self, blocks: Collection[int]) -> None:
        self.blocks = blocks
        self.entries: list[Executed] = []
        self.memory: Memory | None = None
        # By address, batch and word. None stands for any batch, or for threads that differ in word.
        self.writes: dict[tuple[int, int | None, int | None], list[Write]] = defaultdict(list)
        self._calls: WeakKeyDictionary[Frame, int] = WeakKeyDictionary()
        self._call, self._latest_call, self._bytes = -1, -1, 0
        self._accesses: list[Touched] = []

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch
        numbers = batch.block_ids.ravel().tolist()
        kept = [row for row, number in enumerate(numbers) if number in self.blocks]
        self._rows = Rows(batch, {numbers[row]: i for i, row in enumerate(kept)})
        self._kept = None if len(kept) == len(numbers) else np.array(kept, int)
        self.is_following, self._latest_call = bool(kept), -1

    def _cut(self, value: Array) -> Array:
        if self._kept is not None and len(value) > 1:
            value = value[self._kept]
        self._bytes += value.nbytes
        return value

    def on_access(self, access: Access) -> None:
        for part in access.parts if access.kind != "load" else ():
            self._note_write(access.kind, access.width, part)
        if self.is_following:
            done = [self._cut(part.mask) for part in access.parts]
            addresses, tried = self._cut(access.addresses), self._cut(self._frame.mask)
            self._accesses.append(Touched(access.kind, access.width, addresses, tried, done))

    def declared(self, location: Location, part: Part, name: str, size: int, item: int) -> None:
        self._note_write("unset", size, part)

    def _note_write(self, kind: str, width: int, part: Part) -> None:
        region, offsets, mask = part
        if region.space == "global":
            self._bytes += offsets.nbytes + mask.nbytes
            self._check_size()
            write = Write(len(self.entries), kind, width, offsets, mask, self.batch)
            self.writes[region.base, None, None].append(write)
        elif self.is_following:
            offsets, mask = self._cut(offsets), self._cut(mask)
            write = Write(len(self.entries), kind, width, offsets, mask, self.batch)
            words: Sequence[int | None] = [None]
            if offsets.size == 1:
                words = range(offsets.item() // WORD, -(-(offsets.item() + width) // WORD))
            for word in words:
                self.writes[region.base, self.batch.first, word].append(write)

    def _check_size(self) -> None:
        if len(self.entries) > MAX_ENTRIES or self._bytes > MAX_BYTES:
            raise HalolabError(
                "Too much work went into this element to follow it: the limit is "
                f"{MAX_ENTRIES:,} instructions, and {MAX_BYTES >> 20:,} MB of their values. Use a "
                "smaller input, or fewer channels."
            )

    def begin(self, frame: Frame) -> None:
        if frame is not self._frame:
            self._frame, self.memory = frame, frame.context.memory
            self._call = self._calls.setdefault(frame, self._latest_call)
        self._accesses = []

    def add(
        self,
        instruction: Instruction,
        function: Function | None,
        sources: Sequence[str],
        given: Sequence[Tag | None],
        results: Sequence[Array],
        pieces: Sequence[tuple[int, int]] = (),
        lanes: Array | None = None,
    ) -> int:
        """Note the instruction that has run since `begin`, and give its first result's origin."""
        frame, entries = self._frame, self.entries
        mask, origins = frame.mask, [tag and tag.origin for tag in given]
        if self._kept is None:  # so the mask and the origins are shared with other entries
            for value in results:
                self._bytes += value.nbytes
        else:
            mask, results = self._cut(mask), [self._cut(value) for value in results]
            origins = [None if each is None else self._cut(each) for each in origins]
        entry = Executed(
            instruction,
            frame.locate(instruction),
            function,
            self._call,
            self._rows,
            mask,
            sources,
            origins,
            results,
            self._accesses or (),
            pieces,
            None if lanes is None else self._cut(lanes),
        )
        if instruction.opcode == "call":
            self._latest_call = len(entries)
        entries.append(entry)
        self._check_size()
        return len(entries) * SLOTS

    def mark(self, register: int, bits: Array, origin: int) -> None:
        """Tag a result. A tag here always covers a whole value, so merging two is quick."""
        frame, origins = self._frame, np.array(origin, ndmin=2)
        if register in frame.protected:
            old = frame.tags.get(register)
            origins = np.where(frame.mask, origins, old.origin if old else 0)
            self._bytes += origins.nbytes if self._kept is None else 0
        frame.tags[register] = Tag(bits, origins)

    def join(self, a: Array, b: Array) -> Array:
        """For a function that the simulator computes itself, such as clang's `pow`."""
        if not a.any():
            return b
        joined = Instruction("join", (), (), None, Location("", 0))
        tags = [Tag(_WHOLE[1], a), Tag(_WHOLE[1], b)]
        return np.array([[self.add(joined, None, ("%a", "%b"), tags, [])]])


def tag_of(origin: int, size: int = 8) -> Tag:
    return Tag(_WHOLE[size], np.array(origin, ndmin=2))


def _tape(frame: Frame) -> Tape:
    tape: Tape = frame.context.follower  # type: ignore[assignment]
    tape.begin(frame)
    return tape


def recording(instruction: Instruction, operands: Operands, step: Step, has_result: bool) -> Step:
    """Wrap a step, in place of the rule by which tags usually pass through it."""
    names = [elements(operand) for operand in instruction.operands]
    targets = names.pop(0) if has_result and names else []
    sources = [name for each in names for name in each]
    held_in = (split_address(name)[0] if name[0] == "[" else name.lstrip("!") for name in sources)
    read = [operands.numbers.get(name, -1) for name in held_in]
    registers = [operands.numbers.get(name, 0) for name in targets]
    marked = [
        (slot, registers[slot], _whole(operands, name))
        for slot, name in enumerate(targets)
        if name != "_"
    ]
    function = operands.function
    argument = call_argument(sources[0], operands) if instruction.opcode in ("ld", "st") else None
    unit = type_size(instruction.modifiers[-1]) if argument else 0

    def recorded(frame: Frame) -> None:
        tape = _tape(frame)
        given = list(map(frame.tags.get, read))
        pieces: Sequence[tuple[int, int]] = ()
        step(frame)
        if argument and has_result:
            held = (frame.arguments.get(argument[0]) or Pieces()).tags
            given = list(held.values())
            pieces = [(at - argument[1], tag.bits.itemsize) for at, tag in held.items()]
        results = [frame.registers[number] for number in registers]
        origin = tape.add(instruction, function, sources, given, results, pieces)
        for slot, register, bits in marked:
            tape.mark(register, bits, origin + slot)
        if argument and not has_result:
            for slot in range(len(sources) - 1):
                tag = tag_of(origin + slot, unit)
                frame.arguments[argument[0]].write_tag(argument[1] + slot * unit, tag, frame.mask)

    return recorded


def _whole(operands: Operands, register: str) -> Array:
    is_predicate = operands.function.registers[register] == "pred"
    return EVERYONE if is_predicate else _WHOLE[operands.blank[operands.numbers[register]].itemsize]


def recording_exit(instruction: Instruction, operands: Operands) -> Step:
    """The step that comes before a call, or a branch with a condition."""
    guard = [instruction.guard] if instruction.guard else []
    tags = [operands.tag_reader(name) for name in guard]
    conditions = [operands.reader(name, "pred") for name in guard]

    def recorded(frame: Frame) -> None:
        given, taken = [read(frame) for read in tags], [read(frame) for read in conditions]
        _tape(frame).add(instruction, operands.function, guard, given, taken)

    return recorded
