"""C++ that makes the compiler spell out types, through macros, typedefs and extern "C".

A template turns each type into a number. Those numbers become template arguments of an empty
kernel, whose mangled name can be read back.
"""

import re
from typing import Any

import numpy as np

FILE = "halolab_probe"  # as the compiler's log calls this code
KERNEL = "hl_signature"
_KINDS = "?iufb"  # position in this string is the code of a NumPy kind; ? is anything else
_SCALARS = {
    "i": ("char", "signed char", "short", "int", "long", "long long"),
    "u": ("unsigned char", "unsigned short", "unsigned", "unsigned long", "unsigned long long"),
    "f": ("float", "double"),
    "b": ("bool",),
}
_VECTORS = {
    "i": ("char", "short", "int"),
    "u": ("uchar", "ushort", "uint"),
    "f": ("float", "double"),
}
POINTER, CONST, BFLOAT16 = 1 << 10, 1 << 11, 1 << 12


def _probe() -> str:
    def rule(parameters: str, pattern: str, value: str) -> str:
        return (
            f"template <{parameters}> struct hl_code<{pattern}> {{ enum {{ hl_is = {value} }}; }};"
        )

    def number(kind: str, whole: str, parts: int = 1) -> str:
        return f"{_KINDS.index(kind) * 32} + sizeof({whole}) / {parts}"

    any_type, inner = "class hl_t", "hl_code<hl_t>::hl_is"
    rules = [
        f"template <{any_type}> struct hl_code {{ enum {{ hl_is = 0 }}; }};",
        *(rule("", t, number(kind, t)) for kind, types in _SCALARS.items() for t in types),
        *(
            rule("", f"{t}{n}", number(kind, f"{t}{n}", n))
            for kind, types in _VECTORS.items()
            for t in types
            for n in (2, 3, 4)
            if (t, n) != ("double", 4)
        ),
        "#ifdef __CUDA_FP16_TYPES_EXIST__",
        *(rule("", t, number("f", "short")) for t in ("__half", "__half2")),
        "#endif\n#ifdef __CUDA_BF16_TYPES_EXIST__",  # in NumPy, arrays hold its bits
        *(
            rule("", t, f"{number('u', 'short')} + {BFLOAT16}")
            for t in ("__nv_bfloat16", "__nv_bfloat162")
        ),
        "#endif",
        rule(any_type, "hl_t*", f"{inner} & {POINTER} ? {POINTER} : {inner} | {POINTER}"),
        rule(any_type, "const hl_t", f"{inner} | {CONST}"),
        rule(any_type, "volatile hl_t", inner),
        rule(any_type, "const volatile hl_t", f"{inner} | {CONST}"),
        rule(f"{any_type}, int hl_n", "hl_t (*)[hl_n]", "hl_code<hl_t*>::hl_is"),
        "template <int...> struct hl_codes {};",
        "template <class> struct hl_list;",
        "template <class... hl_t> struct hl_list<void (*)(hl_t...)> "
        f"{{ typedef hl_codes<{inner}...> hl_is; }};",
        "template <class hl_t> struct hl_item { typedef hl_t hl_is; };",
        "template <class hl_t, int hl_n> struct hl_item<hl_t[hl_n]> : hl_item<hl_t> {};",
        "template <class hl_t, int... hl_n> struct hl_shape "
        f"{{ typedef hl_codes<{inner}, hl_n...> hl_is; }};",
        "template <class hl_t, int hl_m, int... hl_n> struct hl_shape<hl_t[hl_m], hl_n...> "
        ": hl_shape<hl_t, hl_n..., hl_m> {};",
        f"template <class> __global__ void {KERNEL}() {{}}",
    ]
    return f'\n#line 1 "{FILE}"\n' + "\n".join(rules) + "\n"


TEXT = _probe()


def of_kernel(name: str) -> tuple[str, str]:
    """Expressions for a kernel itself and for its parameter types."""
    return name, f"{KERNEL}<hl_list<decltype(&{name})>::hl_is>"


def of_variable(name: str) -> tuple[str, str]:
    """Expressions for a variable itself, and for its type and then its extents."""
    return f"&{name}", f"{KERNEL}<hl_shape<decltype({name})>::hl_is>"


def codes(symbol: str) -> list[int]:
    return [int(code) for code in re.findall(r"Li(\d+)E", symbol)]


def dtype(code: int) -> np.dtype[Any] | None:
    """The type of a value, of its components or of what it points to; None for a struct."""
    kind, size = divmod(code % POINTER, 32)
    return np.dtype(f"{_KINDS[kind]}{size}") if kind else None
