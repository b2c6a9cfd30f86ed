"""Test what a verdict says that a wrong output was made of, by changing the inputs that it names.

Only the words are read. The oracle runs the mutant, so nothing here relies on the simulator.
"""

import re
from statistics import mean
from typing import NamedTuple

import numpy as np

from halolab.exercises.catalogue import EXERCISES

NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"
CELL = r"(\w+\[[\d, ]+\])"
TERM = rf"{CELL}(?: \* {CELL})?"
TIMES = rf"(once|twice|{NUMBER[1:-1]} times)"
CHANCE = ("race", "out-of-bounds", "subscript", "misaligned", "unset", "crash", "split")


class Judged(NamedTuple):
    is_stated: bool
    is_true: bool | None  # None if it is not stated, or the host build cannot show it
    is_faulty: bool  # the sanitizer or the runtime has reported something too
    edits: int
    edits_named: int
    lines_named: int
    lines_of_code: int


class Probe:
    """One output of a mutant and of the solution, on inputs of our choice."""

    def __init__(self, oracle, mutant, account):
        self.oracle, self.problem, self.names = oracle, account.trial.problem, account.names
        self.texts = mutant.text, oracle.solution
        self.inputs = self.problem.random_inputs(seed=4321)
        self.seen, self.right = (oracle.run(t, self.problem, self.inputs) for t in self.texts)
        self.output = self.index(re.match(CELL, account.difference)[1])

    @staticmethod
    def index(cell):
        return tuple(map(int, re.findall(r"\d+", cell.partition("[")[2])))

    def outputs(self, start, *cells):
        """The mutant's and the solution's, with 1 added to some cells of some inputs."""
        inputs = [each.copy() for each in start]
        for cell in cells:
            inputs[self.names.index(cell.partition("[")[0])][self.index(cell)] += 1
        runs = (self.oracle.run(text, self.problem, inputs) for text in self.texts)
        return np.array([each.output[self.output] for each in runs], float)

    def on_zeros(self, *cells):
        return self.outputs([0 * each for each in self.inputs], *cells)

    def scales(self, a, b=None):
        """By which a cell, or the product of two, counts: in the mutant, and in the solution."""
        if b is None:
            start = [0 * self.inputs[0], *self.inputs[1:]]
            return self.outputs(start, a) - self.outputs(start)
        return self.on_zeros(a, b) - self.on_zeros(a) - self.on_zeros(b) + self.on_zeros()

    def counts(self, a, b=None):
        scales = self.scales(a, b)
        return tuple(abs(scales) > 1e-5) if np.isfinite(scales).all() else None

    def holds_the_sum(self, place, of):
        return np.isclose(self.seen.output[place], self.right.output[of], rtol=1e-2, atol=1e-3)


def _close(found, words):
    stated = {"once": 1, "twice": 2}.get(words) or float(words.removesuffix(" times"))
    return np.isclose(found, stated, rtol=1e-2)


def _weighted(p, a, *_):
    """The number depends on the filter, which here is another."""
    mutant, solution = p.scales(a)
    return not np.isclose(mutant, solution, rtol=1e-3)


def _took_in_garbage(p):
    """An unset local is a huge number here. That leaves no trace if every weight is zero."""
    if p.seen.lines("unset") or not abs(p.seen.output[p.output]) < 1e30:
        return True
    return False if p.seen.output.any() else None


ONLY_THE_MUTANT, ONLY_THE_SOLUTION = (True, False), (False, True)
CLAIMS = {
    r"was never stored": lambda p: not p.seen.written[p.output],
    rf"Its sum went to {CELL}": lambda p, y: p.holds_the_sum(p.index(y), p.output),
    rf"Its sum is the one for {CELL}": lambda p, y: p.holds_the_sum(p.output, p.index(y)),
    r"a bad address crashed": lambda p: bool(
        p.seen.lines("misaligned", "out-of-bounds", "subscript")
    ),
    r"was then overwritten": lambda p: bool(p.seen.lines("race")),
    r"before anything was stored there": _took_in_garbage,
    rf"used {CELL}, which is outside": lambda p, a: p.counts(a) == ONLY_THE_MUTANT,
    rf"never used {CELL}": lambda p, a: p.counts(a) == ONLY_THE_SOLUTION,
    rf"multiplied {CELL} by {CELL}, and not by {CELL}": lambda p, a, b, c: (
        (p.counts(a, b), p.counts(a, c)) == (ONLY_THE_MUTANT, ONLY_THE_SOLUTION)
    ),
    rf"multiplied {CELL} by {NUMBER}, which": lambda p, a, number: _close(
        (p.on_zeros(a) - p.on_zeros())[0], number
    ),
    rf"added {TERM}, which": lambda p, a, b: p.counts(a, b) == ONLY_THE_MUTANT,
    rf"left out {TERM}": lambda p, a, b: p.counts(a, b) == ONLY_THE_SOLUTION,
    rf"counted {TERM} {TIMES}, and not {TIMES}": lambda p, a, b, *times: all(
        map(_close, p.scales(a, b), times)
    ),
    rf"weighted {CELL} by": _weighted,
    r"took in the number": lambda p: (
        abs(np.subtract(*p.outputs([0 * p.inputs[0], *p.inputs[1:]]))) > 1e-5
    ),
    rf"has {NUMBER} in its sum": lambda p, number: _close(p.on_zeros()[0], number),
}


def is_true(oracle, mutant, account):
    probe = Probe(oracle, mutant, account)
    found = ((test, re.search(claim, account.difference)) for claim, test in CLAIMS.items())
    results = [test(probe, *match.groups()) for test, match in found if match]
    if results and all(results):
        return True
    is_untested = all(each or each is None for each in results)
    return None if results and (is_untested or probe.seen.lines(*CHANCE)) else False


def judged(oracle, mutant, verdict):
    report = verdict.report
    trials = [] if report is None else [report.smallest, report.clearest]
    if not any(each and each.output is not None and each.wrong.any() for each in trials):
        return None
    account = report.account if report.account and report.account.difference else None
    named = {place.line for place, _ in account.lines} if account else set()
    code = (line.partition("//")[0] for line in mutant.text.split("\n"))
    return Judged(
        bool(account),
        account and is_true(oracle, mutant, account),
        bool(report.findings or report.smallest.error),
        len(mutant.lines),
        len(named & mutant.lines),
        len(named),
        sum(bool(re.search(r"\w", line)) for line in code),
    )


def family_of(exercise):
    if not EXERCISES[exercise].is_native:
        return "One kernel"
    if "_race_" in exercise:
        return "The race's stages"
    return (
        "The filter's stages"
        if int(exercise[:2]) < 9 and "filter" in exercise
        else "Other `solve`s"
    )


def table(by_family):
    every = [each for family in by_family.values() for each in family]
    rows = by_family | {
        "All": every,
        "All with no other finding": [e for e in every if not e.is_faulty],
    }
    yield (
        "| Exercises | Wrong values | With an account | Borne out | Untrue | Borne out, and names "
        "an edited line | Names every edited line | Lines of code | Lines named |"
    )
    yield "|---|" + "---:|" * 8
    for name, row in ((name, row) for name, row in rows.items() if row):
        stated = [each for each in row if each.is_stated]
        true = [each for each in stated if each.is_true]
        hits = sum(each.edits_named > 0 for each in true)
        cells = (
            *(len(row), len(stated), len(true), sum(each.is_true is False for each in row)),
            f"{hits} ({hits / len(row):.0%})",
            sum(each.edits_named == each.edits for each in true),
            f"{mean(each.lines_of_code for each in row):.0f}",
            f"{mean([each.lines_named for each in stated] or [0]):.1f}",
        )
        yield f"| {name} | {' | '.join(map(str, cells))} |"
