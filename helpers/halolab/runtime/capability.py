"""Kernels that need a newer GPU than this one, as those for tensor cores may.

The need is read from the code: NVIDIA's assembler is asked to build it for this card, and names
the compute capability that it lacks. So a learner's kernel is treated like a lesson's.
"""

import re
import warnings
from collections.abc import Iterable
from functools import lru_cache

from halolab.compiling import nvrtc
from halolab.runtime.launch import Launch

_SIMULATED = int(nvrtc.ARCHITECTURE)
_GENERATIONS = (70, 75, 80, 89, _SIMULATED)
# Only code with one of these is assembled to find out. A header may have an older way to do it.
_NEWER = re.compile(
    r"\b(?:w?mma\.|ldmatrix|cp\.async|redux\.|match\.|nanosleep)|\.(?:tf32|b?f16|e[45]m[23])"
)
_REQUIRES = re.compile(r"(?:Feature|Instruction|Modifier) '([^']+)' requires \.target sm_(\d+)")
_IN_WORDS = {
    "mma": "tensor cores",
    "m16n8k8": "tensor cores that take mma.sync.m16n8k8",
    "m16n8k16": "tensor cores that take mma.sync.m16n8k16",
    "tf32": "TF32",
    "bf16": "bfloat16",
}


def of_this_gpu() -> int:
    """Its compute capability, times ten."""
    import cupy

    return int(cupy.cuda.Device().compute_capability)


def is_too_old(launches: Iterable[Launch], consequence: str) -> bool:
    """Whether the current GPU cannot run one of these. If so, say why and what follows.

    On a GPU that is as new as the simulated one, `launches` is never looked at.
    """
    if (has := of_this_gpu()) >= _SIMULATED:
        return False
    for launch in launches:
        if launch.entry.needs_hopper or not _NEWER.search(launch.entry.ptx_text):
            continue  # wgmma has its own refusal, since the simulator cannot stand in
        if lacking := _lacking(launch.compiled.text, launch.entry.expression, has):
            needs, feature = lacking
            warnings.warn(
                f"This GPU is too old for {launch.entry.name}. It has compute capability "
                f"{has / 10}, and the code needs {needs / 10} for {feature}. So {consequence}.",
                stacklevel=4,
            )
            return True
    return False


@lru_cache(maxsize=256)
def _lacking(text: str, expression: str, capability: int) -> tuple[int, str] | None:
    """The capability that the code needs, and for what, if that is more than this one."""
    found = _REQUIRES.findall(nvrtc.complaints(text, expression, str(capability)))
    if not found:
        # NVIDIA's headers do not declare what a card lacks.
        builds = (
            card
            for card in (capability, *(newer for newer in _GENERATIONS if newer > capability))
            if nvrtc.assemble(text, expression, str(card))
        )
        needs = next(builds, capability)
        return (needs, "what it uses of CUDA's headers") if needs > capability else None
    needs = max(int(target) for _, target in found)
    features = {name.lstrip(".") for name, target in found if int(target) == needs}
    known = (words for name, words in reversed(_IN_WORDS.items()) if name in features)
    return needs, next(known, min(features))
