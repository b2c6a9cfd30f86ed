"""Hold the products that made a wrong output to those of its window."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from halolab.checking.account import absences, leads, slices
from halolab.checking.account.evidence import FILTER, INPUT, NOTHING, Evidence, Operand
from halolab.checking.account.ranking import Lead, Sign, best, lead, when
from halolab.checking.account.spectrum import Spectrum
from halolab.debugging.dependence import leaves, operand
from halolab.debugging.history import Cell, State, Value
from halolab.debugging.origins import Element, element_at, who
from halolab.debugging.terms import Factor, Term, expand, expand_product, number_of
from halolab.problems.comparing import agrees
from halolab.problems.windows import Pairing, Window
from halolab.simulator.values import Array, is_float

_SMALL = 1e-4  # a scale that has cancelled
_MOST_WAYS = 3
_TIMES = {"1": "once", "2": "twice"}


class Difference(NamedTuple):
    output: Element
    words: str
    leads: Sequence[Lead]
    witness: Value | None
    store: Value | None = None
    used: set[int] | None = None  # positions in the input


class _Part(NamedTuple):
    """A term, with its factors sorted out."""

    term: Term
    input: Operand | None
    weight: Operand | None
    others: list[Factor]

    @property
    def scale(self) -> float:
        return self.term.scale * math.prod(each.number for each in self.others)

    def use(self, side: int) -> Operand | None:
        return self.weight if side == FILTER else self.input


def find(evidence: Evidence) -> Difference:
    """An output that was never stored comes first, since its value may have displaced others."""
    wrong = evidence.trial.wrong
    if evidence.trial.host.has_crashed:
        return _crashed(evidence, tuple(np.argwhere(wrong)[0].tolist()))
    if (unstored := wrong & (evidence.times_stored == 0)).any():
        return _never_stored(evidence, unstored)
    output = _innermost(wrong)
    if not isinstance(store := evidence.store(output), Value):
        return Difference(output, "", [], None)
    found = _overwritten(evidence, output, store)
    if not found and (window := evidence.window(output)) and (terms := evidence.terms(output)):
        found = _Sum(evidence, output, store, window, terms).difference()
    return found or _truncated(evidence, output, store) or Difference(output, "", [], store)


def _crashed(evidence: Evidence, output: Element) -> Difference:
    if not (found := list(absences.crash(evidence))):
        return Difference(output, "", [], None)
    kernel = evidence.history.runs[-1].launch.entry.name
    words = f"{evidence.output_name(output)} has no result, since a bad address crashed {kernel}."
    return Difference(output, words, found, next(filter(None, (e.value for e in found))))


def _truncated(evidence: Evidence, output: Element, store: Value) -> Difference | None:
    """Its terms are the right ones, but they went through an integer, as with `int sum`."""
    fractions = {}
    for value in leaves([store]) if evidence.holds_floats else ():
        if isinstance(value, Value) and value.entry.instruction.opcode == "cvt":
            to, kind = value.entry.instruction.modifiers[-2:]
            is_cut = is_float(kind) and to[0] in "su"
            if is_cut and (number := number_of(operand(value, 0), kind)) % 1 > 0:
                fractions[value] = number
    window = evidence.window(output) if fractions else None
    terms = expand(store, f"f{8 * evidence.item}") if window else None
    if not (window and terms and _Sum(evidence, output, store, window, terms).is_right()):
        return None
    first = min(fractions, key=lambda value: (value.run.number, value.time))
    words = (
        f"{evidence.output_name(output)} has the right terms, but on the way "
        f"{fractions[first]:.6g} was converted to an integer."
    )
    found = [lead(each, "converted a float to an integer", Sign.MAKES) for each in fractions]
    return Difference(output, words, found, first, store)


def _overwritten(evidence: Evidence, output: Element, store: Value) -> Difference | None:
    """Another thread had stored the right value, and this one's is not made from that."""
    is_plain = store.run is evidence.run and store.entry.instruction.opcode == "st"
    if evidence.times_stored[output] < 2 or not is_plain or not evidence.holds_floats:
        return None
    earlier = store.run.contents(evidence.cell(output), store)
    if len(earlier) != 1 or not isinstance(first := earlier[0], Value) or who(first) == who(store):
        return None
    trial, value = evidence.trial, number_of(first, f"f{8 * evidence.item}")
    if not agrees(value, trial.expected[output], trial.tolerance).all() or first in leaves([store]):
        return None
    name = evidence.output_name(output)
    words = f"{name} was right when {who(first)} stored it, and was then overwritten."
    found = list(leads.stored(evidence, store, f"stored {name} again"))
    found += slices.passed(store, "let that store happen")
    return Difference(output, words, found, store, store)


def _innermost(marked: Array) -> Element:
    """Far from the edges no ghost cell hides a wrong index, and no index is 0."""
    places = np.argwhere(marked)
    depths = np.minimum(places + 0.5, np.array(marked.shape) - places)
    depth = np.minimum(depths, 8).prod(axis=1)
    return tuple(places[depth.argmax()].tolist())


def _never_stored(evidence: Evidence, unstored: Array) -> Difference:
    output, found = absences.unstored_output(evidence, unstored)
    words = f"{evidence.output_name(output)} was never stored."
    assert evidence.trial.output is not None
    if other := _holder(evidence, output):
        words += f" Its sum went to {evidence.output_name(other)}."
    witness = next((each.value for each in (*best(found), *found) if each.value), None)
    return Difference(output, words, found, witness)


def _holder(evidence: Evidence, output: Element) -> Element | None:
    """Another output that was made of exactly this one's products."""
    trial = evidence.trial
    alike = trial.wrong & agrees(trial.output, trial.expected[output], trial.tolerance)
    for other in map(tuple, np.argwhere(alike)[:2].tolist()):
        store, window = evidence.store(other), evidence.window(output)
        terms = evidence.terms(other) if window else None
        if window and terms and isinstance(store, Value):
            made = _Sum(evidence, other, store, window, terms)
            if made.is_right():
                return other
    return None


class _Sum:
    def __init__(
        self, evidence: Evidence, output: Element, store: Value, window: Window, terms: list[Term]
    ) -> None:
        self.evidence, self.output, self.store, self.window = evidence, output, store, window
        self.name = evidence.output_name(output)
        self.parts = [self._sorted_out(term) for term in terms]
        self.pairs: dict[Pairing, list[_Part]] = defaultdict(list)
        self.zeros: list[_Part] = []
        self.odd: list[_Part] = []  # neither zero nor an input times a weight
        for part in self.parts:
            if abs(part.scale) < NOTHING:
                self.zeros.append(part)
            elif (
                part.input and bool(part.weight) == window.is_paired and not math.isnan(part.scale)
            ):
                self.pairs[part.input.position, part.weight and part.weight.position].append(part)
            else:
                self.odd.append(part)
        totals = {pair: sum(each.scale for each in parts) for pair, parts in self.pairs.items()}
        least = _SMALL * min(map(abs, window.scales.values()), default=1)
        self.scales = {pair: scale for pair, scale in sorted(totals.items()) if abs(scale) > least}
        self.extra = [pair for pair in self.scales if pair not in window.scales]
        self.missing = sorted(pair for pair in window.scales if pair not in self.scales)

    def _sorted_out(self, term: Term) -> _Part:
        uses: list[Operand | None] = [None, None]
        others = []
        for factor in term.factors:
            use = self.evidence.use(factor)
            if use and uses[use.side] is None and (use.side == INPUT or self.window.is_paired):
                uses[use.side] = use
            else:
                others.append(factor)
        return _Part(term, uses[INPUT], uses[FILTER], others)

    def is_right(self, window: Window | None = None) -> bool:
        right = (window or self.window).scales
        return (
            bool(right)
            and self.scales.keys() == right.keys()
            and all(math.isclose(self.scales[each], right[each], rel_tol=_SMALL) for each in right)
        )

    def difference(self) -> Difference | None:
        for look in (self._unset, self._constant, self._wrong_pair, self._rescaled, self._missing):
            if found := look():
                words, candidates = found
                for factor, term in self._outside()[:1]:
                    aside = when(Sign.ASIDE, self.missing)
                    candidates += leads.admitted(self.evidence, factor, term, self.store, *aside)
                    assert isinstance(factor.source, Cell)
                    candidates += leads.size(self.evidence, factor.source, factor.route.value)
                witness = next((each.value for each in best(candidates) if each.value), None)
                used = None if self.odd else {i for i, _ in self.scales}
                if witness is None or not self.odd:
                    witness = self.store
                return Difference(self.output, words, candidates, witness, self.store, used)
        return None

    def _outside(self) -> list[tuple[Factor, Term]]:
        """Reads that missed their array, which give 0 here."""
        return [
            (factor, part.term)
            for part in self.zeros
            for factor in part.others
            if isinstance(factor.source, Cell) and factor.source.state is State.OUTSIDE
        ]

    def _product(self, pair: Pairing) -> str:
        name = self.evidence.name
        return name(INPUT, pair[0]) + ("" if pair[1] is None else f" * {name(FILTER, pair[1])}")

    def _unset(self) -> tuple[str, list[Lead]] | None:
        for part, factor in ((p, each) for p in self.parts for each in p.others):
            if not isinstance(cell := factor.source, Cell):
                continue
            use = part.input or part.weight
            matters = use and any(
                pair[use.side] == use.position for pair in self.missing + self.extra
            )
            matters = matters or bool(not use and self.missing)
            if math.isnan(factor.number) or (cell.state is State.UNSET and matters):
                name = self.evidence.cell_name(cell)
                words = f"{self.name} took in {name} before anything was stored there."
                load, is_needed = factor.route.value, bool(self.missing)
                return words, list(absences.unset(self.evidence, cell, load, is_needed))
        return None

    def _constant(self) -> tuple[str, list[Lead]] | None:
        """A number that stands alone in the sum, or in the place of an input or a weight."""
        alone = [part for part in self.odd if not (part.input or part.weight)]
        total = sum(part.scale for part in alone)
        tolerance = np.max(self.evidence.trial.tolerance)
        if alone and not self.window.rest and abs(total) > tolerance:
            words = f"{self.name} has {total:.3g} in its sum that comes from no input."
            stray = [each for each in alone[0].others if not self.evidence.use(each)]
            if not stray:
                return None
            if len(stray) < len(alone[0].others):  # it is multiplied by weights
                words = f"{self.name} took in the number {stray[0].number:.3g}, which is no input."
            return words, [
                each for f in stray for each in leads.stray(self.evidence, f, alone[0].term)
            ]
        for part in self.odd:
            use = part.input or part.weight
            if use and len(part.others) == 1 and not self.evidence.use(part.others[0]):
                name, lacking = self.evidence.name(*use[:2]), ("weight", "input")[use.side]
                number = part.others[0].number
                words = f"{self.name} multiplied {name} by {number:.3g}, which is no {lacking}."
                return words, list(leads.stray(self.evidence, part.others[0], part.term))
        return None

    def _partner(self, pair: Pairing, side: int) -> int | None:
        """What should stand on one side, beside the other side of this pair."""
        right = (
            each
            for each in (*self.missing, *self.window.scales)
            if each[1 - side] == pair[1 - side]
        )
        return next((each[side] for each in right), None)

    def _wrong_pair(self) -> tuple[str, list[Lead]] | None:
        if not self.extra:
            return None
        used, right = (
            [{pair[side] for pair in pairs} for side in (INPUT, FILTER)]
            for pairs in (self.scales, self.window.scales)
        )
        pair = max(
            self.extra,
            key=lambda pair: (
                pair[INPUT] not in right[INPUT],
                self._partner(pair, INPUT) is not None,
                pair[FILTER] in right[FILTER],
                self._partner(pair, INPUT) not in used[INPUT],
            ),
        )
        part, name = self.pairs[pair][0], self.evidence.name
        instead = [self._partner(pair, side) for side in (INPUT, FILTER)]
        is_suspect = [used[side] != right[side] for side in (INPUT, FILTER)]
        if pair[INPUT] not in right[INPUT]:
            words = f"{self.name} used {name(INPUT, pair[0])}, which is outside its window"
            reached = {each.input.position for each in self.parts if each.input}
            if unused := sorted({i for i, _ in self.window.scales} - reached):
                lost = min(unused, key=lambda i: i != instead[INPUT])
                words += f", and never used {name(INPUT, lost)}"
        else:
            side = INPUT if is_suspect == [True, False] and instead[INPUT] is not None else FILTER
            words = (
                f"{self.name} multiplied {name(1 - side, pair[1 - side] or 0)} by "
                f"{name(side, pair[side] or 0)}, and not by {name(side, instead[side] or 0)}"
            )
            if (*pair[:side], instead[side], *pair[side + 1 :]) not in self.missing:
                words = f"{self.name} added {self._product(pair)}, which is no part of its sum"
        is_another_filter = is_suspect == [False, True]
        if (other := self._rightful_place()) and not is_another_filter:
            is_suspect = [True, False]
        signs = [when(Sign.OTHER_FACTOR, any(is_suspect) and not each) for each in is_suspect]
        is_surplus = not self.missing
        # If it reached beyond its window or an array, a lax test is likelier than a wrong index.
        is_lax = is_surplus and (pair[INPUT] not in right[INPUT] or self._outside())
        signs = [[*each, *when(Sign.ASIDE, is_lax)] for each in signs]
        found = list(self._ways(pair, instead, signs, other))
        if part.input and (not self.missing or instead[INPUT] is None):
            aside = when(Sign.ASIDE, self.missing)
            found += leads.admitted(self.evidence, part.input.factor, part.term, self.store, *aside)
        if is_surplus:  # or the sum was not started afresh
            starts = (each.others[0] for each in self.zeros if len(each.term.factors) == 1)
            for start in (each for each in starts if not isinstance(each.source, Cell)):
                found.append(lead(start.route.value, "puts a 0 in the sum", Sign.MAKES, Sign.ASIDE))
        if other:
            words += f". Its sum is the one for {self.evidence.output_name(other)}"
        loads = [hop for f in part.term.factors for hop in leads.hops(f, part.term.multiplied)]
        aside = [Sign.ASIDE, *when(Sign.CLEARED, not other)]
        found += leads.stored(self.evidence, self.store, f"stored {self.name}", *aside, loads=loads)
        return f"{words}.", found

    def _ways(
        self,
        pair: Pairing,
        instead: Sequence[int | None],
        signs: Sequence[Sequence[Sign]],
        other: Element | None,
    ) -> Iterator[Lead]:
        """By which both factors came to a product. `instead` has what should be on each side."""
        evidence, spectrum = self.evidence, self._spectrum(other)
        stored = slices.Hop.of(self.store, is_load=False)
        for part in sorted(self.pairs[pair], key=lambda p: -spectrum.count(p.term))[:_MOST_WAYS]:
            product = part.term.multiplied
            for use in filter(None, part[1:3]):
                partner, values = part.use(1 - use.side), evidence.trial.inputs[use.side]
                others = [stored, *(leads.hops(partner.factor, product) if partner else ())]
                ends = use.position, instead[use.side]
                yield from leads.way(
                    evidence,
                    use.factor,
                    product,
                    evidence.name(use.side, use.position),
                    *signs[use.side],
                    strides=slices.strides_between(values.shape, values.itemsize, *ends),
                    shared=slices.code_of(each for hop in others for each in hop.subscript),
                    spectrum=spectrum,
                )

    def _spectrum(self, other: Element | None) -> Spectrum:
        """Of this sum, and of a right one that shares as much with it as any."""
        evidence, sums = self.evidence, [self]
        is_right = other and not evidence.trial.wrong[other]
        if output := other if is_right else evidence.right_neighbour(self.output, self.store):
            store, terms = evidence.store(output), evidence.terms(output)
            if terms and isinstance(store, Value):
                sums.append(_Sum(evidence, output, store, self.window, terms))
        right = self.window.scales
        excess = {pair: self.scales.get(pair, 0) - right.get(pair, 0) for pair in self.pairs}
        errors: dict[Hashable, float] = {
            (self.output, pair): each for pair, each in excess.items() if abs(each) > _SMALL
        }
        shares = (
            ((each.output, pair), part.scale, part.term)
            for each in sums
            for pair, parts in each.pairs.items()
            for part in parts
        )
        return Spectrum(shares, errors)

    def _rightful_place(self) -> Element | None:
        trial = self.evidence.trial
        assert trial.output is not None
        alike = agrees(trial.expected, trial.output[self.output], trial.tolerance)
        for other in map(tuple, np.argwhere(alike)[:2].tolist()):
            if (window := self.evidence.window(other)) and self.is_right(window):
                return other
        return None

    def _missing(self) -> tuple[str, list[Lead]] | None:
        if not self.missing:
            return None
        pair, count = self.missing[0], len(self.missing)
        words = f"{self.name} left out {self._product(pair)}"
        if count > 1:
            words += f", and {count - 1:,} more of its {len(self.window.scales):,} terms"
        for part, side in ((part, side) for part in self.zeros for side in (FILTER, INPUT)):
            use = part.use(side)
            zero = next((each for each in part.others if abs(each.number) < NOTHING), None)
            if zero and use and use.position == pair[side] and not part.use(1 - side):
                return f"{words}.", list(leads.zero(self.evidence, zero, part.term))
        for factor, term in self._outside()[:1]:
            if not any(map(self.evidence.use, term.factors)):  # so it may stand for any product
                return f"{words}.", list(leads.stray(self.evidence, factor, term))
        present = [(each, parts[0]) for each, parts in self.pairs.items()]
        nearest = min(present, key=lambda each: self._apart(each[0], pair), default=(pair, None))[1]
        terms = [part.term for part in self.parts]
        made = next((each.multiplied for each in terms if each.multiplied), self.store)
        lost = self._made_in_vain(made, pair) if self.window.is_paired else None
        near = (nearest[1:3], nearest.term.multiplied) if nearest else ((), None)
        found = absences.left_out(self.evidence, self.store, terms, near, pair, lost)
        return f"{words}.", list(found)

    def _made_in_vain(self, beside: Value, pair: Pairing) -> Term | None:
        """That product, if any thread has made it."""
        numbers = [self.evidence.trial.inputs[side].flat[pair[side] or 0] for side in (0, 1)]
        for term in (
            t for each in absences.products_of(numbers, beside) for t in expand_product(each)
        ):
            _, x, weight, _ = self._sorted_out(term)
            if x and weight and (x.position, weight.position) == pair:
                return term
        return None

    def _apart(self, a: Pairing, b: Pairing) -> tuple[int, int]:
        side = FILTER if self.window.is_paired else INPUT
        shape = self.evidence.trial.inputs[side].shape
        steps = np.abs(
            np.subtract(element_at(a[side] or 0, shape), element_at(b[side] or 0, shape))
        )
        return int(np.count_nonzero(steps)), int(steps.sum())

    def _rescaled(self) -> tuple[str, list[Lead]] | None:
        if self.missing and not self.window.is_paired:
            return None
        for pair, scale in self.scales.items():
            if not math.isclose(scale, right := self.window.scales[pair], rel_tol=10 * _SMALL):
                counts = [_TIMES.get(f"{n:.3g}", f"{n:.3g} times") for n in (scale, right)]
                if not self.window.is_paired:
                    counts = [f"by {n:.3g}" for n in (scale, right)]
                verb = "counted" if self.window.is_paired else "weighted"
                words = f"{self.name} {verb} {self._product(pair)} {', and not '.join(counts)}."
                if self.missing:
                    words += f" It left out {self._product(self.missing[0])}."
                parts = self.pairs[pair]
                found = list(self._ways(pair, (None, None), ((), ()), None))
                for part in (parts[0], parts[-1]):
                    found += leads.scaled(part.term)
                    for factor in part.others:
                        found += leads.stray(self.evidence, factor, part.term)
                    if part.input and len(parts) > 1:
                        found += leads.admitted(
                            self.evidence, part.input.factor, part.term, self.store
                        )
                return words, found
        return None
