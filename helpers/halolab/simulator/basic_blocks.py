"""Runs of instructions that threads enter only at the top, and the loops that they form."""

from dataclasses import dataclass, field

from halolab.simulator.ptx import Instruction


@dataclass(frozen=True)
class Loop:
    control: tuple[str, ...] | None  # registers that alone decide the exit; None if memory does
    polls: bool  # the exit waits on something that another thread may change
    instruction: Instruction  # where to report it


@dataclass(eq=False)
class BasicBlock:
    instructions: list[Instruction]
    successors: list["BasicBlock"] = field(default_factory=list)  # jumps, then the fall-through
    rank: int = 0
    loop: Loop | None = None  # set on latches
    live_in: frozenset[str] = frozenset()
    live_out: frozenset[str] = frozenset()
