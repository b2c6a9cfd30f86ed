"""NVIDIA's run-time compiler. It needs no driver and no GPU."""

import ctypes
import os
import re
import signal
import sys
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from halolab.base import installation, restricting
from halolab.base.errors import HalolabError, LackingError
from halolab.compiling import supplied, toolkit, wmma

LANGUAGE = "--std=c++17"
ARCHITECTURE = "90"  # what the simulator imitates: the card of the shipped recording
# A user's own includes are resolved before NVRTC sees them.
_UNOPENED = re.compile(r'^(?!.*halolab_file_).*error: cannot open source file "(.*?)"', re.M)


@dataclass(frozen=True)
class Output:
    ptx: str | None  # None if compilation failed
    log: str
    symbols: tuple[str, ...] = ()  # the mangled name of each expression asked for
    cubin: bytes = b""  # machine code, if the target was a real card


@dataclass(frozen=True)
class Resources:
    registers: int
    spill_bytes: int


@dataclass(frozen=True)
class Assembled:
    """What the assembler makes of a kernel for one card. The PTX alone does not say."""

    resources: Resources
    shared_bytes: int  # declared, with the padding between arrays
    symbol: str
    cubin: bytes


@cache
def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        command = installation.pip("install", "cuda-bindings>=12.9", *installation.NVRTC_12)
        raise LackingError(
            f"NVRTC, the CUDA compiler, could not be loaded ({error}). Install it with `{command}`."
        ) from None
    return nvrtc


def version() -> tuple[int, int]:
    _, major, minor = _library().nvrtcVersion()
    return major, minor


def describe() -> str:
    major, minor = version()
    return f"NVRTC {major}.{minor}"


def compile_text(text: str, expressions: tuple[str, ...], debug: bool) -> Output:
    if card := supplied.card_of(text):
        return _compile(text, expressions, _target(text, card))
    target = f"--gpu-architecture=compute_{_variant(ARCHITECTURE, text)}"
    output = _compile(text, expressions, target, "--device-debug" if debug else "-lineinfo")
    return replace(output, ptx=output.ptx and wmma.lower(output.ptx, with_checks=debug))


def needs_hopper(code: str) -> bool:
    """Whether some source or PTX has instructions that exist only for the target sm_90a."""
    return "wgmma." in code and re.search(r"\bwgmma\.\w+\.sync\b", code) is not None


def _variant(architecture: str, text: str) -> str:
    return "90a" if architecture == "90" and needs_hopper(text) else architecture


def _target(text: str, capability: int) -> str:
    _, known = _library().nvrtcGetSupportedArchs()
    nearest = max((each for each in known if each <= capability), default=capability)
    target = f"sm_{_variant(str(nearest), text)}" if nearest == capability else f"compute_{nearest}"
    return f"--gpu-architecture={target}"


def for_a_card(text: str, expression: str | None, capability: int) -> Output:
    """Machine code, or for a card that is newer than NVRTC, PTX that its driver can assemble."""
    output = _compile(text, (expression,) if expression else (), _target(text, capability))
    if output.ptx is None:
        raise HalolabError(f"The kernel does not compile for this GPU:\n{output.log}")
    return output


def complaints(text: str, expression: str, architecture: str) -> str:
    """What is said about a kernel that is built for this architecture."""
    return _compile(text, (expression,), f"--gpu-architecture=sm_{architecture}").log


@lru_cache(maxsize=256)
def assemble(text: str, expression: str, architecture: str) -> Assembled | None:
    """None if the kernel does not compile for this architecture."""
    target = f"--gpu-architecture=sm_{_variant(architecture, text)}"
    output = _compile(text, (expression,), target, "-lineinfo", "--ptxas-options=-v")
    report = output.symbols and re.search(
        rf"properties for {re.escape(output.symbols[0])}\s.*?(\d+) bytes spill stores"
        r".*?Used (\d+) registers(?:[^\n]*?(\d+) bytes smem)?",
        output.log,
        re.S,
    )
    if not report:
        return None
    spills, registers, shared = (int(number or 0) for number in report.groups())
    return Assembled(Resources(registers, spills), shared, output.symbols[0], output.cubin)


def options_for(text: str) -> list[str]:
    options = [LANGUAGE, "--ftz=false" if supplied.KEEP_SUBNORMALS in text else "--ftz=true"]
    # With a driver present, NVRTC keeps a cache that does not tell those two apart.
    if version() >= (12, 9):
        options.append("--no-cache")
    if supplied.UNMARKED_IS_DEVICE in text:
        options.append("-default-device")
    if any(map(toolkit.is_for_kernels, supplied.requested(text))):
        options += [f"-I{folder}" for folder in toolkit.folders()]
    return options


def _encoded(flag: str) -> bytes:
    """On Windows, NVRTC reads a folder's name in the system's old code page."""
    if sys.platform == "win32" and not flag.isascii():
        folder, short = flag.removeprefix("-I"), ctypes.create_unicode_buffer(1 << 15)
        ctypes.windll.kernel32.GetShortPathNameW(folder, short, len(short))  # if the disk has one
        try:
            return f"-I{short.value or folder}".encode("mbcs")
        except UnicodeEncodeError:
            raise LackingError(
                f"NVRTC cannot read its headers in {folder}. Install halolab in a folder whose "
                "path has only English letters."
            ) from None
    return os.fsencode(flag)


@cache
def _own_files() -> tuple[Path, ...]:
    """All that NVRTC needs to read, once a first compilation has loaded its other libraries."""
    _compile("__global__ void first() {}", (), f"--gpu-architecture=sm_{ARCHITECTURE}")
    return tuple(map(Path, toolkit.folders()))


def _compile(text: str, expressions: tuple[str, ...], *options: str) -> Output:
    nvrtc = _library()
    _, program = nvrtc.nvrtcCreateProgram(supplied.expand(text).encode(), b"halolab.cu", 0, [], [])

    def fetch_bytes(size: Any, get: Any) -> bytes:
        if buffer := bytearray(size(program)[1]):
            get(program, buffer)
        return bytes(buffer)

    def fetch(size: Any, get: Any) -> str:
        return fetch_bytes(size, get).rstrip(b"\0").decode(errors="replace")

    try:
        for expression in expressions:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        flags = [_encoded(flag) for flag in (*options_for(text), *options)]
        run = partial(nvrtc.nvrtcCompileProgram, program, len(flags), flags)
        is_confined = supplied.UNTRUSTED in text and not restricting.lack()
        (status,) = restricting.reading_only(_own_files(), run) if is_confined else run()
        log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status == nvrtc.nvrtcResult.NVRTC_ERROR_OUT_OF_MEMORY:
            raise MemoryError("NVRTC ran out of memory.")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            if header := _UNOPENED.search(log):
                raise toolkit.not_installed(header[1])
            return Output(None, log)
        symbols = (nvrtc.nvrtcGetLoweredName(program, e.encode())[1].decode() for e in expressions)
        cubin = fetch_bytes(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return Output(fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log, tuple(symbols), cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
        # NVRTC puts Python's signal handlers back so that Ctrl+C would no longer end a wait.
        if sys.platform != "win32":
            signal.siginterrupt(signal.SIGINT, True)
            signal.siginterrupt(signal.SIGTERM, True)
