"""Lines that are suspect whichever output is wrong, from how the kernels were launched and ran."""

from collections.abc import Iterator

from halolab.checking.account import definitions
from halolab.checking.account.evidence import Evidence
from halolab.checking.account.ranking import Lead, Sign
from halolab.checking.own_problems import arrays_of
from halolab.runtime.launch import Launch


def leads(evidence: Evidence) -> Iterator[Lead]:
    trial = evidence.trial
    if trial.host.refused:
        yield from definitions.launch(*trial.host.refused, definitions.GRID, Sign.AT_FAULT)
    for launch, line in zip(trial.started, trial.host.launches, strict=False):
        for role in _swapped(launch, vars(arrays_of(trial.problem).names)):
            yield Lead(line, role, frozenset([Sign.INDEXES, Sign.AT_FAULT]))
    for finding in trial.findings:
        line, source = finding.fault.location, trial.started[trial.first_faulty].compiled.source
        if finding.kind == "divergent-barrier":
            role = "has a barrier that only a part of a block reached"
            yield Lead(line, role, frozenset([Sign.TESTS, Sign.AT_FAULT]))
        elif finding.kind == "out-of-bounds" and finding.array:
            yield from definitions.array(source, finding.array, line)


def _swapped(launch: Launch, sizes: dict[str, object]) -> Iterator[str]:
    """Parameters that have the name of one of the case's sizes, and the value of another's."""
    given = {
        parameter.name: int.from_bytes(argument, "little")
        for parameter, argument in zip(launch.entry.parameters, launch.arguments, strict=True)
        if isinstance(argument, bytes) and isinstance(sizes.get(parameter.name), int)
    }
    for name, value in given.items():
        if value != sizes[name] and any(value == sizes[other] for other in given):
            yield f"passes {value} as {name}, and in this case {name} is {sizes[name]}"
