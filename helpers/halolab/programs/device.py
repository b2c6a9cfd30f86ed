"""The simulated GPU of one running program: all that lasts from one runtime call to the next."""

import mmap
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from halolab.programs.boundary import Boundary
from halolab.programs.console import Console
from halolab.programs.heap import ARENA, Allocation, Heap, Kind
from halolab.programs.kernels import DeviceCode, ProgramKernel
from halolab.programs.process import Command, Process, Request
from halolab.programs.tables import Code
from halolab.programs.translation import HostSite
from halolab.programs.wording import where
from halolab.runtime.launch import Launch
from halolab.simulator.ptx import Location
from halolab.simulator.values import Array

DEFAULT_STREAMS = (0, 1, 2)  # with cudaStreamLegacy and cudaStreamPerThread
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
    device_us: float  # estimated
    host_seconds: float  # that the program's own code has taken
    operations: int  # launches, copies and memsets so far


@dataclass
class CudaEvent:
    is_timed: bool
    moment: Moment | None = None
    is_awaited: bool = False  # the host has synchronised since it was recorded


class Unfinished(NamedTuple):
    """Work that a GPU might still be doing, to memory that the host can touch."""

    site: HostSite
    addresses: range


class Sent(NamedTuple):
    """The host's bytes, as an asynchronous copy found them."""

    site: HostSite
    data: Array


@dataclass(eq=False)
class DeviceState:
    process: Process
    report: Console
    units: dict[int, DeviceCode]
    sanitize: bool
    on_launch: OnLaunch | None
    boundary: Boundary = field(default_factory=Boundary)
    request: Request = field(init=False)  # the call that is being served
    site: HostSite = field(init=False)
    heap: Heap = field(default_factory=Heap)
    kernels: dict[tuple[int, bytes], int] = field(default_factory=dict)  # numbers, from 1
    numbered: dict[int, ProgramKernel] = field(default_factory=dict)  # those that have been used
    symbols: dict[int, Allocation] = field(default_factory=dict)  # by their stand-ins' addresses
    streams: set[int] = field(default_factory=lambda: set(DEFAULT_STREAMS))
    events: dict[int, CudaEvent] = field(default_factory=dict)
    handles: int = 0x1000
    limits: dict[int, int] = field(default_factory=dict)
    now: Moment = field(default_factory=lambda: Moment(0.0, 0.0, 0))
    runs_kernels: bool = True  # otherwise a launch is only checked
    is_timing: bool = False  # an event has been recorded, so work needs estimates
    last_errors: dict[int, Code] = field(default_factory=dict)  # by thread
    unnoticed: list[Failure] = field(default_factory=list)
    coming_fault: Code | None = None  # a kernel's, which the next synchronisation will see
    lasting_fault: Code | None = None  # and after that every call
    printed: list[tuple[HostSite, str]] = field(
        default_factory=list
    )  # by kernels, and not yet shown
    unfinished: dict[Allocation, Unfinished] = field(default_factory=dict)
    sent: dict[Allocation, dict[int, Sent]] = field(default_factory=dict)  # then by address
    has_crashed: bool = False

    def __post_init__(self) -> None:
        for code in self.units.values():  # an earlier run may have left its own
            code.variables, code.statics = {}, {}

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
        if address in ARENA and (owner := self.heap.owner(address)) and owner.is_on_host:
            self.unguard(owner)
        if not self.process.write(address, struct.pack(layout, *values)):
            raise invalid(
                "it cannot store its result: it needs the address of a variable on the host. "
                "Is an & missing?",
                "bad-argument",
            )

    def new_handle(self) -> int:
        self.handles += 0x10
        return self.handles

    def check_stream(self, stream: int) -> None:
        if stream not in self.streams:
            why = "its stream was never created, or has been destroyed."
            raise CallError(Code.cudaErrorInvalidResourceHandle, why, "bad-argument")

    def spend(self, microseconds: float) -> None:
        now = self.now
        self.now = Moment(now.device_us + microseconds, now.host_seconds, now.operations + 1)

    def synchronize(self) -> None:
        """Work is done as soon as it is given. This is when a GPU would let its effects show."""
        for allocation in list(self.unfinished):
            self.unguard(allocation)
        self._check_sent()
        for event in self.events.values():
            event.is_awaited = True
        if self.printed:
            self.process.print("".join(text for _, text in self.printed))
            self.printed.clear()
        if self.coming_fault:
            self.lasting_fault, self.coming_fault = self.coming_fault, None
            raise CallError(self.lasting_fault)

    def _check_sent(self) -> None:
        """Compares, since a guard would also stop the system's reads into the buffer's rest."""
        for allocation, copies in self.sent.items():
            for address, (site, data) in copies.items():
                now = self.process.read(address, len(data))
                if now is not None and not np.array_equal(now, data):
                    text = (
                        f"the host changes `{allocation.name}` while this copy may still be "
                        "reading it. Wait for the copy first, as with cudaStreamSynchronize."
                    )
                    self.report.find("missing-synchronize", site.location, text)
        self.sent.clear()

    # Memory that the host can touch is kept in the host, and fetched when a kernel needs it.

    def fetch(self, allocation: Allocation) -> None:
        if allocation.is_on_host:
            with self.unguarded(allocation):
                data = self.process.read(allocation.address, allocation.size)
            data = np.zeros(allocation.size, np.uint8) if data is None else data
            given = self.boundary.to_device(allocation.address, data)
            allocation.on_host = None if given is data else data
            allocation.replace(given)

    def hand_over(self, address: int, data: Array) -> bool:
        """Put the device's bytes in the host's memory, if it has that."""
        return self.process.write(address, self.boundary.to_host(address, data).tobytes())

    def guard(self, allocation: Allocation, unfinished: Unfinished) -> None:
        """Have the host trip if it touches this memory before it synchronises."""
        if self.sanitize and allocation.address in ARENA:
            self.process.order(Command.GUARD, allocation.address, pages(allocation))
            self.unfinished[allocation] = unfinished

    def unguard(self, allocation: Allocation) -> Unfinished | None:
        if unfinished := self.unfinished.pop(allocation, None):
            self.process.order(Command.UNGUARD, allocation.address, pages(allocation))
        return unfinished

    @contextmanager
    def unguarded(self, *allocations: Allocation | None) -> Iterator[None]:
        """For our own reads and writes, which must not trip."""
        guards = {each: work for each in allocations if each and (work := self.unguard(each))}
        yield
        for allocation, work in guards.items():
            self.guard(allocation, work)

    def release(self, allocation: Allocation) -> None:
        self.unguard(allocation)
        self.sent.pop(allocation, None)
        self.judge(allocation)
        if allocation.kind in (Kind.MANAGED, Kind.PINNED):
            self.process.order(Command.UNMAP, allocation.address, pages(allocation))
        self.heap.free(allocation, self.site)

    def judge(self, allocation: Allocation) -> None:
        """Only at the end of an allocation's life is it known that nothing did the rest."""
        history = allocation.history
        if history.short_fetch:
            self.report.find("copy-too-small", *history.short_fetch)
        if history.writer and history.short_grid and history.short_grid.is_certain:
            text = f"this launch leaves a part of its work undone. {history.short_grid.text}"
            self.report.find("grid-too-small", history.writer.location, text)


def pages(allocation: Allocation) -> int:
    """Its size, rounded up to whole pages."""
    return -(-allocation.size // mmap.PAGESIZE) * mmap.PAGESIZE
