"""The lines that kept something from happening: a product, a store or a launch.

What did not happen is on no tape. So these start from the nearest thing that did.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from halolab.checking.account import definitions, leads, slices
from halolab.checking.account.evidence import Evidence, Operand
from halolab.checking.account.ranking import Lead, Sign, lead, when
from halolab.checking.account.slices import Hop
from halolab.debugging import stores
from halolab.debugging.dependence import bits_of
from halolab.debugging.history import STORED, Cell, Run, Value
from halolab.debugging.origins import Element
from halolab.debugging.steering import (
    Decision,
    Ingredient,
    decisions,
    ingredients,
    special_register,
)
from halolab.debugging.terms import Term
from halolab.problems.windows import Pairing
from halolab.simulator.ptx import Instruction
from halolab.simulator.tape import SLOTS, Executed
from halolab.simulator.values import Array, is_float, spread

_WIDEST_GAP = 40
_MOST_STORES = 6
_MOST_PRODUCTS = 3000


def left_out(
    evidence: Evidence,
    store: Value,
    terms: list[Term],
    nearest: tuple[Sequence[Operand | None], Value | None],
    pair: Pairing,
    in_vain: Term | None,
) -> Iterator[Lead]:
    """A product never joined the sum. It was made `in_vain`, if at all.

    `nearest` has the factors of the nearest that did join it, and where they met.
    """
    adding, counters = leads.arithmetic(terms), set[Instruction]()
    kept = [each.multiplied or each.factors[0].route.value for each in terms if each.factors]
    earliest = min(kept, key=lambda each: (each.run.number, each.thread), default=None)
    lost = in_vain.multiplied if in_vain else None
    workers = [store, *filter(None, [lost, nearest[1] or earliest])]
    yield from _dropped(in_vain, kept) if in_vain else ()
    for use in filter(None, nearest[0]):
        values, hops = evidence.trial.inputs[use.side], leads.hops(use.factor, nearest[1])
        strides = slices.strides_between(
            values.shape, values.itemsize, use.position, pair[use.side]
        )
        counters |= hops[0].along(strides or ()) if hops else set()
    for value in adding.values():
        yield lead(value, "made a part of the sum", Sign.HANDS_ON)
    for run, block, thread in dict.fromkeys(
        (each.run, each.block, each.thread) for each in workers
    ):
        code = adding.keys() if nearest[0] and adding else _on_floats(run, leads.ARITHMETIC)
        entered = _branches(decisions(run, code, True, block, thread))
        before = (
            _branches(decisions(run, [lost.entry.instruction], True, block, thread)) if lost else ()
        )
        for each in slices.ends_of_each(decisions(run, code, False, block, thread)):
            branch = each.branch.entry.instruction
            is_apt = branch not in entered or not counters.isdisjoint(_tested(each))
            signs = (
                when(Sign.CLEARED, branch in before) if lost else when(Sign.OTHER_AXIS, not is_apt)
            )
            effect = "ended a loop of the sum" if each.ends_a_loop else "skipped a part of the sum"
            yield from slices.test(each, effect, *signs)


def _on_floats(run: Run, opcodes: Collection[str]) -> set[Instruction]:
    named = (each for each in slices.instructions(run) if each.opcode in opcodes)
    return {each for each in named if is_float(each.modifiers[-1])}


def _branches(found: Iterator[Decision]) -> set[Instruction]:
    return {each.branch.entry.instruction for each in found}


def _tested(decision: Decision) -> set[Instruction]:
    return slices.code_of(ingredients(decision.condition))


def _sources(found: Iterable[Ingredient]) -> set[Instruction | str]:
    """A compiler may read `threadIdx.y` once or many times, so such a read goes by its name."""
    return {special_register(each.value) or each.value.entry.instruction for each in found}


def products_of(numbers: Sequence[float], first: Value) -> Iterator[Value]:
    """Where two numbers were multiplied, by any thread that ran together with that of `first`."""
    entries, code = first.run.tape.entries, _on_floats(first.run, ("mul", "fma"))
    rows, blocks = first.entry.rows, list(first.entry.rows.of_block)
    times = (t for t, each in enumerate(entries) if each.instruction in code and each.rows is rows)
    for time in islice(times, _MOST_PRODUCTS):
        left, right = (_holds(entries, each, numbers) for each in entries[time].given[:2])
        if (found := entries[time].mask & left & right).any():
            row, thread = np.argwhere(spread(found, (len(blocks), rows.batch.threads)))[0].tolist()
            size = entries[time].results[0].itemsize
            yield Value(first.run, time, blocks[row], thread, 0, 0, size)


def _holds(entries: Sequence[Executed], origins: Array | None, numbers: Sequence[float]) -> Array:
    """The threads in which an operand is one of some floats."""
    found = np.zeros((1, 1), bool)
    for origin in () if origins is None else filter(None, np.unique(origins).tolist()):
        time, slot = divmod(origin - SLOTS, SLOTS)
        for result in (
            each for each in entries[time].results[slot : slot + 1] if each.itemsize > 1
        ):
            found = found | (origins == origin) & np.isin(
                result.view(f"f{result.itemsize}"), numbers
            )
    return found


def _dropped(lost: Term, kept: Sequence[Value]) -> Iterator[Lead]:
    """A thread made a product that did not reach the output. `kept` are the terms that did."""
    product = lost.multiplied
    assert product
    own = [each for each in kept if each.run is product.run and each[2:4] == product[2:4]]
    signs = when(Sign.ASIDE, not own)  # then it was lost between threads
    yield lead(product, "made that product, but it did not reach this output", Sign.MAKES, *signs)
    if own and (first := min(own, key=lambda each: each.time)).time > product.time:
        yield lead(first, "began that thread's part of the sum, after that product", Sign.MAKES)
    for hop in (hop for factor in lost.factors for hop in leads.hops(factor, product)[-1:]):
        yield lead(hop.value, "read a factor of that product", Sign.ACCESSES, *signs)


def unset(evidence: Evidence, cell: Cell, load: Value, is_needed: bool) -> Iterator[Lead]:
    """A thread read what no thread had stored. It `is_needed` if the sum lacks a term."""
    region = cell.region
    assert region
    name, run, hop = evidence.cell_name(cell), load.run, Hop.of(load, is_load=True)
    yield lead(load, f"read {name}", Sign.MAKES if evidence.is_output(cell) else Sign.ACCESSES)
    yield from slices.access(evidence, hop, f"read {name}", f"the index of {name}", Sign.ASIDE)
    yield from slices.passed(load, f"let {name} be read", *when(Sign.ASIDE, is_needed))
    if region.space == "local" and (declared := stores.declaration(cell, load)):
        yield lead(declared, "declares it with no value", Sign.MAKES)
        if region.size <= cell.size:
            return
    is_global = region.space == "global"
    every = stores.in_any_launch(cell.run, region) if is_global else [stores.to(run, region, load)]
    for made in islice(every, 1):
        if near := made.nearest(cell.offset + cell.size // 2)[:_MOST_STORES]:
            strides = _gap(made, near[0], cell)
            yield from _unreached(evidence, region.name, near, strides, near[0].block)
        if is_global:
            yield from _grid(evidence, made.run.number, Sign.ASIDE)


def _gap(made: stores.Stores, store: Value, cell: Cell) -> set[int] | None:
    """Among the strides in a store's index, that along which a stored cell is fewest steps away."""
    assert cell.region
    is_stored = made.counts(cell.region.size, 1) > 0
    slopes = {slope for each in Hop.of(store, is_load=False).subscript for slope in each.slopes}
    for steps in range(1, _WIDEST_GAP):
        places = {
            s: cell.offset + np.array([-steps, steps]) * s
            for s in slopes
            if cell.size <= s < len(is_stored)
        }
        near = {
            s for s, at in places.items() if is_stored[at[(at >= 0) & (at < len(is_stored))]].any()
        }
        if near:
            return near
    return None


def _unreached(
    evidence: Evidence,
    array: str,
    near: Sequence[Value],
    strides: Collection[int] | None,
    block: int | None,
    of_index: Sequence[Sign] = (),
    of_tests: Sequence[Sign] = (),
) -> Iterator[Lead]:
    """Stores that came near a cell, the nearest first, and what kept threads from them."""
    hops, run = [Hop.of(each, is_load=False) for each in near], near[0].run
    for hop in hops:
        role, index = f"stored {evidence.cell_name(hop.cell)}", f"the index of a store to {array}"
        yield from slices.access(evidence, hop, role, index, *of_index, strides=strides)
        if leads.is_stored_again(hop):
            yield lead(hop.value, role, Sign.ACCESSES, Sign.STORES_AGAIN, *of_index)
    along = set[Instruction]().union(*(hop.along(strides) for hop in hops))
    counters = _sources(
        e for hop in hops for e in hop.subscript if e.value.entry.instruction in along
    )
    barriers = {each for each in slices.instructions(run) if each.opcode in ("bar", "barrier")}
    unmet = _branches(decisions(run, barriers, False, block))
    code = [each.entry.instruction for each in near]
    for each in slices.ends_of_each(decisions(run, code, False, block)):
        if not each.ends_a_loop and each.branch.entry.instruction in unmet:
            own = [Sign.SKIPS_BARRIER]
        else:
            own = when(Sign.OTHER_AXIS, counters.isdisjoint(_sources(ingredients(each.condition))))
        effect = "ended a loop of stores" if each.ends_a_loop else "kept a thread from storing"
        yield from slices.test(each, f"{effect} to {array}", *of_tests, *own)


def _grid(evidence: Evidence, number: int, *signs: Sign) -> Iterator[Lead]:
    for site in evidence.trial.host.launches[number : number + 1]:
        source = evidence.history.runs[number].launch.compiled.source
        yield from definitions.launch(source, site, definitions.GRID, *signs)


def unstored_output(evidence: Evidence, unstored: Array) -> tuple[Element, list[Lead]]:
    """The first output that no thread stored, and the leads."""
    run, counts = evidence.run, evidence.times_stored
    output = tuple(np.argwhere(unstored)[0].tolist())
    run.wanted.add(math.prod(run.launch.grid) - 1)  # where threads are turned away, if anywhere
    stored = np.argwhere(counts)
    if not len(stored):
        run.wanted.add(0)
        return output, list(_none_stored(evidence))
    apart = np.abs(stored - output)
    nearest = tuple(stored[np.lexsort((apart.sum(axis=1), (apart > 0).sum(axis=1)))[0]].tolist())
    if not isinstance(store := evidence.store(nearest), Value):
        return output, []
    positions = (int(np.ravel_multi_index(each, counts.shape)) for each in (nearest, output))
    strides = slices.strides_between(counts.shape, evidence.item, *positions)
    # Stores that went elsewhere point at their index. If there are just too few, tests or the grid.
    is_astray = counts.max() > counts[counts > 0].min() or counts.sum() >= counts.size
    is_astray |= counts.max() > 1 and store.entry.instruction.opcode == "st"
    is_astray |= bool(stores.first_miss(run, evidence.region))
    signs = when(Sign.ASIDE, not is_astray), when(Sign.ASIDE, is_astray)
    found = list(_unreached(evidence, evidence.region.name, [store], strides, None, *signs))
    return output, [*found, *(() if is_astray else _grid(evidence, store.run.number))]


def _none_stored(evidence: Evidence) -> Iterator[Lead]:
    run = evidence.run
    if value := stores.first_miss(run, evidence.region):
        yield from leads.stored(evidence, value, "stored outside its array")
    writing = (i for i in slices.instructions(run) if i.opcode in ("st", "atom", "red"))
    for each in slices.last_of_each(decisions(run, set(filter(leads.is_indexed, writing)), False)):
        yield from slices.test(each, "kept a thread from a store")


def crash(evidence: Evidence) -> Iterator[Lead]:
    """The first access on the tape that missed its array, or was not aligned."""
    run = evidence.history.runs[-1]
    run.wanted |= {0, math.prod(run.launch.grid) - 1}
    if not (miss := stores.first_miss(run)):
        return
    hop, width = Hop.of(miss, is_load=miss.slot != STORED), miss.size
    odd = None
    if hop.cell.offset % width:
        odd = {s for e in hop.subscript for s in e.slopes if s * (bits_of(e.value) or 0) % width}
    else:
        yield from slices.passed(hop.value, "let that access happen")
        yield from leads.size(evidence, hop.cell, hop.value)
    yield from slices.access(evidence, hop, "used a bad address", "a bad address", strides=odd)
