"""Compile a source to PTX, setting aside the host code of a whole program."""

import os
import re
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from types import ModuleType

from halolab.errors import HalolabError
from halolab.runtime import clang, diagnostics, nvrtc, probe, structure
from halolab.runtime.source import Source
from halolab.simulator import ptx

_DEVICE_LIBRARY = re.compile(r"fp16|bf16|cooperative|curand|thrust|cub/|cuda/|mma|^limits$|complex")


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
        text, code = _without_host_code(source)
    return Compiled(source, text, ptx.parse(code, source.aliases))


def _without_host_code(source: Source) -> tuple[str, str]:
    """Drop host functions and variables, then whatever else unmarked the compiler rejects."""
    unmarked = structure.unmarked_declarations(source.text)
    dropped = [part for part in unmarked if part.is_host]
    reasons: dict[structure.Declaration, diagnostics.Problem] = {}
    while True:
        text = structure.set_aside(structure.share_constexpr(source.text, unmarked), dropped)
        output = compile_text(structure.SHARED_CONSTEXPR + text)
        if output.ptx is not None:
            return structure.SHARED_CONSTEXPR + text, output.ptx
        problems = diagnostics.problems(output.log)
        rejected: dict[structure.Declaration, diagnostics.Problem] = {}
        for problem in reversed(problems):
            line = diagnostics.position(text, problem)
            parts = [
                part
                for part in unmarked
                if line and part.start < line.stop and line.start < part.end
            ]
            if set(parts) <= set(dropped) and line and "host function" in problem.message:
                parts = list(filter(None, [structure.function_at(text, line)]))
            rejected |= {part: problem for part in parts if part not in dropped}
        if not rejected:
            break
        dropped += rejected
        reasons |= rejected
    # A kernel may have needed something that was dropped: say what was wrong with that.
    missing = {name for p in problems for name in re.findall(r"[\"'](\w+)[\"']", p.message)}
    note = ""
    for part in dropped:
        head = re.split(r"[({=]", source.text[part.start : part.end])[0]
        for name in missing.intersection(re.findall(r"\w+", head)[-1:]):
            if part in reasons:
                problems.insert(0, reasons[part])
            else:
                note = (
                    f"`{name}` is host code, which kernels cannot use. Mark a function __device__; "
                    "make a variable const or pass it as an argument."
                )
    if not note and (
        libraries := [name for name in source.skipped_headers if _DEVICE_LIBRARY.search(name)]
    ):
        note = f"Kernels here cannot use {', '.join(libraries)}: only what CUDA has built in."
    raise diagnostics.explain(source, problems, note)
