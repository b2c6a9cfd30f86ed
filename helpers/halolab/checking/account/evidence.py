"""A failed trial's launches, with their arrays recognised as the problem's inputs and output."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from halolab.checking.own_problems import arrays_of, as_plain
from halolab.checking.trial import Trial
from halolab.debugging import origins, stores, terms
from halolab.debugging.history import Build, Cell, Past, Run, State, Value
from halolab.debugging.origins import Element, element_at, starts_with, subscripted
from halolab.debugging.terms import Factor, Term
from halolab.problems.windows import Window, window_of
from halolab.simulator.memory import Region
from halolab.simulator.values import Array

INPUT, FILTER = 0, 1
NOTHING = 1e-38  # a float below this has zeros in its upper bytes, as where a copy has ended


class Operand(NamedTuple):
    """A factor that is an element of one of the problem's inputs."""

    side: int
    position: int
    factor: Factor


@dataclass(eq=False)
class Evidence:
    trial: Trial
    history: Past
    run: Run  # the last that had the output
    region: Region

    @classmethod
    def of(cls, trial: Trial) -> "Evidence | None":
        """None if no launch left the output in an array."""
        assert trial.output is not None
        if len(arrays_of(trial.problem).sections) > 1:
            return None
        history = Past(trial.started)
        for build in Build:
            for run in reversed(history.runs):
                for array in sorted(run.arrays.values(), key=run.leaves_alone):
                    region, dtype = run.region_of(array), array.value.dtype
                    if array.value.size == trial.output.size and dtype.kind in "fiu":
                        is_lost = trial.host.has_crashed and run is history.runs[-1]
                        left = run.first_bytes(region) if is_lost else run.last_bytes(region, build)
                        if starts_with(left.view(dtype), trial.output):
                            return cls(trial, history, run, region)
        return None

    def __post_init__(self) -> None:
        self.shape, self.item = self.trial.expected.shape, self.region.item_size
        self.holds_floats = self.run.arrays[self.region.base].value.dtype.kind == "f"
        self._windows: dict[Element, Window | None] = {}
        self._holders: dict[tuple[Run, int], int | None] = {}

    def window(self, output: Element) -> Window | None:
        if output not in self._windows:
            self._windows[output] = window_of(
                as_plain(self.trial.problem), self.trial.inputs, output
            )
        return self._windows[output]

    def cell(self, output: Element) -> Cell:
        offset = int(np.ravel_multi_index(output, self.shape)) * self.item
        return Cell(self.run, self.region, offset, self.item, State.GIVEN)

    def is_output(self, cell: Cell) -> bool:
        if cell.region is None or cell.region.space != "global":
            return False
        return cell.run.home(cell.region) == self.run.home(self.region)

    def store(self, output: Element) -> Value | Cell | None:
        """A cell if no thread stored it."""
        held = self.run.contents(self.cell(output))
        return held[0] if len(held) == 1 else None

    def right_neighbour(self, output: Element, store: Value) -> Element | None:
        """The nearest right output of the thread that stored one, or else of its block."""
        if store.run is not self.run:
            return None
        made = stores.to(self.run, self.region)
        positions = made.offsets // self.item
        chosen = (made.blocks == store.block) & ~self.trial.wrong.ravel()[positions]
        places = np.transpose(np.unravel_index(positions[chosen], self.shape))
        apart = np.abs(places - output).sum(axis=1)
        order = np.lexsort((apart, made.threads[chosen] != store.thread))
        return tuple(places[order[0]].tolist()) if len(order) else None

    def terms(self, output: Element) -> list[Term] | None:
        """Only if they add up to the value that was found, and their factors are known."""
        store, trial = self.store(output), self.trial
        if not isinstance(store, Value) or not self.holds_floats or trial.output is None:
            return None
        found = terms.expand(store, f"f{8 * self.item}")
        if found is None or any(self._is_strange(f) for term in found for f in term.factors):
            return None
        numbers = [each.number for each in found]
        rounding = 64 * np.finfo(f"f{self.item}").eps * sum(map(abs, numbers))
        total, value = sum(numbers), trial.output[output]
        is_same = abs(total - value) <= rounding or (np.isnan(total) and np.isnan(value))
        return found if is_same else None

    def _is_strange(self, factor: Factor) -> bool:
        """The host may have made it from the inputs, say by rounding or transforming them."""
        cell = factor.source
        if not isinstance(cell, Cell) or cell.state is not State.GIVEN or cell.region is None:
            return False
        # In a later launch, the output may hold a copy of what an earlier one has made.
        is_output = self.is_output(cell) and cell.run.number == 0
        if is_output or cell.region.space == "param" or not abs(factor.number) > NOTHING:
            return False
        is_bias = any(factor.number in each for each in self.trial.inputs[2:])
        return not is_bias and self.use(factor) is None

    def use(self, factor: Factor) -> Operand | None:
        """A copy that the host has rearranged is known by its value, since the data is random."""
        cell = factor.source
        if not isinstance(cell, Cell) or cell.state is not State.GIVEN or cell.region is None:
            return None
        inputs = self.trial.inputs[:2]
        if (side := self.side_of(cell.run, cell.region)) is not None:
            position = cell.offset // inputs[side].itemsize
            return Operand(side, position, factor) if position < inputs[side].size else None
        same = [
            Operand(side, position, factor)
            for side, values in enumerate(inputs)
            for position in np.flatnonzero(values == factor.number).tolist()
        ]
        return same[0] if len(same) == 1 and factor.number else None

    def side_of(self, run: Run, region: Region) -> int | None:
        """Which input an array holds, from its start and in order."""
        if (key := (run, region.base)) not in self._holders:
            held = run.first_bytes(region).tobytes() if region.rows is None else b""
            inputs = enumerate(self.trial.inputs[:2])
            self._holders[key] = next((i for i, x in inputs if held.startswith(x.tobytes())), None)
        return self._holders[key]

    @cached_property
    def names(self) -> list[str]:
        """The kernels' own for the input and the filter, where they have them."""
        names = list(self.trial.problem.input_names[:2])
        for run in reversed(self.history.runs):
            for region in sorted(run.at_first.regions, key=lambda each: each.space == "const"):
                is_named = region.space in ("global", "const") and region.name.isidentifier()
                if is_named and (side := self.side_of(run, region)) is not None:
                    names[side] = region.name
        return names

    @cached_property
    def sizes(self) -> set[int]:
        """The sides of the arrays, and the products of neighbouring ones."""
        shapes = [self.shape, *(each.shape for each in self.trial.inputs)]
        spans = ((s, *ends) for s in shapes for ends in combinations(range(len(s) + 1), 2))
        return {math.prod(shape[first:end]) for shape, first, end in spans}

    def axes_of(self, cell: Cell) -> list[tuple[int, int]]:
        """If its array is one of the problem's: each axis's stride in bytes, and its length."""
        if (region := cell.region) is None:
            return []
        shape, item = self.shape, self.item
        if (side := self.side_of(cell.run, region)) is not None:
            shape, item = self.trial.inputs[side].shape, self.trial.inputs[side].itemsize
        elif not self.is_output(cell):
            return []
        return [(item * math.prod(shape[i + 1 :]), side) for i, side in enumerate(shape)]

    def name(self, side: int, position: int) -> str:
        return subscripted(self.names[side], element_at(position, self.trial.inputs[side].shape))

    def output_name(self, output: Element) -> str:
        return subscripted(self.region.name if self.region.name.isidentifier() else "out", output)

    def cell_name(self, cell: Cell) -> str:
        """A program's arrays are flat, but those of the problem have its shapes."""
        if (region := cell.region) and 0 <= cell.offset < region.size:
            if self.is_output(cell):
                return self.output_name(element_at(cell.offset // self.item, self.shape))
            if (side := self.side_of(cell.run, region)) is not None:
                position = cell.offset // self.trial.inputs[side].itemsize
                if position < self.trial.inputs[side].size:
                    return self.name(side, position)
        return origins.cell_name(cell)

    @cached_property
    def times_stored(self) -> Array:
        """For each output, how many times it was stored or updated."""
        counts = np.zeros(self.region.size // self.item, int)
        for each in stores.in_any_launch(self.run, self.region):
            counts += each.counts(self.region.size, self.item)
        return counts.reshape(self.shape)
