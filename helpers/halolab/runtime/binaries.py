"""Build kernels for the current GPU, and keep them on disk.

CuPy's own compiling would not do: it always flushes subnormals, and has no target for wgmma.
"""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling import nvrtc, probe, supplied, toolchain
from halolab.compiling.signature import Entry
from halolab.runtime import capability

_HOPPER = 90


class Binary(NamedTuple):
    path: Path
    symbol: str  # the mangled name of the kernel that was asked for, if one was


def build(text: str, entry: Entry, expression: str | None, card: int | None = None) -> Binary:
    """`expression` names a kernel that the text alone might not instantiate. With `card`, a
    compute capability times ten, no GPU is needed.
    """
    card = card or capability.of_this_gpu()
    if entry.needs_hopper and card != _HOPPER:
        raise HalolabError(
            f"{entry.name} uses wgmma, which only cards of compute capability 9.0 have, such as "
            f"the H100. This GPU's is {card / 10}. Use mma.sync or wmma."
        )
    code = supplied.expand(text), nvrtc.options_for(text)
    name = hashlib.sha256(repr((code, expression, card, nvrtc.version())).encode()).hexdigest()
    if kept := _read(cache_folder(), name):
        return kept
    if expression and supplied.card_of(text) == card and toolchain.selected() is nvrtc:
        output = toolchain.compile_text(text + probe.TEXT, probe.of_kernel(expression), False)
    else:
        output = nvrtc.for_a_card(text, expression, card)
    try:
        return _write(cache_folder(), name, output)
    except OSError:
        return _write(Path(tempfile.mkdtemp(prefix="halolab-")), name, output)


def _files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.halolab.bin", folder / f"{name}.halolab.symbol"


def _read(folder: Path, name: str) -> Binary | None:
    code, symbol = _files(folder, name)
    return (
        Binary(code, symbol.read_text("utf-8"))
        if all(map(os.path.isfile, (code, symbol)))
        else None
    )


def _write(folder: Path, name: str, output: nvrtc.Output) -> Binary:
    (code, symbol), mangled = _files(folder, name), "".join(output.symbols[:1])
    folder.mkdir(parents=True, exist_ok=True)
    image = output.cubin or f"{output.ptx}\0".encode()
    material.write_together({code: image, symbol: mangled.encode()})
    return Binary(code, mangled)


def cache_folder() -> Path:
    """CuPy's cache."""
    return Path(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache"))
