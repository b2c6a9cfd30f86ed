"""Lines that are suspect whichever output is wrong, from how the kernels were launched and ran."""

from collections.abc import Iterator

from halolab.checking.account import definitions
from halolab.checking.account.evidence import FILTER, INPUT, Evidence
from halolab.checking.account.ranking import Lead, Sign
from halolab.checking.own_problems import arrays_of
from halolab.runtime.launch import Launch
from halolab.simulator.ptx import Location

_NEAR = 2  # as when a size lacks its `+ 1`, or its padding


def leads(evidence: Evidence) -> Iterator[Lead]:
    trial = evidence.trial
    if trial.host.refused:
        yield from definitions.launch(*trial.host.refused, definitions.GRID, Sign.AT_FAULT)
    for launch, line in zip(trial.started, trial.host.launches, strict=False):
        yield from _arguments(evidence, launch, line)
    for finding in trial.findings:
        line, source = finding.fault.location, trial.started[trial.first_faulty].compiled.source
        if finding.kind == "divergent-barrier":
            role = "has a barrier that only a part of a block reached"
            yield Lead(line, role, frozenset([Sign.TESTS, Sign.AT_FAULT]))
        elif finding.kind == "out-of-bounds" and finding.array:
            yield from definitions.array(source, finding.array, line)


def _arguments(evidence: Evidence, launch: Launch, line: Location) -> Iterator[Lead]:
    """Those that are swapped, and those that just miss a side that only the output has."""
    problem, swapped = evidence.trial.problem, frozenset([Sign.INDEXES, Sign.AT_FAULT])
    names, sizes = [each.name for each in launch.entry.parameters], vars(arrays_of(problem).names)
    if (name := evidence.names[INPUT]) in names and name in problem.input_names[FILTER:]:
        yield Lead(line, f"passes the input as {name}", swapped)
    scalars = ((i, each) for i, each in enumerate(launch.arguments) if isinstance(each, bytes))
    given = {position: int.from_bytes(each, "little") for position, each in scalars}
    right = {i: size for i in given if isinstance(size := sizes.get(names[i]), int)}
    known = {side for each in evidence.trial.inputs for side in each.shape}
    for i, value in given.items():
        if value != right.get(i, value) and value in right.values():
            role = f"passes {value} as {names[i]}, and in this case {names[i]} is {right[i]}"
            yield Lead(line, role, swapped)
        missed = {side for side in {*evidence.shape} - known if 0 < abs(value - side) <= _NEAR}
        if missed.difference(given.values() if value in (*known, *evidence.shape) else ()):
            use = f"which is {value} on line {line.line}, for an output of shape {evidence.shape}"
            yield from definitions.argument(launch.compiled.source, line, i, use)
