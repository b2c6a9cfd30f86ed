"""Where `halolab.load` gets its sources, and where launches go. This is the only ambient state.

It cannot be an argument. A launch function, which may be a student's, takes only arrays and calls
`halolab.load` and its kernels itself. Whoever wants to plan, check or time those launches has no
other way to reach them, and calls it inside `with routed(...)`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from halolab.compiling.source import Defines, Source

if TYPE_CHECKING:
    from halolab.runtime.launch import Launch
    from halolab.runtime.planning import Rehearsal

Backend = Literal["gpu", "sim"]
Reader = Callable[[str, Defines], Source]


class Routing(NamedTuple):
    read: Reader | None = None  # gives what `load` loads, in place of a search of the course
    backend: Backend | None = None  # for those who name none, in place of HALOLAB_BACKEND
    receive: Callable[[Launch], None] | None = None  # gets each launch, in place of the backend
    rehearsal: Rehearsal | None = None  # notes each launch, which is then not even compiled
    devices: tuple[int, ...] = (0,)  # the simulated ones that were entered; the last is current


_routing = ContextVar("routing", default=Routing())  # noqa: B039  it is immutable
current = _routing.get


def change(**fields: Any) -> Token[Routing]:
    """For this thread."""
    return _routing.set(current()._replace(**fields))


@contextmanager
def routed(**fields: Any) -> Iterator[None]:
    """Change some fields until the block ends."""
    token = change(**fields)
    try:
        yield
    finally:
        _routing.reset(token)
