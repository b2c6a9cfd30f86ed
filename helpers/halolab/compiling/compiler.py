"""Compile a source to PTX, setting aside the host code of a whole program."""

import os
import re
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from types import ModuleType
from typing import NamedTuple

from halolab.compiling import clang, diagnostics, nvrtc, probe, punctuation, structure
from halolab.compiling.diagnostics import Diagnostic
from halolab.compiling.source import Source
from halolab.errors import HalolabError
from halolab.simulator import ptx

_DEVICE_LIBRARY = re.compile(r"fp16|bf16|cooperative|curand|thrust|cub/|cuda/|mma|^limits$|complex")
_Dropped = dict[structure.Declaration, Diagnostic | None]  # with the compiler's complaint, if any


@dataclass(frozen=True)
class Compiled:
    source: Source
    text: str  # the source without its host code: what either backend compiles
    program: ptx.Program


@cache
def selected() -> ModuleType:
    """The compiler in use: HALOLAB_COMPILER's, else NVRTC, which macOS does not have."""
    name = os.environ.get("HALOLAB_COMPILER") or ("clang" if sys.platform == "darwin" else "nvrtc")
    if name not in ("nvrtc", "clang"):
        raise HalolabError(f'HALOLAB_COMPILER must be "nvrtc" or "clang", not {name!r}.')
    return clang if name == "clang" else nvrtc


@lru_cache(maxsize=256)
def compile_text(text: str, expressions: tuple[str, ...] = (), debug: bool = False) -> nvrtc.Output:
    output: nvrtc.Output = selected().compile_text(text, expressions, debug)
    return output


@lru_cache(maxsize=256)
def resources(text: str, kernel: str) -> nvrtc.Resources | None:
    found: nvrtc.Resources | None = selected().resources(text, kernel)
    return found


@lru_cache(maxsize=256)
def compile_source(source: Source) -> Compiled:
    text, code = source.text, None
    if len(names := structure.kernel_names(text)) == 1:  # get_function will want exactly this
        code = compile_text(text + probe.TEXT, probe.of_kernel(names[0]), False).ptx
    if (code := code or compile_text(text).ptx) is None:
        attempt = _without_host_code(text)
        # Host code that lacks a } runs on over the kernels, which are then set aside with it.
        lost_kernels = attempt.text.count("__global__") < text.count("__global__")
        if lost_kernels and (brace := punctuation.unpaired_brace(text)):
            raise diagnostics.explain(source, [brace.error])
        if attempt.ptx is None:
            raise _explain(source, attempt)
        text, code = attempt.text, attempt.ptx
    return Compiled(source, text, ptx.parse(code, source.aliases))


class _Attempt(NamedTuple):
    text: str
    ptx: str | None
    errors: list[Diagnostic]
    note: str = ""


def _without_host_code(whole: str) -> _Attempt:
    """Drop host functions and variables, then whatever else unmarked the compiler rejects."""
    unmarked = structure.unmarked_declarations(whole)
    dropped: _Dropped = {part: None for part in unmarked if part.is_host}
    while True:
        text = structure.set_aside(structure.share_constexpr(whole, unmarked), list(dropped))
        output = compile_text(structure.SHARED_CONSTEXPR + text)
        if output.ptx is not None:
            return _Attempt(structure.SHARED_CONSTEXPR + text, output.ptx, [])
        errors = diagnostics.parse(output.log)
        rejected: _Dropped = {}
        for error in reversed(errors):
            line = diagnostics.position(text, error)
            parts = [
                part
                for part in unmarked
                if line and part.start < line.stop and line.start < part.end
            ]
            if set(parts) <= set(dropped) and line and "host function" in error.message:
                parts = list(filter(None, [structure.function_at(text, line)]))
            rejected |= {part: error for part in parts if part not in dropped}
        if not rejected:
            return _failure(whole, errors, dropped)
        dropped |= rejected


def _failure(whole: str, errors: list[Diagnostic], dropped: _Dropped) -> _Attempt:
    """A kernel may have needed something that was dropped: say what was wrong with that."""
    missing = {name for p in errors for name in re.findall(r"[\"'](\w+)[\"']", p.message)}
    note = ""
    for part, reason in dropped.items():
        head = re.split(r"[({=]", whole[part.start : part.end])[0]
        for name in missing.intersection(re.findall(r"\w+", head)[-1:]):
            if reason:
                errors.insert(0, reason)
            else:
                note = (
                    f"`{name}` is host code, which kernels cannot use. Mark a function __device__; "
                    "make a variable const or pass it as an argument."
                )
    return _Attempt(whole, None, errors, note)


def _explain(source: Source, failed: _Attempt) -> HalolabError:
    """Missing punctuation, if that is the cause, in place of the errors that follow from it."""
    for suspect in (punctuation.unpaired_brace, punctuation.short_for_header):
        repair = suspect(source.text)
        if repair and _without_host_code(repair.text).errors != failed.errors:
            return diagnostics.explain(source, [repair.error])
    semicolons: list[Diagnostic] = []
    while failed.errors and len(semicolons) < diagnostics.SHOWN:
        first = failed.errors[0]
        if not (repair := punctuation.missing_semicolon(failed.text, first)):
            break
        mended = _without_host_code(repair.text)
        if {first.place, repair.error.place} & {error.place for error in mended.errors}:
            break
        semicolons.append(repair.error)
        failed = mended
    note = failed.note
    libraries = [name for name in source.skipped_headers if _DEVICE_LIBRARY.search(name)]
    if libraries and failed.errors and not note:
        note = f"Kernels here cannot use {', '.join(libraries)}: only what CUDA has built in."
    return diagnostics.explain(source, semicolons + failed.errors, note)
