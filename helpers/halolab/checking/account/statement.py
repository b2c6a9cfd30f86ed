"""An account of a wrong output, as data and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from halolab.checking.account import definitions
from halolab.checking.account.differences import Difference
from halolab.checking.account.evidence import INPUT, Evidence
from halolab.checking.account.ranking import Lead, best
from halolab.checking.own_problems import arrays_of
from halolab.checking.trial import Trial
from halolab.compiling.source import Source
from halolab.debugging.origins import Element, Marks, element_at, subscripted, who
from halolab.simulator.events import Dim3, coordinates
from halolab.simulator.ptx import Location


class Witness(NamedTuple):
    """A thread whose steps are worth a look."""

    launch: int
    block: Dim3
    thread: Dim3


@dataclass(frozen=True)
class Account:
    trial: Trial
    source: Source
    output: Element
    names: Sequence[str]  # by which it calls the input and the filter
    difference: str
    stored_by: str  # empty if no thread stored it
    lines: Sequence[tuple[Location, str]]  # each with what it did
    witness: Witness | None
    marks: Marks | None

    @classmethod
    def of(cls, evidence: Evidence, difference: Difference, leads: Sequence[Lead]) -> "Account":
        witness, marks, output = None, None, difference.output
        if value := difference.witness:
            launch = value.run.launch
            place = coordinates(value.block, launch.grid), coordinates(value.thread, launch.block)
            witness = Witness(value.run.number, *place)
        if difference.used is not None and (window := evidence.window(output)):
            shape = evidence.trial.inputs[INPUT].shape
            used, right = (
                {element_at(i, shape) for i in each}
                for each in (difference.used, (i for i, _ in window.scales))
            )
            if used != right:
                marks = Marks(
                    evidence.output_name(output), evidence.names[INPUT], shape, used, right
                )
        stored_by = who(difference.store) if difference.store else ""
        lines = sorted((lead.location, lead.role) for lead in leads)
        return cls(
            evidence.trial,
            evidence.run.launch.compiled.source,
            output,
            evidence.names,
            difference.words,
            stored_by,
            lines,
            witness,
            marks,
        )

    @classmethod
    def of_no_blocks(cls, trial: Trial, source: Source, launch: Location) -> "Account":
        output, array = (0,) * trial.expected.ndim, next(iter(arrays_of(trial.problem).outputs))
        words = f"{subscripted(array, output)} was never stored."
        lines = sorted(
            (each.location, each.role)
            for each in best(definitions.launch(source, launch, definitions.GRID))
        )
        return cls(trial, source, output, trial.problem.input_names, words, "", lines, None, None)

    def words(self, is_brief: bool = False) -> str:
        """Brief beside a cause that has been named."""
        main = self.source.name
        places = [place.seen_from(Location(main, 0)) for place, _ in self.lines]
        if is_brief:
            if len(places) > 1 and all(place.file == main for place, _ in self.lines):
                places = [
                    f"lines {self.lines[0][0].line}",
                    *(str(p.line) for p, _ in self.lines[1:]),
                ]
            listed = " and ".join(filter(None, [", ".join(places[:-1]), *places[-1:]]))
            return f"{self.difference} Look at {listed}." if places else self.difference
        stored = f" {self.stored_by.replace('t', 'T', 1)} made the store." if self.stored_by else ""
        roles = (f"  {place} {role}." for place, (_, role) in zip(places, self.lines, strict=True))
        return "\n".join([f"{self.difference}{stored}{' Look here:' * bool(places)}", *roles])
