"""Headers of our own, which stand in for the toolkit's under both compilers and on both backends.

A source only names them, in `#pragma halolab` lines. They are written out as the text goes to a
compiler, so nothing that outlines, instruments or fingerprints a source has to read them.
"""

import re
from functools import cache
from pathlib import Path
from string import Template

STANDARD = "standard"
HALF, BFLOAT16, GROUPS = "cuda_fp16.h", "cuda_bf16.h", "cooperative_groups.h"
COMPLEX, MATRICES, PIPELINE = "cuComplex.h", "mma.h", "cuda_pipeline.h"
# NVRTC takes a generic lambda for host code, unless all unmarked code counts as device code.
UNMARKED_IS_DEVICE = "#pragma halolab unmarked_is_device\n"
# As nvcc does. Without this, float32 subnormals count as zero, as in all that CuPy compiles.
KEEP_SUBNORMALS = "#pragma halolab keep_subnormals\n"

_FOLDER = Path(__file__).with_name("headers")
_REQUEST = re.compile(r"^#pragma halolab supply (\S+)$", re.M)
_INCLUDED_AS = {
    HALF: r"cuda_fp16\.h(pp)?|cuda_bf16\.h(pp)?|mma\.h",
    BFLOAT16: r"cuda_bf16\.h(pp)?|mma\.h",
    GROUPS: r"cooperative_groups(\.h|/(reduce|scan)\.h)",
    COMPLEX: r"cuComplex\.h",
    MATRICES: r"mma\.h",
    PIPELINE: r"cuda_pipeline(_primitives)?\.h",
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
        "since": 530,  # the first architecture with all of the format's instructions
    },
    BFLOAT16: {
        "type": "__nv_bfloat16",
        "alias": "nv_bfloat16",
        "name": "bfloat16",
        "constant": "BF16",
        "ptx": "bf16",
        "digits": 8,
        "since": 900,
    },
}


def has(header: str) -> bool:
    return any(re.fullmatch(pattern, header) for pattern in _INCLUDED_AS.values())


def wanted(included: list[str], code: str, by_others: bool) -> list[str]:
    """The headers that some code includes, or uses if `by_others` may have included them."""
    return [
        name
        for name, pattern in _INCLUDED_AS.items()
        if any(re.fullmatch(pattern, header) for header in included)
        or (by_others and _uses_without_declaring(_USED_AS[name], code))
    ]


def _uses_without_declaring(pattern: str, code: str) -> bool:
    use = re.search(pattern, code)
    return use is not None and not _declares(code, re.split(r"\W", use[0])[0])


def _declares(code: str, name: str) -> bool:
    introduced = rf"\b(define|struct|class|using)\s+{name}\b(?!::)"
    named_last = rf"(\btypedef\b[^;]{{0,80}}|}}\s*)\b{name}\s*;"
    return re.search(f"{introduced}|{named_last}", code) is not None


def request(name: str) -> str:
    return f"#pragma halolab supply {name}\n"


def expand(text: str) -> str:
    """The text for a compiler."""

    def written_out(found: re.Match[str]) -> str:
        if found[1] not in (STANDARD, *_INCLUDED_AS):
            return found[0]
        switches = _standard_parts(text) if found[1] == STANDARD else ""
        return f'{switches}#line 1 "halolab_{found[1]}"\n{header(found[1])}'

    plain = text.replace(UNMARKED_IS_DEVICE, "\n")
    plain = plain.replace(KEEP_SUBNORMALS, "\n")
    return _REQUEST.sub(written_out, plain)


def nvrtc_options(text: str) -> tuple[str, ...]:
    flushing = "--ftz=false" if KEEP_SUBNORMALS in text else "--ftz=true"
    return (flushing, "-default-device") if UNMARKED_IS_DEVICE in text else (flushing,)


@cache
def header(name: str) -> str:
    if name in _FORMATS:
        text = Template(_read("narrow_float.cuh")).substitute(_FORMATS[name])
        own_macros = dict.fromkeys(re.findall(r"#define (HL(?!_HAS_)\w*)", text))
        return text + "".join(f"#undef {macro}\n" for macro in own_macros)
    return _read(f"{name.removesuffix('.h')}.cuh")


def _read(file: str) -> str:
    return (_FOLDER / file).read_text("utf-8")


def _standard_parts(text: str) -> str:
    """Defines that switch on the parts of the standard library that a text uses."""
    used = set(re.findall(r"\bstd\s*::\s*(\w+)", text))
    if re.search(r"\busing\s+namespace\s+std\b", text):
        used |= set(re.findall(r"\b(numeric_limits|conditional(?:_t)?|(?:array|pair)(?=<))", text))
    words = {"cuda"} if re.search(r"\bcuda\s*::\s*std\b", text) else set()
    for word in ("uchar", "ulong", "ssize_t"):
        if _uses_without_declaring(rf"\b{word}\b", text):
            words.add(word)
    switches = [f"HL_STD_{name}" for name in used] + [f"HL_WORD_{word}" for word in words]
    return "".join(f"#define {switch}\n" for switch in sorted(switches))
