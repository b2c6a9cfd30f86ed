"""Where the threads inside one call of a function stand."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from halolab.simulator.decoder import Decoded, DecodedFunction
from halolab.simulator.frame import Frame
from halolab.simulator.values import EVERYONE, Array


def either(a: Array | None, b: Array) -> Array:
    """The union of two masks."""
    if a is None:
        return b
    union: Array = a | b
    return EVERYONE if union.all() else union


@dataclass(eq=False)
class Activation:
    """Dicts are keyed by the ranks of basic blocks."""

    code: DecodedFunction
    frame: Frame
    waiting: dict[int, Array]  # to run a basic block
    caller: "Activation | None" = None
    site: Decoded | None = None  # the caller's basic block that ends in this call
    held: dict[int, Array] = field(default_factory=dict)  # at a barrier, or by their warps
    calls: list["Activation"] = field(default_factory=list)  # that still have threads inside
    returned: Array | None = None  # threads that the caller has yet to take back
    iterations: dict[int, int] = field(default_factory=dict)
    snapshots: dict[int, list[Array]] = field(default_factory=dict)
    step_aside: int | None = None  # the latch of a polling loop, which lets others go first

    def send(self, rank: int, mask: Array) -> None:
        self.waiting[rank] = either(self.waiting.get(rank), mask)

    def send_on(self, decoded: Decoded, mask: Array) -> None:
        """Send threads past the end of a basic block."""
        self.send(decoded.block.successors[-1].rank, mask)

    def hold(self, rank: int, mask: Array) -> None:
        self.held[rank] = either(self.held.get(rank), mask)

    def protect_others(self) -> None:
        """Have the frame keep the registers of threads that are not about to run."""
        if not (self.waiting or self.held or self.calls):
            self.frame.protected = frozenset()
            return
        blocks = self.code.blocks
        self.frame.protected = frozenset().union(
            *[blocks[rank].live_in for rank in self.waiting],
            *[blocks[rank].live_at_end for rank in self.held],
            *[call.site.live_at_end for call in self.calls if call.site],
        )

    def protect_all(self) -> None:
        self.frame.protected = frozenset(range(len(self.frame.registers)))

    def enclosing(self) -> Iterator["Activation"]:
        """This call and those around it."""
        state: Activation | None = self
        while state:
            yield state
            state = state.caller

    def within(self) -> Iterator["Activation"]:
        """This call and those inside it."""
        yield self
        for call in self.calls:
            yield from call.within()
