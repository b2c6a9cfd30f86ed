"""The lines that brought something wrong into a sum."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile

import numpy as np

from halolab.checking.account import definitions, slices
from halolab.checking.account.evidence import Evidence
from halolab.checking.account.ranking import Lead, Sign, lead, when
from halolab.checking.account.slices import Hop
from halolab.checking.account.spectrum import Spectrum
from halolab.debugging import stores
from halolab.debugging.history import Cell, State, Value
from halolab.debugging.steering import decisions, heads_a_loop
from halolab.debugging.terms import Factor, Term
from halolab.simulator.ptx import Instruction

ARITHMETIC = ("add", "sub", "mul", "fma", "mad", "neg", "mma", "atom", "red")


def hops(factor: Factor, product: Value | None) -> list[Hop]:
    """From memory to the product. A variable that is not in an array has no index."""
    found = []
    for value in takewhile(lambda each: each != product, factor.route.values()):
        opcode = value.entry.instruction.opcode
        if product is None and opcode in ARITHMETIC:
            break
        for is_load in (True, False):
            if value.accesses(is_load) or (is_load and opcode == "ldmatrix"):
                hop = Hop.of(value, is_load)
                found += [hop] * bool(hop.space != "local" or hop.subscript)
    return found


def _later_hops(factor: Factor, product: Value | None) -> list[Hop]:
    """Where a partial sum was read again from memory, once for each instruction."""
    after = dropwhile(lambda each: each != product, factor.route.values())
    loads = {each.entry.instruction: each for each in after if each.accesses(is_load=True)}
    return [hop for each in loads.values() if (hop := Hop.of(each, True)).space != "local"]


def way(
    evidence: Evidence,
    factor: Factor,
    product: Value | None,
    name: str,
    *signs: Sign,
    strides: Collection[int] | None = None,
    shared: Collection[Instruction] = (),
    spectrum: Spectrum | None = None,
) -> Iterator[Lead]:
    """Every line that a value went through, and the indices of the accesses among them."""
    route = list(factor.route.values())
    cleared = spectrum.cleared.intersection(route) if spectrum else set()
    fork = next((each for each in route if cleared and each not in cleared), None)
    carriers = spectrum.carriers if spectrum else set()

    def own(value: Value) -> list[Sign]:
        if value.entry.instruction in carriers:
            return [*(each for each in signs if each is not Sign.OTHER_FACTOR), Sign.CARRIES]
        if value in cleared:
            return [*signs, Sign.CLEARED]
        return [*signs, *when(Sign.PARTS_WAYS, fork and fork.location == value.location)]

    names, held = {}, name  # what each step had in hand
    before = set(takewhile(lambda each: each != product, route))
    for value in route:
        names[value], opcode = held, value.entry.instruction.opcode
        if opcode in ARITHMETIC:
            yield lead(value, f"did arithmetic on {held}", Sign.HANDS_ON, *own(value))
            held = f"a value made from {name}"
        elif opcode == "shfl":
            yield lead(value, f"passed {held} on, through a shuffle", Sign.ACCESSES, *own(value))
        elif value in before and not heads_a_loop(value):
            yield lead(value, f"passed {held} on", Sign.HANDS_ON, *own(value))
    every = hops(factor, product)
    for hop in [*every, *_later_hops(factor, product)]:
        is_first, held = hop.value == route[0] and hop.is_load, names[hop.value]
        place = "a local array" if hop.space == "local" else evidence.cell_name(hop.cell)
        role = f"read {held} from {place}" if hop.is_load else f"put {held} in {place}"
        here = (
            own(hop.value)
            + when(Sign.RELAYS, not is_first)
            + when(Sign.LOCAL, hop.space == "local")
        )
        if not hop.is_load and is_stored_again(hop):
            yield lead(hop.value, role, Sign.ACCESSES, Sign.STORES_AGAIN, *here)
            yield from slices.passed(hop.value, f"let a thread store to {place}", *signs)
        others = (e for each in every if each is not hop for e in each.subscript)
        yield from slices.access(
            evidence,
            hop,
            f"read {name}" if is_first else role,
            f"the index of {name if is_first else place}",
            *here,
            strides=strides if is_first else None,
            shared={*shared, *slices.code_of(others)},
        )
        if hop.cell.state is State.OUTSIDE:
            yield from size(evidence, hop.cell, hop.value)


def is_stored_again(store: Hop) -> bool:
    """Whether its cell was stored more often than most are."""
    if (region := store.cell.region) is None or store.space == "local":
        return False
    counts = stores.to(store.value.run, region, store.value).counts(region.size, 1)
    is_inside = store.cell.state is not State.OUTSIDE
    return is_inside and bool(counts[store.cell.offset] > np.median(counts[counts > 0]))


def size(evidence: Evidence, cell: Cell, access: Value) -> Iterator[Lead]:
    """The lines that say how large a cell's array is, or how much of it is filled."""
    if (region := cell.region) is None:
        return
    host, source = evidence.trial.host, cell.run.launch.compiled.source
    if region.rows is None and (line := host.arrays.get(region.name)):
        role = "fills" if region.space == "const" else "allocates"
        yield Lead(line, f"{role} {region.name}", frozenset([Sign.SIZES]))
    elif region.is_dynamic:
        for line in host.launches[cell.run.number :][:1]:
            yield from definitions.launch(source, line, definitions.SHARED)
    elif region.space != "global":
        yield from definitions.array(source, region.name, access.location)


def admitted(
    evidence: Evidence, factor: Factor, term: Term, store: Value, *signs: Sign
) -> Iterator[Lead]:
    """A value had no place in the sum: the tests that let it be read, and be multiplied."""
    load = factor.route.value
    if isinstance(factor.source, Cell) and load.accesses(is_load=True):
        name = evidence.cell_name(factor.source)
        yield from slices.passed(load, f"let {name} be read", *signs, beside=store)
        later = (hop.value for hop in _later_hops(factor, term.multiplied))
        for use in filter(None, [term.multiplied, *later]):
            yield from slices.passed(use, f"let {name} be used", *signs, beside=store)


def stray(evidence: Evidence, factor: Factor, term: Term) -> Iterator[Lead]:
    """A number that is no input and no weight."""
    if isinstance(cell := factor.source, Cell):
        name = evidence.cell_name(cell) + ", outside the array" * (cell.state is State.OUTSIDE)
        yield from way(evidence, factor, term.multiplied, name)
        if cell.region and cell.region.space == "const":
            yield from size(evidence, cell, factor.route.value)
    else:
        yield lead(factor.route.value, f"has the {factor.number:.3g}", Sign.MAKES)


def scaled(term: Term) -> Iterator[Lead]:
    """The lines that multiplied or divided a product once it was made."""
    for value in takewhile(lambda e: e != term.multiplied, [*term.factors[0].route.values()][::-1]):
        if term.multiplied and value.entry.instruction.opcode in ("mul", "div"):
            yield lead(value, "scaled that product", Sign.MAKES)


def zero(evidence: Evidence, factor: Factor, term: Term) -> Iterator[Lead]:
    """A zero stood in for an input or a weight."""
    if isinstance(factor.source, Cell):
        yield from stray(evidence, factor, term)
        return
    first = factor.route.value
    yield lead(first, "has the 0 that took its place", Sign.MAKES, Sign.ASIDE)
    yield from way(evidence, factor, term.multiplied, "that 0", Sign.ASIDE)
    loads = {i for i in slices.instructions(first.run) if i.opcode == "ld" and is_indexed(i)}
    skipped = decisions(first.run, loads, False, first.block, first.thread)
    guards = (each for each in skipped if not each.ends_a_loop)
    if nearest := min(guards, key=lambda each: abs(each.branch.time - first.time), default=None):
        yield from slices.test(nearest, "put a 0 in its place")


def is_indexed(instruction: Instruction) -> bool:
    """An access to a variable has its address written out, or names its memory."""
    address = next(each for each in instruction.operands if each.startswith("["))
    is_direct = not address.startswith("[%") or address.startswith("[%SP")
    return not is_direct and {"param", "local"}.isdisjoint(instruction.modifiers)


def stored(
    evidence: Evidence, store: Value, role: str, *signs: Sign, loads: Iterable[Hop] = ()
) -> Iterator[Lead]:
    """The store of a wrong output, and its index."""
    hop, shared = Hop.of(store, is_load=False), [each for hop in loads for each in hop.subscript]
    index = "the index of the store"
    yield from slices.access(evidence, hop, role, index, *signs, shared=slices.code_of(shared))


def arithmetic(terms: Sequence[Term]) -> dict[Instruction, Value]:
    found: dict[Instruction, Value] = {}
    seen: set[Value] = set()
    for factor in (each for term in terms for each in term.factors):
        for value in takewhile(lambda each: each not in seen, factor.route.values()):
            seen.add(value)
            if value.entry.instruction.opcode in ARITHMETIC:
                found.setdefault(value.entry.instruction, value)
    return found
