"""`run_program`, and what it gives back: the output, the findings and each launch."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling import finding
from halolab.compiling import source as sources
from halolab.debugging.launches import Index, with_arrays
from halolab.debugging.origins import Origin
from halolab.debugging.pointees import described
from halolab.debugging.replay import Replay
from halolab.debugging.steps import Steps
from halolab.estimating import Estimate, Occupancy, estimate_launch, occupancy_of
from halolab.programs import running
from halolab.programs.console import Console, ProgramFinding, Transcript
from halolab.programs.project import File, Project
from halolab.programs.translation import HostSite
from halolab.runtime import profile, trace
from halolab.runtime.arguments import ArrayArgument
from halolab.runtime.launch import Launch
from halolab.simulator.events import Dim3
from halolab.simulator.values import Array

MAX_KEPT_LAUNCHES = 1000
MAX_KEPT_BYTES = 1 << 30
_PIECE = 1 << 16
Pieces = dict[ArrayArgument, list[bytes]]
AnyPath = str | os.PathLike[str]


class ProgramLaunch:
    """A launch that a program made, with the memory that it started from."""

    def __init__(
        self,
        launch: Launch,
        site: HostSite,
        pieces: Pieces | None = None,
        earlier: Sequence["ProgramLaunch"] = (),
    ) -> None:
        """`pieces` hold the bytes of its arrays, if it does not."""
        self._bare, self._pieces, self._earlier = launch, pieces or {}, tuple(earlier)
        self.kernel: str = launch.entry.name
        self.grid: Dim3 = launch.grid
        self.block: Dim3 = launch.block
        self.file, self.line = site.location

    def __repr__(self) -> str:
        return f"<{self.kernel}<<<{self.grid}, {self.block}>>> at {self.file}, line {self.line}>"

    @property
    def _launch(self) -> Launch:
        def whole(array: ArrayArgument) -> ArrayArgument:
            if array not in self._pieces:
                return array
            data = bytearray().join(self._pieces[array])
            return replace(array, value=np.frombuffer(data, array.value.dtype))

        return replace(self._bare, resident=tuple(map(whole, self._bare.resident)))

    @property
    def arrays(self) -> dict[str, Array]:
        """Copies of the memory that it started from, by the kernel's names."""
        return {array.name: array.value.copy() for array in self._launch.resident}

    def profile(self) -> profile.Profile:
        return profile.measure(self._launch)

    def estimate(self) -> Estimate:
        return estimate_launch(self._launch)

    def occupancy(self, gpu: str = "H100") -> Occupancy:
        launch = self._bare
        return occupancy_of(launch.compiled, launch.entry, launch.block, launch.shared_mem, gpu)

    def trace(
        self,
        block_index: int | tuple[int, ...] = 0,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> trace.Trace:
        """Record one block for `halolab.draw`. An allocation has no shape, so pictures of images
        need `shapes`, by the kernel's names for its arrays: {"x": (rows, columns)}.
        """
        return trace.record(_shaped([self._launch], shapes)[0], block_index)

    def steps(
        self,
        block_index: int | tuple[int, ...] = 0,
        thread: int | tuple[int, ...] = 0,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> Steps:
        """Follow one thread line by line. With `shapes`, places have a row and a column."""
        return Steps.of(_shaped([described(self._launch)], shapes)[0], block_index, thread)

    def origin(
        self, array: str, index: Index, shapes: Mapping[str, Sequence[int]] | None = None
    ) -> Origin:
        """Who stored an element, and which inputs reached it through this and earlier launches.

        An allocation is flat, unless it has one of the `shapes`, which are for all the launches.
        """
        launches = [described(each._launch) for each in (*self._earlier, self)]
        return Replay(_shaped(launches, shapes)).origin(array, index)


def _shaped(launches: list[Launch], shapes: Mapping[str, Sequence[int]] | None) -> list[Launch]:
    """A shape goes to each array that has its name and fits it."""
    arrays = [array for launch in launches for array in launch.resident]
    shaped = {}
    for name, shape in (shapes or {}).items():
        if not (named := [array for array in arrays if array.name == name]):
            known = ", ".join(dict.fromkeys(array.name for array in arrays))
            raise HalolabError(f"{launches[-1].entry.name} has no array {name!r}. It has: {known}.")
        for array in named:
            with suppress(TypeError, ValueError):
                shaped[array] = replace(array, value=array.value.reshape(shape))
        if shaped.keys().isdisjoint(named):
            size = named[-1].value.size
            raise HalolabError(f"{name} has {size:,} elements, so its shape is not {shape}.")
    return [with_arrays(launch, shaped) for launch in launches]


@dataclass(frozen=True, repr=False)
class ProgramRun:
    status: int  # as `halolab exec` gives it
    stdout: str
    stderr: str  # the program's own
    findings: list[ProgramFinding]
    messages: list[str]  # all that halolab said: the findings, and notes
    launches: list[ProgramLaunch]  # the first thousand

    def __repr__(self) -> str:
        ending = [f"The exit status is {self.status}."] if self.status else []
        parts = [self.stdout.rstrip("\n"), self.stderr.rstrip("\n"), *self.messages, *ending]
        return "\n".join(filter(None, parts)) or "The program printed nothing."


class LaunchKeeper:
    """Keeps memory in pieces, so that launches share all that did not change between them."""

    def __init__(self, said: Console) -> None:
        self.launches: list[ProgramLaunch] = []
        self._said = said
        self._distinct: dict[bytes, bytes] = {}
        self._bytes = 0
        self._is_full = False

    def _kept(self, piece: bytes) -> bytes:
        self._bytes += 0 if piece in self._distinct else len(piece)
        return self._distinct.setdefault(piece, piece)

    def keep(self, launch: Launch, site: HostSite) -> None:
        if self._is_full:
            return
        pieces: Pieces = {}
        for array in launch.resident:
            data, bare = (
                array.value.view(np.uint8),
                replace(array, value=array.value[:0].copy(), unset=None),
            )
            starts = range(0, len(data), _PIECE)
            fitting = (at for at in starts if self._bytes <= MAX_KEPT_BYTES)
            pieces[bare] = [self._kept(data[at : at + _PIECE].tobytes()) for at in fitting]
        if len(self.launches) == MAX_KEPT_LAUNCHES or self._bytes > MAX_KEPT_BYTES:
            self._is_full = True
            self._said.note(f"only the first {len(self.launches):,} launches are kept.")
        else:
            self.launches.append(
                ProgramLaunch(replace(launch, resident=tuple(pieces)), site, pieces, self.launches)
            )


def run_program(
    files: AnyPath | Sequence[AnyPath],
    args: Sequence[object] = (),
    *,
    include: AnyPath | Sequence[AnyPath] = (),
    defines: sources.Defines | None = None,
    stdin: str | bytes = "",
    sanitize: bool = True,
) -> ProgramRun:
    """Build a whole program, and run it with its kernels on the simulator.

    A file is any path, or one under the course's kernels/ folder. `defines` are as nvcc's -D.
    """
    if isinstance(args, str | bytes):
        raise HalolabError('args must be a list, such as ["20", "out.txt"].')
    named = [File.read(finding.find(file), Path(file).as_posix()) for file in _listed(files)]
    if not named:
        raise HalolabError("Give at least one source file.")
    values = {name: _define(value) for name, value in (defines or {}).items()}
    project = Project(tuple(named), tuple(map(Path, _listed(include))), values)
    said = Transcript(stdin.encode() if isinstance(stdin, str) else stdin)
    keeper = LaunchKeeper(said)
    end = running.run(project, list(map(str, args)), said, "sim", sanitize, keeper.keep)
    return ProgramRun(
        end.status, said.stdout, said.stderr, said.findings, said.messages, keeper.launches
    )


def _listed(paths: AnyPath | Sequence[AnyPath]) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _define(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return "" if value is None else str(value)
