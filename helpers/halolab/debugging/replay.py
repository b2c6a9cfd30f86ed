"""Launches with the memory that each started from: what the debugger's questions are put to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from halolab.debugging import origins
from halolab.debugging.history import Build, Past
from halolab.debugging.launches import Index, kept, launch_number
from halolab.debugging.steps import Steps
from halolab.runtime import on_simulator, routing
from halolab.runtime.launch import Launch
from halolab.simulator.frame import KernelAbortError, KernelFaultError
from halolab.simulator.memory import Buffer
from halolab.simulator.values import Array


class _Enough(BaseException):
    """Leaves launch code, past any `except` of its own."""


@dataclass(frozen=True, repr=False)
class Replay:
    launches: Sequence[Launch]  # in order. Nothing changes their arrays.
    purpose: origins.Purpose | None = None

    def __repr__(self) -> str:
        return f"<launches of {', '.join(each.entry.name for each in self.launches)}>"

    def steps(self, block_index: Index = 0, thread: Index = 0, launch: int | None = None) -> Steps:
        """Follow one thread line by line, in the last launch or the one with that number."""
        count = len(self.launches)
        number = launch_number(count - 1 if launch is None else launch, count)
        return Steps.of(self.launches[number], block_index, thread)

    def origin(self, array: str, index: Index) -> origins.Origin:
        """Who stored an element of an array, and which input elements reached it."""
        return origins.find(Past(self.launches), array, index, self.purpose)


def follow(launch_code: Callable[[], object], build: Build, last: int | None = None) -> Past:
    """What it launches, up to the one numbered `last` or the first that cannot finish.

    Each runs on past a bad address. If it is taped now, a question need not run it again.
    """
    past = Past([])

    def receive(launch: Launch) -> None:
        run = past.add(kept(launch))
        if run.number == last:
            raise _Enough
        try:
            outcome = run.outcome(build)
        except (KernelFaultError, KernelAbortError):
            raise _Enough from None
        pairs = zip(launch.arrays, run.launch.arrays, strict=True)
        written: dict[Buffer, Array] = {
            own: outcome.buffers[copy] for own, copy in pairs if copy in outcome.buffers
        }
        on_simulator.copy_back(launch, replace(outcome, buffers=written))

    with suppress(_Enough), routing.routed(receive=receive):
        launch_code()
    return past
