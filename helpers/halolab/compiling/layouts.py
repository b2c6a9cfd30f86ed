"""Ask the compiler how a variable, or a struct that a kernel takes, is laid out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling import outline, probe
from halolab.compiling.compiler import Compiled
from halolab.compiling.signature import Parameter
from halolab.compiling.toolchain import compile_text
from halolab.simulator import jobs, ptx
from halolab.simulator.memory import Buffer, Memory
from halolab.simulator.values import Array, is_literal

# The members of a struct or the items of an array: each one's name, if known, and its own members.
Members = tuple[tuple[str | None, "Members | None"], ...]


@dataclass(frozen=True)
class DeviceVariable:
    symbol: str
    dtype: np.dtype[Any] | None  # None for a struct
    is_bfloat16: bool
    shape: tuple[int, ...]  # a vector's components, or a struct's bytes, come last
    initial: Array  # bytes


def lasting_variables(program: ptx.Program) -> dict[str, Array]:
    """The first bytes of each __constant__ and __device__ variable that the host can set."""
    return {
        name: Memory().initial_bytes(variable)
        for name, variable in program.variables.items()
        if variable.space in ("const", "global")
        and not name.startswith(("$", "__", "_ZZ"))  # the compiler's own
        and all(is_literal(value) and "(" not in value for value in variable.initial)
    }


@lru_cache(maxsize=64)
def find_variable(compiled: Compiled, name: str) -> DeviceVariable | None:
    if not re.fullmatch(r"\w[\w:]*\s*(<[\w\s:,<>*+-]*>)?", name):
        return None
    output = compile_text(compiled.text + probe.TEXT, probe.of_variable(name), False)
    if output.ptx is None:
        return None
    symbol, (code, *shape) = output.symbols[0], probe.codes(output.symbols[1])
    # An instance of a template may exist only in the build that asks for it.
    program = compiled.program if symbol in compiled.program.variables else ptx.parse(output.ptx)
    if (initial := lasting_variables(program).get(symbol)) is None:
        return None
    is_pointer = code & probe.POINTER
    dtype = np.dtype(np.uint64) if is_pointer else probe.dtype(code)
    parts = initial.size // int(np.prod(shape)) // (dtype.itemsize if dtype else 1)
    shape += [parts] if parts > 1 else []
    is_bfloat16 = bool(code & probe.BFLOAT16) and not is_pointer
    return DeviceVariable(symbol, dtype, is_bfloat16, tuple(shape), initial)


def no_such_variable(compiled: Compiled, name: object, kind: str) -> HalolabError:
    names = dict.fromkeys(map(ptx.source_name, lasting_variables(compiled.program)))
    whole = outline.of(compiled.text)
    variables = (p for p in whole.outer if not p.is_function and whole.is_marked(p))
    templates = [p.name for p in variables if "template" in whole.tokens.words(p.head)]
    known = [*(n for n in names if n not in templates), *(f"{n}<...>" for n in templates)]
    have = f"It has: {', '.join(known)}." if known else "It declares none."
    if templates:
        have += f' A template needs its arguments, as in "{templates[0]}<float>".'
    return HalolabError(f"{compiled.source.name} has no {kind} variable {name!r}. {have}")


_MEASURING = """
template <int hl_n, class hl_t, class... hl_r> struct hl_nth : hl_nth<hl_n - 1, hl_r...> {};
template <class hl_t, class... hl_r> struct hl_nth<0, hl_t, hl_r...> { typedef hl_t hl_is; };
template <int hl_n, class... hl_t>
__device__ typename hl_nth<hl_n, hl_t...>::hl_is* hl_parameter(void (*)(hl_t...));
template <class hl_t> struct hl_code<hl_t* const> : hl_code<hl_t*> {};
template <class hl_t> struct hl_code<hl_t* __restrict__> : hl_code<hl_t*> {};
template <class hl_t> struct hl_code<hl_t* const __restrict__> : hl_code<hl_t*> {};
template <class hl_t> __device__ void hl_note(long long* hl_base, int hl_row, hl_t& hl_field) {
  hl_base[3 * hl_row] = (char*)&hl_field - (char*)hl_base;
  hl_base[3 * hl_row + 1] = sizeof(hl_t);
  hl_base[3 * hl_row + 2] = hl_code<typename hl_item<hl_t>::hl_is>::hl_is;
}
"""


@lru_cache(maxsize=256)
def fields(
    compiled: Compiled, kernel: str, position: int, members: Members
) -> list[tuple[int, Parameter]] | None:
    """The offset and type of each innermost member of a parameter. None if it has other members.

    No constant expression gives the offset of a member that has no name, so a kernel measures them.
    """
    rows = count()
    body = "\n".join(_visit("hl_whole", members, rows))
    kind = f"decltype(hl_parameter<{position}>((decltype(&{kernel}))nullptr))"
    measuring = (
        'extern "C" __global__ void hl_layout(long long* hl_base) {\n'
        f"auto& hl_whole = *({kind})hl_base;\n{body}\n}}\n"
    )
    output = compile_text(compiled.text + probe.TEXT + _MEASURING + measuring)
    if output.ptx is None:
        return None
    program, table = ptx.parse(output.ptx), Buffer("table", np.zeros(24 * next(rows), np.uint8))
    job = jobs.Job(program, program.functions["hl_layout"], (1, 1, 1), (1, 1, 1), [table])
    measured = jobs.run(job).buffers[table].view(np.int64).reshape(-1, 3).tolist()
    return [(offset, Parameter.of_code("", size, code)) for offset, size, code in measured]


def _visit(whole: str, members: Members, rows: Iterator[int]) -> Iterator[str]:
    bound = [f"{whole}_{i}" for i in range(len(members))]
    yield f"auto& [{', '.join(bound)}] = {whole};"  # fails unless their number is right
    for alias, (name, inner) in zip(bound, members, strict=True):
        if name:
            yield f"auto& {alias}_named = {whole}.{name};"
            alias += "_named"
        if inner is None:
            yield f"hl_note(hl_base, {next(rows)}, {alias});"
        else:
            yield from _visit(alias, inner, rows)
