"""The headers that halolab adds to a source, and the options that go with it.

A source only names them, in `#pragma halolab` lines. They are written out as the text goes to a
compiler, so nothing that outlines or instruments a source has to read them. NVRTC gets NVIDIA's
own. Clang, for machines that cannot have those, gets the stand-ins in headers/.
"""

import re
import sys
from functools import cache, lru_cache
from pathlib import Path
from string import Template

# Ours for both compilers: the part of the standard library that kernels use, and what the kernels
# of a whole program need besides.
STANDARD, PROGRAM = "standard", "program"
HALF, BFLOAT16, GROUPS = "cuda_fp16.h", "cuda_bf16.h", "cooperative_groups.h"
COMPLEX, MATRICES, PIPELINE = "cuComplex.h", "mma.h", "cuda_pipeline.h"
# NVRTC takes a generic lambda for host code, unless all unmarked code counts as device code.
UNMARKED_IS_DEVICE = "#pragma halolab unmarked_is_device\n"
# As nvcc does. Without this, float32 subnormals count as zero, as in all that CuPy compiles.
KEEP_VARIABLES = "#define HL_KEEP_VARIABLES\n"  # in memory, and described for a debugger
KEEP_SUBNORMALS = "#pragma halolab keep_subnormals\n"
# A submission. Whatever is made of its text, the compiler is kept from the machine's files.
UNTRUSTED = "#pragma halolab untrusted\n"
# With a compute capability. Such a text never runs on the simulator, so the compilation that gives
# its PTX is made for that card, and gives its machine code too.
FOR_CARD = "#pragma halolab for_card {}\n"
_FOR_CARD = re.compile(FOR_CARD.format(r"(\d+)"))

# A file that includes the system's headers was written for nvcc, which defines these.
_THIS_SYSTEM = {"darwin": ("__APPLE__", "__MACH__"), "win32": ("_WIN32", "_WIN64")}.get(
    sys.platform, ("__unix__", "__unix", "__linux__", "__linux")
)
_FOLDER = Path(__file__).with_name("headers")
_REQUEST = re.compile(r"^#pragma halolab include ([\w/]+(?:\.h)?)$", re.M)
# For the sanitizer their functions stay calls, so that a fault inside has the caller's line.
_NVIDIAS = """#ifdef HL_SANITIZING
#undef __forceinline__
#define __forceinline__ inline
#endif
#include <{}>
#undef __forceinline__
#define __forceinline__ __inline__ __attribute__((always_inline))"""
_STAND_INS = {
    HALF: (HALF,),
    BFLOAT16: (HALF, BFLOAT16),
    MATRICES: (HALF, BFLOAT16, MATRICES),
    COMPLEX: (COMPLEX,),
    "math_constants.h": (STANDARD,),
    STANDARD: (STANDARD,),
    PROGRAM: (PROGRAM,),
    **dict.fromkeys((PIPELINE, "cuda_pipeline_primitives.h"), (PIPELINE,)),
    **dict.fromkeys(
        (GROUPS, "cooperative_groups/reduce.h", "cooperative_groups/scan.h"), (GROUPS,)
    ),
}
# Other headers, such as cuBLAS's and PyTorch's, include these ones.
_USED_AS = {
    HALF: r"\b(nvcuda\b|__half\w*|__float2half\w*|half2?\s*\*\s*(__restrict__\s+)?\w+\s*,)",
    BFLOAT16: r"\b(__)?nv_bfloat16|\bnvcuda\b",
    GROUPS: r"\bcooperative_groups\b",
    COMPLEX: r"\b(cufft(Double)?(Complex|Real)|cu(Float|Double)Complex)\b",
    MATRICES: r"\bnvcuda\b",
    PIPELINE: r"\b__pipeline_\w+",
}
_FORMATS = {
    HALF: {
        "type": "__half",
        "alias": "half",
        "name": "half",
        "constant": "FP16",
        "ptx": "f16",
        "digits": 11,
    },
    BFLOAT16: {
        "type": "__nv_bfloat16",
        "alias": "nv_bfloat16",
        "name": "bfloat16",
        "constant": "BF16",
        "ptx": "bf16",
        "digits": 8,
    },
}


def implied_by(code: str) -> list[str]:
    """The headers that some code uses, which a library that is not here may have included."""
    return [name for name, use in _USED_AS.items() if _uses_without_declaring(use, code)]


@cache
def _standard_names() -> frozenset[str]:
    defined = re.findall(r"^#define (?!HL)(\w+)|^typedef [a-z ]+ (\w+);", header(STANDARD), re.M)
    return frozenset({"std::", *map("".join, defined)})


def uses_standard_names(code: str) -> bool:
    return any(map(_has_a_standard_name, code.split("\n")))


@lru_cache(maxsize=1 << 13)
def _has_a_standard_name(line: str) -> bool:
    return not _standard_names().isdisjoint(re.findall(r"\bstd::|\w+", line))


def _uses_without_declaring(pattern: str, code: str) -> bool:
    use = re.search(pattern, code)
    return use is not None and not _declares(code, re.split(r"\W", use[0])[0])


def _declares(code: str, name: str) -> bool:
    introduced = rf"\b(define|struct|class|using)\s+{name}\b(?!::)"
    named_last = rf"(\btypedef\b[^;]{{0,80}}|}}\s*)\b{name}\s*;"
    return re.search(f"{introduced}|{named_last}", code) is not None


def request(name: str) -> str:
    return f"#pragma halolab include {name}\n"


def requested(text: str) -> list[str]:
    return _REQUEST.findall(text)


def card_of(text: str) -> int | None:
    """Only a text's first line can name one, and a user's own lines never come first."""
    found = _FOR_CARD.match(text)
    return int(found[1]) if found else None


def has_stand_in(name: str) -> bool:
    return name in _STAND_INS


def expand(text: str, with_stand_ins: bool = False) -> str:
    """The text for a compiler."""
    done: set[str] = set()

    def written_out(found: re.Match[str]) -> str:
        if found[1] not in (STANDARD, PROGRAM) and not with_stand_ins:
            return _NVIDIAS.format(found[1])
        names = [name for name in _STAND_INS.get(found[1], ()) if name not in done]
        done.update(names)
        switches = _standard_parts(text, with_stand_ins) if STANDARD in names else ""
        return switches + "".join(f'#line 1 "halolab_{name}"\n{header(name)}' for name in names)

    plain = text.replace(UNMARKED_IS_DEVICE, "\n").replace(KEEP_SUBNORMALS, "\n")
    return _REQUEST.sub(written_out, _FOR_CARD.sub("\n", plain.replace(UNTRUSTED, "\n")))


@cache
def header(name: str) -> str:
    """One of ours."""
    if name in _FORMATS:
        text = Template(_read("narrow_float.cuh")).substitute(_FORMATS[name])
        own_macros = dict.fromkeys(re.findall(r"#define (HL\w*)", text))
        return text + "".join(f"#undef {macro}\n" for macro in own_macros)
    return _read(f"{name.removesuffix('.h')}.cuh")


def _read(file: str) -> str:
    return (_FOLDER / file).read_text("utf-8")


def _standard_parts(text: str, with_stand_ins: bool) -> str:
    """Defines that switch on the parts of the standard library that a text uses."""
    used = set(re.findall(r"\bstd\s*::\s*(\w+)", text))
    if re.search(r"\busing\s+namespace\s+std\b", text):
        used |= set(re.findall(r"\b(numeric_limits|conditional(?:_t)?|(?:array|pair)(?=<))", text))
    words = {"cuda"} if with_stand_ins and re.search(r"\bcuda\s*::\s*std\b", text) else set()
    for word in ("uchar", "ulong", "ssize_t"):
        if _uses_without_declaring(rf"\b{word}\b", text):
            words.add(word)
    switches = [f"HL_STD_{name}" for name in used] + [f"HL_WORD_{word}" for word in words]
    return "".join(f"#define {switch} 1\n" for switch in sorted([*switches, *_THIS_SYSTEM]))
