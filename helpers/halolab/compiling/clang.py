"""Clang, from the ziglang wheel, for machines without NVRTC. Its PTX is for the simulator only."""

import importlib.util
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from halolab.base import installation
from halolab.base.errors import HalolabError
from halolab.compiling import supplied
from halolab.compiling.nvrtc import LANGUAGE, Output, Resources
from halolab.simulator.ptx import source_name

_PRELUDE = Path(__file__).with_name("clang_prelude.cuh")
_SCALAR_CONSTANT = re.compile(r"^\.const [^\n=\[]*? (_Z\w+) = [^\n]*;$", re.M)
_OPTIONS = (
    *("-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_75", "--cuda-feature=+ptx78"),
    *("-nocudainc", "-nocudalib", "-nostdinc", "-S", "-gline-tables-only", "-w", LANGUAGE),
    *("-fno-strict-aliasing", "-Wno-c++11-narrowing"),
    *("-ferror-limit=0", "-fkeep-persistent-storage-variables"),  # the host may read a static one
)
_FLUSHING = ("-fgpu-flush-denormals-to-zero", "-DHL_FLUSHING")
# Plain -O0 keeps every variable in memory. This skips the optimiser but still assigns registers.
_UNOPTIMISED = (
    *("-O1", "-Xclang", "-disable-llvm-passes", "-fno-finite-loops"),
    *("-Xclang", "-disable-lifetime-markers"),  # they send every `return` through one shared jump
)


@cache
def _command() -> list[str]:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        command = installation.pip("install", "ziglang")
        raise HalolabError(f"The clang compiler is not installed. Install it with `{command}`.")
    return [str(Path(spec.origin).with_name("zig")), "clang"]


def describe() -> str:
    banner = subprocess.run([*_command(), "--version"], capture_output=True, text=True, check=False)
    return " ".join(banner.stdout.split()[:3]).replace(" version", "")


def compile_text(text: str, expressions: tuple[str, ...], debug: bool) -> Output:
    # A pointer to each kernel makes clang instantiate it, and shows its mangled name in the PTX.
    pointers = (
        f"__device__ void* __hl_name_{i} = (void*)&{e.removeprefix('&')};\n"
        for i, e in enumerate(expressions)
    )
    with tempfile.TemporaryDirectory() as folder:
        whole = (
            _PRELUDE.read_text(encoding="utf-8")
            + supplied.expand(text, with_stand_ins=True)
            + "\n"
            + "".join(pointers)
        )
        Path(folder, "halolab.cu").write_text(whole, encoding="utf-8")
        command = [
            *_command(),
            *_OPTIONS,
            *(() if supplied.KEEP_SUBNORMALS in text else _FLUSHING),
            *(_UNOPTIMISED if debug else ("-O3",)),
            "halolab.cu",
            "-o",
            "-",
        ]
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if done.returncode < 0:  # no fault of the source
        raise ChildProcessError(f"The compiler was ended by signal {-done.returncode}.")
    if done.returncode:
        return Output(None, done.stderr)
    found = dict(re.findall(r"__hl_name_(\d+) = (?:generic\()?([\w$]+)", done.stdout))
    ptx = _without_unused_constexpr(done.stdout, whole)
    return Output(ptx, done.stderr, tuple(found.get(str(i), "") for i in range(len(expressions))))


def _without_unused_constexpr(ptx: str, text: str) -> str:
    """Keeping static variables also keeps these, which would count as __constant__ memory."""
    names = set(re.findall(r"\bconstexpr\b[^;=(){}]*?(\w+)\s*=", text))

    def kept(declaration: re.Match[str]) -> str:
        symbol = declaration[1]
        is_constexpr = source_name(symbol).rpartition("::")[2] in names
        return "" if is_constexpr and ptx.count(symbol) == 1 else declaration[0]

    return _SCALAR_CONSTANT.sub(kept, ptx)


def resources(text: str, expression: str) -> Resources | None:
    """Only NVIDIA's assembler knows how many registers a kernel takes."""
    return None
