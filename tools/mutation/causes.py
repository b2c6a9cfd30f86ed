"""Test each thing that a verdict says about a mutant against the oracle, on fresh data."""

import re

import numpy as np

from halolab.problems.comparing import agrees

LAUNCH_WORDS = re.compile(r"launch|\bgrid\b|set_constant|shared_mem", re.I)
# The faults of the oracle's that bear a finding out, if not only the one of the same name.
ORACLE_KINDS = {
    "uninitialized-shared": ["unset"],
    "uninitialized-global": ["unset"],
    "uninitialized-local": ["unset"],
    "divergent-barrier": ["split"],
    "out-of-bounds": ["out-of-bounds", "subscript"],
    "warp-mask": ["partial-warp"],
}
ANYWHERE = ("endless-loop", "divergent-barrier", "warp-mask", "partial-warp")
OF_HOST_CODE = ("copy-too-small", "allocation-too-small", "grid-too-small")
FINDING = re.compile(r"^([a-z]+(?:-[a-z]+)*): (.*line \d.*)", re.M)  # of a program's, as printed
SIDES = {
    "first cell": np.s_[0],
    "last cell": np.s_[-1],
    "first row": np.s_[..., 0, :],
    "last row": np.s_[..., -1, :],
    "first column": np.s_[..., 0],
    "last column": np.s_[..., -1],
}


class Evidence:
    """What a mutant and the solution do on one shape."""

    def __init__(self, oracle, mutant, problem):
        self.oracle, self.mutant, self.problem = oracle, mutant, problem
        self.inputs = problem.random_inputs(seed=4321)
        self.seen = oracle.run(mutant.text, problem, self.inputs)
        self.wrong = self.seen.differs_from(self.solution_on(*self.inputs))

    def solution_on(self, *inputs):
        return self.oracle.run(self.oracle.solution, self.problem, inputs)

    def answers(self, x, weights, where=...):
        return not self.seen.differs_from(self.solution_on(x, weights))[where].any()

    @property
    def original(self):
        """The line that was edited."""
        return self.oracle.solution.split("\n")[self.mutant.line - 1]

    @property
    def radius(self):
        return self.inputs[1].shape[-1] // 2

    @property
    def edits_host_code(self):
        earlier = "\n".join(self.mutant.text.split("\n")[: self.mutant.line])
        heads = re.findall(r"^(?:[\w\"]+ )+\w+\(", earlier, re.M)
        return bool(heads) and not re.search("__global__|__device__", heads[-1])

    def statement(self, line):
        """The number of the statement that a line belongs to. Compilers differ on its line."""
        earlier = (each.partition("//")[0].strip() for each in self.mutant.text.split("\n"))
        return sum(each.endswith(tuple(";{}")) for each in list(earlier)[: line - 1])

    def near_seams(self, axis, tile):
        return (np.indices(self.wrong.shape)[axis] + self.radius) % tile < 2 * self.radius


def _flipped(e, words):
    axes = {"top to bottom": -2, "both axes": (-2, -1)}
    axis = next((axis for name, axis in axes.items() if name in words), -1)
    return e.answers(e.inputs[0], np.flip(e.inputs[1], axis))


def _shifted(e, words):
    x, size = e.inputs[0], int(re.search(r"by (\d+)", words)[1])
    for way, sign, axis in (("down", 1, -2), ("up", -1, -2), ("right", 1, -1), ("left", -1, -1)):
        if re.search(rf"\b{way}\b", words):
            x = np.roll(x, sign * size, axis)
    inner = [slice(e.radius + size, -e.radius - size)] * min(x.ndim, 2)
    return e.answers(x, e.inputs[1], (..., *inner))


def _swapped(e, words):
    return e.original.count("width") != e.mutant.code.count("width")


def _edges(e, words):
    if lost := [side for name, side in SIDES.items() if name in words]:
        x = e.inputs[0].copy()
        for side in lost:
            x[side] = 0
        return e.answers(x, e.inputs[1])
    real_cells = e.solution_on(*map(np.ones_like, e.inputs)).output
    return not e.wrong[real_cells == e.problem.terms].any()


def _seams(e, words):
    near = np.zeros_like(e.wrong)
    for size, unit in re.findall(r"every (\d+) (\w+)", words):
        task = e.oracle.task
        if task and int(size) not in (task.block[0], task.assumed.get("ROWS")):
            return False
        near |= e.near_seams(-2 if unit == "rows" else -1, int(size))
    return not e.wrong[~near].any()


def _corners(e, words):
    tile = e.oracle.task.block[0]
    corners = e.near_seams(-1, tile) & e.near_seams(-2, tile)
    return not e.wrong[~corners].any()


def _never_written(e, words):
    return words.startswith(f"{np.count_nonzero(~e.seen.written):,} of")


def _foreseen(e, words):
    mistaken = e.problem.mistaken_outputs(*e.inputs)[words]
    return agrees(e.seen.output, mistaken, e.problem.tolerance(*e.inputs)).all()


def _one_slice(e, words):
    (x, weights), layer = e.inputs, e.problem
    channels, first = np.arange(layer.C)[:, None, None], [0] * layer.C
    claims = {
        "first image is right": lambda: not e.wrong[0].any() and e.wrong[1:].any(),
        "first output channel is right": lambda: not e.wrong[:, 0].any() and e.wrong[:, 1:].any(),
        "from the first one's input": lambda: e.answers(x[[0] * layer.N], weights),
        "with the first filter": lambda: e.answers(x, weights[[0] * layer.K]),
        "first channel of the input": lambda: e.answers(x[:, first], weights),
        "first channel of the filter": lambda: e.answers(x, weights[:, first]),
        "first input channel is in": lambda: e.answers(x * (channels == 0), weights),
        "last input channel is in": lambda: e.answers(x * (channels == layer.C - 1), weights),
    }
    results = [holds() for claim, holds in claims.items() if claim in words]
    return bool(results) and all(results)


PATTERNS = {
    "flipped-filter": _flipped,
    "transposed-filter": lambda e, words: e.answers(e.inputs[0], e.inputs[1].swapaxes(-1, -2)),
    "shifted": _shifted,
    "swapped-sides": _swapped,
    "edges": _edges,
    "tile-seams": _seams,
    "tile-corners": _corners,
    "never-written": _never_written,
    "foreseen": _foreseen,
    "all-zero": lambda e, words: not e.seen.output.any(),
    "first-image-only": _one_slice,
    "first-channel-only": _one_slice,
    "last-channel-only": _one_slice,
}

# Advice that points at one kind of edit, and whether this mutant is of that kind.
ADVICE = {
    r"A window must start": lambda e: "= sum;" not in e.mutant.code,
    r"Ghost cells": lambda e: "= sum;" not in e.mutant.code,
    r"add a __syncthreads": lambda e: e.mutant.kind == "barrier",
    r"is not __shared__": lambda e: (
        "__shared__" in e.original and "__shared__" not in e.mutant.code
    ),
    r"never reached the barrier": lambda e: bool(e.seen.lines("split")),
}


def _advice_holds(e, words):
    return all(holds(e) for advice, holds in ADVICE.items() if re.search(advice, words))


def _finding_holds(e, kind, words):
    """The oracle must see that fault in a statement that the words name."""
    if not _advice_holds(e, words):
        return False
    if kind == "uninitialized-local":  # the oracle's locals start as -1.7e38
        return not (np.abs(e.seen.output) < 1e30).all()
    if kind == "out-of-bounds" and "of local memory" in words:
        return bool(e.seen.lines("subscript")) or None  # the oracle cannot follow a pointer there
    if unread := re.search(r"nothing reads (blockIdx\.\w)", words):
        return unread[1] not in e.mutant.text and unread[1] in e.original
    if kind in OF_HOST_CODE:
        return e.edits_host_code
    seen = e.seen.lines(*ORACLE_KINDS.get(kind, [kind]))
    if kind in ANYWHERE:
        return bool(seen)
    named = map(int, re.findall(r"line (\d+)", words))
    if {*map(e.statement, seen)} & {*map(e.statement, named)}:
        return True
    # Like a GPU, the oracle stops at a misaligned access. The sanitizer goes on, to find more.
    return None if kind != "misaligned" and e.seen.lines("misaligned") else False


def _findings(trial):
    yield from ((finding.kind, finding.message) for finding in trial.findings)
    yield from (each for each in FINDING.findall(trial.error) if each[0] != "note")


def claims(oracle, mutant, verdict):
    """(name, words, whether it is true) for each cause that the verdict gives. None is unknown."""
    if oracle.task and (word := LAUNCH_WORDS.search(verdict.details)):
        yield "launch", word[0], False
    if (report := verdict.report) is None:
        return
    if report.note:  # no edit changes a size of tile, or adds to the output
        yield "note", report.note, False
    for trial in {id(each): each for each in (report.smallest, report.clearest) if each}.values():
        evidence = Evidence(oracle, mutant, trial.problem)
        for kind, words in _findings(trial):
            if words in verdict.details:
                yield kind, words, _finding_holds(evidence, kind, words)
        if report.diagnosis and trial is report.clearest:
            pattern, words, _ = report.diagnosis
            holds = PATTERNS[pattern](evidence, words) and _advice_holds(evidence, words)
            yield pattern, words, bool(holds)
