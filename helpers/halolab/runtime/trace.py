"""The accesses of one block of a launch, with what is needed to draw them."""

from dataclasses import dataclass, field

from halolab.base.errors import HalolabError
from halolab.compiling.source import Source
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.simulator.events import Dim3
from halolab.simulator.tracer import Event, Tracer


@dataclass(frozen=True)
class Trace:
    kernel: str
    block_index: Dim3
    block: Dim3
    events: list[Event] = field(repr=False)
    shapes: dict[str, tuple[int, ...]] = field(repr=False)  # of the array arguments
    item_sizes: dict[str, int] = field(repr=False)
    source: Source = field(repr=False)

    def select(
        self, space: str, kind: str, array: str | None = None, line: int | None = None
    ) -> list[Event]:
        """The events of one sort, in order. It is an error if there are none."""
        of_kind = [e for e in self.events if (e.space, e.kind) == (space, kind)]
        chosen = [
            e for e in of_kind if array in (None, e.array) and line in (None, e.location.line)
        ]
        if not chosen:
            places = dict.fromkeys(f"{e.array} (line {e.location.line})" for e in of_kind)
            wanted = (f" of {array}" if array else "") + (f" on line {line}" if line else "")
            memory = "constant-memory" if space == "const" else space  # C's const is not meant
            raise HalolabError(
                f"Block {self.block_index} of {self.kernel} makes no {memory} {kind}{wanted}."
                + (f" It has those of {', '.join(places)}." if places else "")
            )
        return chosen


def record(launch: Launch, block_index: int | tuple[int, ...]) -> Trace:
    given = tuple(block_index) if isinstance(block_index, tuple | list) else (block_index,)
    x, y, z = (*given, 0, 0, 0)[:3]
    if len(given) > 3 or any(
        i not in range(n) for i, n in zip((x, y, z), launch.grid, strict=True)
    ):
        raise HalolabError(f"block_index {block_index!r} is not a block of the grid {launch.grid}.")
    by_size = [array.name for array in sorted(launch.arrays, key=lambda array: array.value.size)]
    has_tile = launch.entry.static_shared + launch.shared_mem > 0
    tracer = Tracer((z * launch.grid[1] + y) * launch.grid[0] + x, by_size if has_tile else [])
    on_simulator.observe(launch, tracer)
    return Trace(
        launch.entry.name,
        (x, y, z),
        launch.block,
        tracer.events,
        {array.name: array.value.shape for array in launch.arrays},
        {array.name: array.value.dtype.itemsize for array in launch.arrays},
        launch.compiled.source,
    )
