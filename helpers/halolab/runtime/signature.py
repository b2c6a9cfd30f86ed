"""Find a kernel by name and learn its parameter types by asking the compiler.

A template appended to the source turns each parameter type into a number. Those numbers become
template arguments of an empty kernel, whose mangled name spells them out.
"""

import difflib
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from halolab.errors import HalolabError
from halolab.runtime import diagnostics, structure
from halolab.runtime.compiler import Compiled, compile_text
from halolab.simulator import ptx

_KINDS = "?iufb"  # position in this string is the code of a NumPy kind; ? is anything else
_SCALARS = {
    "i": ("char", "signed char", "short", "int", "long", "long long"),
    "u": ("unsigned char", "unsigned short", "unsigned", "unsigned long", "unsigned long long"),
    "f": ("float", "double"),
    "b": ("bool",),
}
_VECTORS = {"i": ("char", "short", "int"), "u": ("uchar", "ushort", "uint"), "f": ("float", "double")}
_POINTER, _CONST = 1 << 10, 1 << 11


def _probe() -> str:
    def rule(parameters: str, pattern: str, value: str) -> str:
        return f"template <{parameters}> struct hl_code<{pattern}> {{ enum {{ hl_is = {value} }}; }};"

    def number(kind: str, size: str) -> str:
        return f"{_KINDS.index(kind) * 32} + sizeof({size})"

    any_type, inner = "class hl_t", "hl_code<hl_t>::hl_is"
    rules = [
        f"template <{any_type}> struct hl_code {{ enum {{ hl_is = 0 }}; }};",
        *(rule("", t, number(kind, t)) for kind, types in _SCALARS.items() for t in types),
        *(
            rule("", f"{t}{n}", number(kind, f"{t}{n}::x"))
            for kind, types in _VECTORS.items()
            for t in types
            for n in (2, 3, 4)
            if (t, n) != ("double", 4)
        ),
        rule(any_type, "hl_t*", f"{inner} & {_POINTER} ? {_POINTER} : {inner} | {_POINTER}"),
        rule(any_type, "const hl_t", f"{inner} | {_CONST}"),
        rule(any_type, "volatile hl_t", inner),
        rule(any_type, "const volatile hl_t", f"{inner} | {_CONST}"),
        rule(f"{any_type}, int hl_n", "hl_t (*)[hl_n]", "hl_code<hl_t*>::hl_is"),
        "template <int...> struct hl_codes {};",
        "template <class> struct hl_list;",
        "template <class... hl_t> struct hl_list<void (*)(hl_t...)> "
        f"{{ typedef hl_codes<{inner}...> hl_is; }};",
        "template <class> __global__ void hl_signature() {}",
    ]
    return '\n#line 1 "halolab_probe"\n' + "\n".join(rules) + "\n"


_PROBE = _probe()


@dataclass(frozen=True)
class Parameter:
    name: str
    size: int  # bytes of the argument itself
    is_pointer: bool
    is_const: bool
    dtype: np.dtype[Any] | None  # of the value, its components or what it points to; None: a struct


@dataclass(frozen=True)
class Entry:
    """A kernel and the PTX that holds it."""

    name: str
    program: ptx.Program
    function: ptx.Function
    parameters: tuple[Parameter, ...]
    ptx_text: str


def _decode(code: int) -> np.dtype[Any] | None:
    kind, size = divmod(code % _POINTER, 32)
    return np.dtype(f"{_KINDS[kind]}{size}") if kind else None


def _type_of(expression: str) -> str:
    return f"hl_signature<hl_list<{expression}>::hl_is>"


@lru_cache(maxsize=256)
def find_entry(compiled: Compiled, name: str, debug: bool = False) -> Entry:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w:]*\s*(<[\w\s:,<>*+-]*>)?", name):
        raise HalolabError(f"{name!r} is not a kernel name. {_choices(compiled, str(name))}")
    output = compile_text(compiled.text + _PROBE, (name, _type_of(f"decltype(&{name})")), debug)
    if output.ptx is None:
        raise _not_found(compiled, name, output.log)
    program = ptx.parse(output.ptx, compiled.source.aliases)
    function = program.functions.get(output.symbols[0])
    if function is None or not function.is_kernel:
        raise _not_found(compiled, name, "")
    codes = [int(code) for code in re.findall(r"Li(\d+)E", output.symbols[1])]
    names = structure.parameter_names(compiled.text, name, len(codes))
    parameters = tuple(
        Parameter(called, declared.size, bool(code & _POINTER), bool(code & _CONST), _decode(code))
        for called, declared, code in zip(names, function.parameters, codes, strict=True)
    )
    return Entry(name, program, function, parameters, output.ptx)


def variable_type(compiled: Compiled, name: str) -> np.dtype[Any] | None:
    """The element type of a __constant__ or __device__ variable; None for a struct."""
    peel = (
        "template <class hl_t> struct hl_item { typedef hl_t hl_is; };"
        "template <class hl_t, int hl_n> struct hl_item<hl_t[hl_n]> : hl_item<hl_t> {};\n"
    )
    expression = _type_of(f"void (*)(hl_item<decltype({name})>::hl_is)")
    output = compile_text(compiled.text + _PROBE + peel, (expression,))
    codes = re.findall(r"Li(\d+)E", "".join(output.symbols))
    return _decode(int(codes[0])) if codes else None


def kernel_names(compiled: Compiled) -> list[str]:
    functions = compiled.program.functions.values()
    built = [ptx.source_name(function.name) for function in functions if function.is_kernel]
    written = structure.kernel_names(compiled.text)
    return list(dict.fromkeys(built + [n for n in written if not any(b.endswith(f"::{n}") for b in built)]))


def _choices(compiled: Compiled, name: str) -> str:
    names = kernel_names(compiled)
    if not names:
        return "It has no __global__ function at all."
    if len(names) > 1 and (close := difflib.get_close_matches(name, names, n=1)):
        return f"Did you mean {close[0]!r}? Its kernels are: {', '.join(names)}."
    return f"Its kernels are: {', '.join(names)}."


def _not_found(compiled: Compiled, name: str, log: str) -> HalolabError:
    source, plain = compiled.source, name.partition("<")[0].strip()
    if plain not in kernel_names(compiled):
        return HalolabError(f"{source.name} has no kernel {name!r}. {_choices(compiled, name)}")
    in_the_file = [problem for problem in diagnostics.problems(log) if problem.file is not None]
    if in_the_file:  # a template's body is checked only now
        return diagnostics.explain(source, in_the_file)
    return HalolabError(
        f"{name!r} does not name exactly one kernel of {source.name}. A template needs its "
        f'arguments, as in "{plain}<float>"; overloaded kernels need different names.'
    )
