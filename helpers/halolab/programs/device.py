"""The simulated GPU of one running program: all that lasts from one runtime call to the next."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from halolab.compiling.source import Source
from halolab.programs.boundary import Boundary
from halolab.programs.console import Console
from halolab.programs.hazards import Hazards, How, Touch, own_pages
from halolab.programs.heap import Allocation, CudaArray, Heap, Kind
from halolab.programs.kernels import DeviceCode, ProgramKernel
from halolab.programs.ordering import Clock, Operation, Stream, StreamOrder
from halolab.programs.process import Command, Process, Request
from halolab.programs.tables import Code
from halolab.programs.translation import HostSite
from halolab.programs.wording import where
from halolab.runtime.launch import Launch, Overwrite
from halolab.simulator.ptx import Location
from halolab.simulator.storage import has_any, pieces
from halolab.simulator.values import Array

DEFAULT_STREAMS = (0, 1, 2)  # with cudaStreamLegacy and cudaStreamPerThread
_PER_THREAD = 2
OnLaunch = Callable[[Launch, HostSite], None]


class CallError(Exception):
    """A runtime call fails. With a `kind`, that is a bug even if the program notices."""

    def __init__(self, code: Code, why: str = "", kind: str = "") -> None:
        super().__init__(why)
        self.code, self.why, self.kind = code, why, kind


def invalid(why: str, kind: str = "") -> CallError:
    """The commonest way for a call to fail."""
    return CallError(Code.cudaErrorInvalidValue, why, kind)


class Failure(NamedTuple):
    """A call has failed, and only cudaGetLastError can tell the program so."""

    thread: int
    location: Location
    text: str  # of the finding, if the program never asks


class Moment(NamedTuple):
    """Of an event's record."""

    mark: Operation
    clock: Clock  # the mark, and all before it
    host_seconds: float
    work: int


@dataclass
class CudaEvent:
    is_timed: bool
    moment: Moment | None = None


@dataclass(eq=False)
class DeviceState:
    process: Process
    report: Console
    units: dict[int, DeviceCode]
    sanitize: bool
    on_launch: OnLaunch | None
    boundary: Boundary = field(default_factory=Boundary)
    is_marked: bool = False  # so every block is sanitized, and a very large launch is refused
    request: Request = field(init=False)  # the call that is being served
    site: HostSite = field(init=False)
    heap: Heap = field(default_factory=Heap)
    kernels: dict[tuple[int, bytes], int] = field(default_factory=dict)  # numbers, from 1
    numbered: dict[int, ProgramKernel] = field(default_factory=dict)  # those that have been used
    symbols: dict[int, Allocation] = field(default_factory=dict)  # by their stand-ins' addresses
    order: StreamOrder = field(default_factory=StreamOrder)
    hazards: Hazards = field(init=False)
    streams: dict[int, Stream] = field(default_factory=dict)  # that the program has created
    thread_streams: dict[int, Stream] = field(default_factory=dict)  # cudaStreamPerThread
    asked: set[tuple[Stream, int]] = field(default_factory=set)  # work that a query found running
    events: dict[int, CudaEvent] = field(default_factory=dict)
    arrays: dict[int, CudaArray] = field(default_factory=dict)  # freed ones too
    handles: int = 0x1000
    limits: dict[int, int] = field(default_factory=dict)
    host_seconds: float = 0.0  # that the program's own code has taken
    work: int = 0  # launches, copies and memsets so far
    runs_kernels: bool = True  # otherwise a launch is only checked
    is_timing: bool = False  # an event has been recorded, so work needs estimates
    last_errors: dict[int, Code] = field(default_factory=dict)  # by thread
    unnoticed: list[Failure] = field(default_factory=list)
    coming_fault: Code | None = None  # a kernel's, which the next synchronisation will see
    lasting_fault: Code | None = None  # and after that every call
    printed: list[tuple[HostSite, str]] = field(
        default_factory=list
    )  # by kernels, and not yet shown
    has_crashed: bool = False
    overwrites: list[Overwrite] = field(default_factory=list)  # that `on_launch` has yet to get
    refused: tuple[Source, Location] | None = None  # the first launch that had no blocks

    def __post_init__(self) -> None:
        self.hazards = Hazards(self.process, self.report, self.order)
        for code in self.units.values():  # an earlier run may have left its own
            code.variables, code.statics = {}, {}

    def announce(self, launch: Launch) -> None:
        if self.on_launch:
            self.on_launch(replace(launch, overwrites=tuple(self.overwrites)), self.site)
            self.overwrites.clear()

    def origin(self, allocation: Allocation, seen_from: Location | None = None) -> str:
        """Such as "the cudaMalloc on line 6"."""
        site = allocation.site
        if site.name and not site.location.line:  # marking has made it, as an argument
            return f"the caller of {site.name}"
        what = site.name if site.name.startswith("cuda") else "declaration"
        return f"the {what} on {where(site.location, seen_from or self.site.location)}"

    def argument(self, position: int, otherwise: str = "the pointer") -> str:
        """An argument of this call, for a message."""
        text = self.site.argument(position)
        return f"`{text}`" if 0 < len(text) < 40 and "__null" not in text else otherwise

    def give(self, address: int, layout: str, *values: object) -> None:
        """Store a call's result where the program asked for it."""
        if not self.process.write(address, struct.pack(layout, *values)):
            raise invalid(
                "it cannot store its result: it needs the address of a variable on the host. "
                "Is an & missing?",
                "bad-argument",
            )

    def take(self, address: int, layout: str, name: str) -> tuple[Any, ...]:
        """Read a struct that a call was given the address of."""
        if (data := self.process.read(address, struct.calcsize(layout))) is None:
            raise invalid(f"it needs the address of a {name}.", "bad-argument")
        return struct.unpack(layout, data.tobytes())

    def new_handle(self) -> int:
        self.handles += 0x10
        return self.handles

    def stream(self, handle: int) -> Stream:
        if handle == _PER_THREAD:
            return self.thread_streams.setdefault(self.request.thread, Stream())
        if handle in DEFAULT_STREAMS:
            return self.order.default
        if handle not in self.streams:
            why = "its stream was never created, or has been destroyed."
            raise CallError(Code.cudaErrorInvalidResourceHandle, why, "bad-argument")
        return self.streams[handle]

    def touch(
        self, operation: Operation, how: How, allocation: Allocation, starts: Array, stops: Array
    ) -> None:
        """Until the host has waited for it, that work may be using these bytes."""
        if self.sanitize and len(starts):
            self.hazards.add(allocation, Touch(operation, how, starts, stops))

    def synchronize(self, clock: Clock | None = None) -> None:
        """The host waits for that work, or for all. What kernels print, or a crash, shows now."""
        self.order.wait(self.order.everything() if clock is None else clock, self.site)
        self.hazards.retire()
        if self.printed:
            self.process.print("".join(text for _, text in self.printed))
            self.printed.clear()
        if self.coming_fault:
            self.lasting_fault, self.coming_fault = self.coming_fault, None
            raise CallError(self.lasting_fault)

    # Memory that the host can touch is kept in the host, and fetched when a kernel needs it.

    def fetch(self, allocation: Allocation) -> None:
        if allocation.is_on_host:
            data = np.zeros(allocation.size, np.uint8)
            for piece in pieces(allocation.size):
                found = self.process.read(allocation.address + piece.start, len(data[piece]))
                if found is not None and has_any(found):
                    data[piece] = found
            given = self.boundary.to_device(allocation.address, data)
            allocation.on_host = None if given is data else data
            allocation.replace(given)

    def hand_over(self, address: int, data: Array) -> bool:
        """Put the device's bytes in the host's memory, if it has that."""
        if owner := self.heap.owner(address):
            self.hazards.before_the_device_writes(owner, address, address + len(data))
        return self.process.write(address, self.boundary.to_host(address, data).tobytes())

    def release(self, allocation: Allocation) -> None:
        self.hazards.forget(allocation)
        self.judge(allocation)
        if allocation.kind in (Kind.MANAGED, Kind.PINNED):
            self.process.order(Command.UNMAP, allocation.address, len(own_pages(allocation)))
        self.heap.free(allocation, self.site)

    def judge(self, allocation: Allocation) -> None:
        """Only at the end of an allocation's life is it known that nothing did the rest."""
        history = allocation.history
        if history.short_fetch:
            self.report.find("copy-too-small", *history.short_fetch)
        if history.writer and history.short_grid and history.short_grid.is_certain:
            text = f"this launch leaves a part of its work undone. {history.short_grid.text}"
            self.report.find("grid-too-small", history.writer.location, text)
