"""A plan loaded on one GPU, so that running it on new arrays costs the host only microseconds."""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

from halolab.library.constant_memory import SeparateLaunch, separate_user
from halolab.plans.launch_functions import cover
from halolab.plans.plan import Plan
from halolab.runtime.enqueuing import Enqueuer
from halolab.runtime.on_gpu import LoadedLaunch, relaxed_capture

_SCRATCH_ALIGNMENT = 512  # as if each array had been allocated alone
_filling = threading.Lock()  # no thread may refill constant memory between a fill and its launch


class _Fill(NamedTuple):
    loaded: LoadedLaunch
    variable: str
    slot: int
    size: int


class Executable:
    """For the library's plans. Their arrays are all inputs, the output or scratch, and what they
    put in constant memory is an input.
    """

    def __init__(self, plan: Plan, load: type[LoadedLaunch] = LoadedLaunch) -> None:
        self._plan = plan
        self._separate: dict[Hashable, Executable] = {}  # by user
        noted = plan.rehearse()
        launches = noted.launches()
        given = [*noted.inputs, noted.output]
        every = {id(a): a for a in (*given, *(a.value for each in launches for a in each.arrays))}
        slots = {identity: slot for slot, identity in enumerate(every)}
        self.scratch_bytes = 0
        self._scratch_starts = []
        for array in list(every.values())[len(given) :]:
            self._scratch_starts.append(self.scratch_bytes)
            self.scratch_bytes += (
                cover(max(array.nbytes, 1), _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
            )
        self._fills: list[_Fill] = []
        steps = []
        for launch in launches:
            loaded = load(launch)
            for name, array in launch.constant_origins.items():
                self._fills.append(_Fill(loaded, name, slots[id(array)], array.nbytes))
            steps.append((loaded, [slots[id(a.value)] for a in launch.arrays]))
        self._launches = Enqueuer(steps, len(slots))

    def __call__(self, *given: Any) -> Any:
        """Enqueue the work on CuPy's stream. The inputs come first; the output is returned."""
        import cupy

        scratch = cupy.cuda.alloc(self.scratch_bytes)
        self.enqueue([a.data.ptr for a in given], scratch.ptr, cupy.cuda.get_current_stream())
        return given[-1]

    def enqueue(self, addresses: list[int], scratch: int, stream: Any) -> None:
        """`addresses` are those of the inputs and the output. The list is used up."""
        for start in self._scratch_starts:
            addresses.append(scratch + start)
        if not self._fills:
            self._launches.enqueue(addresses, stream.ptr)
            return
        used = self._for_user(separate_user(stream))
        with _filling:
            for loaded, variable, slot, size in used._fills:
                loaded.fill(variable, addresses[slot], size, stream)
            used._launches.enqueue(addresses, stream.ptr)

    def _for_user(self, user: Hashable | None) -> "Executable":
        if user is None:
            return self
        if user not in self._separate:
            with relaxed_capture():
                self._separate[user] = Executable(self._plan, SeparateLaunch)
        return self._separate[user]
