"""Functions that PTX calls but does not hold: printf, assert and clang's mathematics."""

import re
import struct
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from halolab.errors import HalolabError
from halolab.simulator.frame import Frame, Pieces
from halolab.simulator.ptx import Location
from halolab.simulator.values import spread

MAX_PRINTED = 10_000  # calls to printf per launch
_MAX_STRING = 4096
_FORMAT = re.compile(r"%([-+ #0]*)(\d+|\*)?(?:\.(\d*|\*))?(hh?|ll?|z|j|t)?([diuoxXcspfFeEgGaA%])")


def _string(read: Callable[[int, int], bytes], address: int) -> str:
    return read(address, _MAX_STRING).partition(b"\0")[0].decode(errors="replace")


def _format(read: Callable[[int, int], bytes], template: int, arguments: int) -> str:
    position = 0

    def take(code: str) -> int:
        nonlocal position
        size = struct.calcsize(code)
        position += -position % size + size
        value: int = struct.unpack(
            code, read(arguments + position - size, size).ljust(size, b"\0")
        )[0]
        return value

    def convert(match: re.Match[str]) -> str:
        flags, width, precision, length, letter = match.groups()
        if letter == "%":
            return "%"
        width = str(take("i")) if width == "*" else width or ""
        precision = str(max(0, take("i"))) if precision == "*" else precision
        spec = f"%{flags}{width}" + ("" if precision is None else f".{precision}")
        if letter == "s":
            return (spec + "s") % _string(read, take("q"))
        if letter == "p":
            return hex(take("Q"))
        if letter in "aA":
            return float(take("d")).hex()
        if letter in "fFeEgG":
            return (spec + letter) % take("d")
        code = "i" if length in (None, "h", "hh") else "q"
        value = take(code if letter in "di" else code.upper())
        return (spec + letter) % (value & 0xFF if letter == "c" else value)

    return _FORMAT.sub(convert, _string(read, template))


def _printf(frame: Frame, arguments: list[Pieces], location: Location) -> Pieces:
    context = frame.context
    shape = context.batch.shape
    template, values = (spread(argument.read(0, 8), shape) for argument in arguments)
    room = max(0, MAX_PRINTED + 1 - len(context.printed))
    for block, thread in np.argwhere(spread(frame.mask, shape))[:room]:

        def read(address: int, length: int, b: int = block, t: int = thread) -> bytes:
            return context.memory.read(address, length, b, t)

        text = _format(read, int(template[block, thread]), int(values[block, thread]))
        context.printed.append((context.batch.first + int(block), text))
    return Pieces()


def _assert_failed(frame: Frame, arguments: list[Pieces], location: Location) -> Pieces:
    batch = frame.context.batch
    first = batch.first_of(frame.mask)
    block, thread = batch.who(batch.thread_ids[first])
    address = int(spread(arguments[0].read(0, 8), batch.shape)[first])
    condition = _string(frame.context.memory.read, address)
    raise HalolabError(
        f"{location}: assert({condition}) failed in thread {thread} of block {block}."
    )


def _mathematics(name: str, frame: Frame, arguments: list[Pieces], location: Location) -> Pieces:
    function = special.erf if name == "erf" else getattr(np, name)
    return Pieces({0: function(*(argument.read(0, 8).view(np.float64) for argument in arguments))})


_MATHEMATICS = (
    "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh cbrt erf pow "
    "atan2 hypot fmod"
)

FUNCTIONS: dict[str, Callable[[Frame, list[Pieces], Location], Pieces]] = {
    **{f"halolab_{name}": partial(_mathematics, name) for name in _MATHEMATICS.split()},
    "vprintf": _printf,
    "__assertfail": _assert_failed,
}
