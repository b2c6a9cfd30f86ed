"""Errors that come of an absent header: say so, and keep the kernels that can do without it."""

import re
from typing import NamedTuple

from halolab.compiling import clang, diagnostics, structure
from halolab.compiling.diagnostics import Diagnostic
from halolab.compiling.source import NO_HEADER, Source
from halolab.compiling.structure import Outer
from halolab.compiling.toolchain import compile_text, selected

_UNKNOWN_NAME = re.compile(
    r"is undefined|undeclared identifier|unknown type name|not a template|no template named|"
    r"must be a class or namespace|has no member|no (member|type) named|namespace name|"
    r"device-side kernel launch|kernel launch from|reference to __global__ function|" + NO_HEADER
)
# The toolkit's libraries, and how code that uses each one reads.
_DEVICE_LIBRARIES = {
    r"curand\w*\.h": r"\bcurand",
    r"thrust/.*": r"\bthrust\b",
    r"cub/.*": r"\bcub\b",
    r"cuda_fp[468]\.h": r"fp[468]",
    r"cuda/.*": r"\bcuda\s*::",
    r"cooperative_groups/.*": r"memcpy_async|\bwait\b",
}
_FEATURES = {
    r"<<<|\bcuda(DeviceSynchronize|StreamCreate)": "A kernel here cannot launch another one.",
    r"\btex(1D|1Dfetch|2D|3D)\s*\(": "CUDA 12 has no texture references. Pass a pointer instead.",
}
_HOST_LIBRARY = re.compile(r"(cu(fft|blas|dnn|sparse|solver)\w*|nccl|nvml|mpi)\.h|nvtx.*|nvTools.*")
_GROUPS = (
    "Of cooperative groups, kernels here can use blocks, tiles of up to 32 threads and coalesced "
    "threads. To make a whole grid wait, end the kernel and launch another."
)
_STANDARD = (
    "Kernels here can use only a part of the standard library: docs/kernel-code.md lists it."
)


class LeftOut(NamedTuple):
    kernel: str
    why: str


class Remainder(NamedTuple):
    text: str
    ptx: str
    left_out: tuple[LeftOut, ...]


def feature(source: Source, errors: list[Diagnostic]) -> str:
    """What the errors' lines use that no kernel here can."""
    lines = " ".join(_code_of(source, e) for e in errors if _UNKNOWN_NAME.search(e.message))
    return next((why for use, why in _FEATURES.items() if re.search(use, lines)), "")


def note(source: Source, errors: list[Diagnostic]) -> str:
    """What is lacking, if the errors give reason to think that anything is."""
    if lacked := feature(source, errors):
        return lacked
    unknown = [error for error in errors if _UNKNOWN_NAME.search(error.message)]
    evidence = " ".join(f"{error.message} {_code_of(source, error)}" for error in unknown)
    others = dict(source.absent)
    for header, why in source.absent:
        use = next((u for h, u in _DEVICE_LIBRARIES.items() if re.fullmatch(h, header)), None)
        if use and re.search(use, evidence) and "left out" not in why:
            return f"Kernels here cannot use {header}."
        if use or _HOST_LIBRARY.fullmatch(header):
            del others[header]
    messages = " ".join(error.message for error in unknown)
    if selected() is clang and "cooperative_groups" in messages:
        return _GROUPS
    if re.search("namespace [\"']std[\"']", messages):
        return _STANDARD
    if not unknown or not others:
        return ""
    reasons = " ".join(list(others.values())[: diagnostics.SHOWN])
    if "was not found" not in reasons:
        return reasons
    return (
        f"{reasons} If a kernel needs a header, put it beside {source.name} or name its folder: "
        "halolab.load(path, include=[...])."
    )


def _code_of(source: Source, error: Diagnostic) -> str:
    if error.file is None or error.file >= len(source.files):
        return ""
    return source.line(source.files[error.file].name, error.line)


def other_kernels(source: Source, text: str) -> Remainder | None:
    """Leave out the device code that needs what is lacking. None if no kernel would be left."""
    errors = diagnostics.parse(compile_text(text).log)
    if not note(source, errors):
        return None
    parts = structure.outer_declarations(text)
    faults: dict[str, list[Diagnostic]] = {}
    while blamed := _blamed(text, parts, errors, faults):
        faults |= blamed
        # All of one name go together, or a call could fall to another overload.
        rest = structure.set_aside(text, [part for part in parts if part.name in faults])
        if not any(part.is_kernel and part.name not in faults for part in parts):
            return None
        output = compile_text(rest)
        if output.ptx:
            names = dict.fromkeys(p.name for p in parts if p.is_kernel and p.name in faults)
            reasons = (LeftOut(name, _why(source, name, faults)) for name in names)
            return Remainder(rest, output.ptx, tuple(reasons))
        errors = diagnostics.parse(output.log)
    return None


def _blamed(
    text: str, parts: list[Outer], errors: list[Diagnostic], known: dict[str, list[Diagnostic]]
) -> dict[str, list[Diagnostic]]:
    """The errors of each declaration that uses a name which nothing declares."""
    found: dict[str, list[Diagnostic]] = {}
    for error in errors:
        line = diagnostics.position(text, error)
        for part in parts:
            if line and part.start < line.stop and line.start < part.end:
                found.setdefault(part.name, []).append(error)
    return {
        name: own
        for name, own in found.items()
        if name not in known and any(_UNKNOWN_NAME.search(error.message) for error in own)
    }


def _why(source: Source, kernel: str, faults: dict[str, list[Diagnostic]]) -> str:
    """A kernel's errors, after those of the functions and types whose loss caused them."""
    chain = [kernel]
    for name in chain:
        chain += sorted(diagnostics.quoted_names(faults[name]) & faults.keys() - set(chain))
    errors = [error for name in reversed(chain) for error in faults[name]]
    return str(diagnostics.explain(source, errors, note(source, errors)))
