"""Record one part of the course in a process of its own, which a crash cannot reach beyond.

Many workers get ready at once: each finds what its part lacks and compiles it. Then they measure
one at a time, while the others wait, so that nothing disturbs the GPU or the host.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from halolab.base.errors import HalolabError
from halolab.course.recording import recorded_parts
from halolab.course.recording.recorded_parts import Part, noting
from halolab.measuring import peers, timing
from halolab.measuring.recording import Recording
from halolab.measuring.timing import Contestant
from halolab.measuring.workbench import Workbench


class Worker:
    """It sends recordings as they grow, and ends each of its two stages with a list of failures."""

    def __init__(self, part: Part) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self.part = part
        self.failures: list[str] = []
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(part, theirs))
        self._process.start()
        theirs.close()

    def get_ready(self, known: Recording) -> None:
        with suppress(OSError):  # a process that has ended is reported by the next stage
            self._pipe.send(known)

    def wait_until_ready(self) -> None:
        list(self._stage())

    def measure(self, known: Recording) -> Iterator[Recording]:
        """`known` holds what others have measured meanwhile."""
        if not self.failures:
            with suppress(OSError):
                self._pipe.send(known)
            yield from self._stage()

    def _stage(self) -> Iterator[Recording]:
        try:
            while isinstance(message := self._pipe.recv(), Recording):
                yield message
            self.failures += message
        except (EOFError, OSError):
            self._process.join()
            status = self._process.exitcode
            self.failures.append(f"{self.part.name}: its process ended with status {status}.")

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _work(part: Part, pipe: Any) -> None:
    with suppress(KeyboardInterrupt, EOFError):
        timing.being_recorded = pipe.recv()
        wanted, failures = recorded_parts.lacking(part)
        wanted = _get_ready(wanted)
        pipe.send([])
        made = timing.being_recorded = pipe.recv()
        failures += _measure(wanted, made, lambda: pipe.send(made))
        if failures and wanted and part.is_a_lesson:
            # A cell may need its times at once, or use a kernel that a later cell replaces.
            failures = part.run()
            pipe.send(made)
        pipe.send(failures)
        pipe.recv()  # freeing the GPU's memory now would disturb the next worker


def _get_ready(wanted: dict[str, Contestant]) -> dict[str, Contestant]:
    """Returns those that this GPU can run. What fails here is reported when it is measured."""
    kept = dict(wanted)
    for key, contestant in wanted.items():
        with suppress(Exception):
            if not timing.may_be_measured(contestant):
                del kept[key]
            elif isinstance(contestant, peers.Peer) and contestant.needs_pytorch:
                peers.load_cudnn()
    with suppress(Exception):
        timing.prepare(list(kept.values()))
    with suppress(Exception):
        largest = max((each.problem for each in kept.values()), key=lambda each: each.bytes)
        _ = Workbench(largest).host_inputs  # the others' random numbers are slices of these
    return kept


def _measure(wanted: dict[str, Contestant], made: Recording, send: Callable[[], None]) -> list[str]:
    failures: list[str] = []
    left = {key: contestant for key, contestant in wanted.items() if key not in made.entries}
    with noting(failures, "Freeing the GPU's memory"):
        for bench, rivals in timing.benches(list(left.values())):
            for contestant in rivals:
                with noting(failures, f"Timing {bench.problem}"):
                    if contestant.key() not in left:
                        raise HalolabError("A kernel has changed since its time was asked for.")
                    timing.measure(contestant, bench, made)
            send()
    return list(dict.fromkeys(failures))
