"""How often each machine instruction runs, given how often the PTX behind it did."""

import statistics
from collections import Counter
from typing import NamedTuple

from halolab.estimating.operations import MEMORY_KINDS, Kind, Operation, Stretch
from halolab.estimating.sample import Runs, Sample
from halolab.simulator.ptx import Instruction

_ANCHORS = (*MEMORY_KINDS, Kind.BARRIER, Kind.SHUFFLE)  # these never move to another stretch


class Scheduled(NamedTuple):
    operation: Operation
    runs: Runs


def schedule(stretches: list[Stretch], sample: Sample) -> list[Scheduled]:
    """The machine instructions that run at all, in order."""
    copies = _copies(stretches)
    scheduled = []
    for stretch in stretches:
        runs = _runs(stretch, sample, copies)
        if runs.warps:
            scheduled += [Scheduled(operation, runs) for operation in stretch]
    return scheduled


def _copies(stretches: list[Stretch]) -> dict[Instruction, int]:
    """How many times the assembler repeated each PTX instruction, as it does to unroll a loop."""
    by_kind = Counter((each.origin, each.kind) for stretch in stretches for each in stretch)
    anchored = {origin for origin, kind in by_kind if kind in _ANCHORS}
    copies: dict[Instruction, int] = {}
    for (origin, kind), count in by_kind.items():
        if origin and (kind in _ANCHORS or origin not in anchored):
            copies[origin] = min(count, copies.get(origin, count))
    return copies


def _runs(stretch: Stretch, sample: Sample, copies: dict[Instruction, int]) -> Runs:
    """The assembler moves instructions between stretches, so the ones in a stretch take a vote."""
    anchors, others, predicated = [], [], []
    for operation in stretch:
        if (origin := operation.origin) is None:
            continue
        vote = Runs(*(count / copies[origin] for count in sample.runs.get(origin, Runs())))
        if operation.is_predicated and operation.kind is not Kind.BRANCH:
            predicated += [vote] if operation.kind in _ANCHORS else []
        elif operation.kind in _ANCHORS:
            anchors.append(vote)
        elif not _is_remade_anywhere(origin):
            others.append(vote)
    agreed = statistics.median_low(anchors or others or [Runs()])
    # A predicated instruction is issued even when no lane wants it, so its count is only a floor.
    return max([agreed, *predicated])


def _is_remade_anywhere(instruction: Instruction) -> bool:
    return instruction.opcode in ("mov", "cvta") or "param" in instruction.modifiers
