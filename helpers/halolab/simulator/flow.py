"""Cut a function into basic blocks, in an order that makes diverged warps reconverge.

The machine always runs the waiting block of lowest rank. Here a loop is ranked whole, before
anything that follows it, and ends in a latch where its threads gather before going round again.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

from halolab.simulator.basic_blocks import BasicBlock, Loop
from halolab.simulator.opcodes import Role, opcode_of
from halolab.simulator.ptx import SYMBOL, Function, Instruction

if TYPE_CHECKING:
    from networkx import DiGraph

_ENDS = (Role.RETURN, Role.EXIT)
_JUMPS = (Role.JUMP, Role.SWITCH, *_ENDS)
_symbols = lru_cache(maxsize=1 << 15)(SYMBOL.findall)  # operands recur, and are asked about often


def registers_of(function: Function, instruction: Instruction) -> tuple[set[str], set[str]]:
    """The registers that an instruction writes and those that it reads."""

    def named(*operands: str) -> set[str]:
        return {name for each in operands for name in _symbols(each) if name in function.registers}

    operands = instruction.operands
    if not opcode_of(instruction).has_result or not operands:
        return set(), named(*operands, instruction.guard or "")
    written = named(operands[0])
    if instruction.guard:  # threads that skip the instruction keep the old value
        return written, named(*operands, instruction.guard)
    return written, named(*operands[1:])


@lru_cache(maxsize=512)
def blocks_of(function: Function) -> list[BasicBlock]:
    """A function's reachable blocks in rank order."""
    import networkx as nx  # slow to import, and most commands run no kernel

    blocks = _cut(function)
    graph = nx.DiGraph()
    graph.add_node(blocks[0])
    graph.add_edges_from((block, after) for block in blocks for after in block.successors)
    ordered = _order(function, graph, {blocks[0]} | nx.descendants(graph, blocks[0]))
    for rank, block in enumerate(ordered):
        block.rank = rank
    _find_live_registers(function, ordered)
    return ordered


def _cut(function: Function) -> list[BasicBlock]:
    code = function.instructions

    def targets(instruction: Instruction) -> list[int]:
        if instruction.opcode == "brx":
            return [function.labels[t] for t in function.jump_tables[instruction.operands[1]]]
        return [function.labels[instruction.operands[0]]] if instruction.opcode == "bra" else []

    starts = {0, len(code)}
    for index, instruction in enumerate(code):
        if opcode_of(instruction).role is not Role.STEP:
            starts.update((index + 1, *targets(instruction)))
    edges = sorted(starts)
    spans = list(zip(edges, [*edges[1:], len(code)], strict=True))
    blocks = {start: BasicBlock(code[start:end], rank=start) for start, end in spans}
    for start, end in spans[:-1]:
        last = code[end - 1]
        blocks[start].successors = [blocks[target] for target in targets(last)]
        if last.guard or opcode_of(last).role not in _JUMPS:
            blocks[start].successors.append(blocks[end])
    return list(blocks.values())


def _order(
    function: Function, graph: "DiGraph[BasicBlock]", members: set[BasicBlock]
) -> list[BasicBlock]:
    """Sort `members` topologically, each loop as a unit. Removes back edges from `graph`."""
    import networkx as nx

    inside: nx.DiGraph[BasicBlock] = nx.DiGraph()
    inside.add_nodes_from(members)
    inside.add_edges_from((a, b) for a, b in graph.edges(members) if b in members)
    parts = nx.condensation(inside)
    groups: dict[int, set[BasicBlock]] = dict(parts.nodes(data="members"))
    ordered: list[BasicBlock] = []
    for part in nx.lexicographical_topological_sort(
        parts, key=lambda part: min(block.rank for block in groups[part])
    ):
        group = groups[part]
        entries = [b for b in group if any(p not in group for p in graph.predecessors(b))]
        header = min(entries or group, key=lambda block: block.rank)
        returning = [block for block in graph.predecessors(header) if block in group]
        if not returning:
            ordered.append(header)
            continue
        latch = BasicBlock([], [header])
        for block in returning:
            graph.remove_edge(block, header)
            block.successors = [latch if b is header else b for b in block.successors]
        body = _order(function, graph, group)
        latch.loop = _describe_loop(function, body, latch)
        ordered += [*body, latch]
    return ordered


def _describe_loop(function: Function, body: list[BasicBlock], latch: BasicBlock) -> Loop:
    members = {*body, latch}
    leaving = [
        block
        for block in body
        if not members.issuperset(block.successors)
        or any(opcode_of(last).role in _ENDS for last in block.instructions[-1:])
    ]
    code = [(i, *registers_of(function, i)) for block in body for i in block.instructions]
    branches = [entry for entry in code if opcode_of(entry[0]).role in _JUMPS]
    control = {name for _, _, read in branches for name in read} if leaving else set()
    deciding: list[Instruction] = []
    known = -1
    while known != len(control):
        known = len(control)
        for instruction, written, read in reversed(code):
            if written & control:
                control |= read
                deciding.append(instruction)
    outside = [i for i in deciding if opcode_of(i).reads_others]
    # In an unoptimised build an atomic is a call, whose result arrives through a load.
    calls_atomic = any(i.opcode == "call" and "atomic" in "".join(i.operands) for i, _, _ in code)
    polls = any(
        i.opcode == "atom" or calls_atomic or {"volatile", "relaxed", "acquire"} & set(i.modifiers)
        for i in outside
    )
    where = next(b for b in (*leaving, *reversed(body)) if b.instructions).instructions[-1]
    return Loop(None if outside else tuple(sorted(control)), polls, where)


def _find_live_registers(function: Function, blocks: list[BasicBlock]) -> None:
    effects = {}
    for block in blocks:
        killed: set[str] = set()
        needed: set[str] = set()
        for instruction in block.instructions:
            written, read = registers_of(function, instruction)
            needed |= read - killed
            killed |= written
        effects[block] = killed, needed
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            killed, needed = effects[block]
            block.live_out = frozenset().union(*(after.live_in for after in block.successors))
            live_in = block.live_out - killed | needed
            changed |= live_in != block.live_in
            block.live_in = live_in
