"""Decide, without the marker or the simulator, what a mutant does: g++ builds it for the host."""

import math
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from halolab.exercises.catalogue import EXERCISES
from halolab.problems.layer import Layer
from tools.mutation.edits import solution

COMPILER = shutil.which("g++") if sys.platform == "linux" else None
# The host's stand-in for CUDA has no halves and no tensor cores.
JUDGED = [name for name in EXERCISES if name not in ("12_host", "13_half2", "13_wmma")]
SHAPES = 40  # for each exercise
SIDES = (1, 2, 3, 5, 8, 9, 15, 16, 17, 18, 20, 31, 32, 33, 34, 40, 50)
LENGTHS = (1, 2, 3, 4, 5, 9, 100, 255, 256, 257, 259, 260, 261, 511, 512, 513, 515, 800)


class Behaviour(NamedTuple):
    output: np.ndarray
    written: np.ndarray
    faults: set  # of (kind, array, line)

    def lines(self, kind):
        return {line for each, _, line in self.faults if each == kind}

    def differs_from(self, other):
        return ~np.isclose(self.output, other.output, rtol=0, atol=1e-3)

    @property
    def is_undefined(self):
        return any(kind in ("out-of-bounds", "race", "endless-loop") for kind, _, _ in self.faults)


def _array_declarations(match):
    space, declarations = match[1], []
    for name, extents in re.findall(r"(\w+)((?:\[[^]]+\])+)", match[2]):
        sizes = extents[1:-1].replace("][", ", ")
        owner = "-1" if space else "this_thread"
        if space == "__constant__ ":
            declarations.append(f"auto {name} = constant<{sizes}>();")
        else:
            declarations.append(f'auto {name} = declare<{sizes}>("{name}", {owner});')
    return " ".join(declarations)


def _for_the_host(text, number):
    text = re.sub(r"//.*|#pragma.*", "", text)
    text = re.sub(r'extern "C" __global__ void \w+', "Thread kernel", text)
    text = re.sub(r"(const )?float\* ", "Array<> ", text)
    text = re.sub(r"(__shared__ |__constant__ )?float (\w+\[.*\]);", _array_declarations, text)
    text = text.replace("float sum;", "float sum = NAN;").replace("return;", "co_return;")
    body = text.rstrip().removesuffix("}") + "co_return; }"
    undo = "".join(f"#undef {name}\n" for name in re.findall(r"#define (\w+)", text))
    return f"namespace variant{number} {{\n#line 1\n{body}\n}}\n{undo}"


def _random_shape(exercise, rng):
    example = EXERCISES[exercise].counted_on
    if exercise == "10_pointwise":
        C, K = rng.choices(SIDES, k=2)
        return type(example)(rng.randint(1, 3), C, K, rng.randint(1, 7), rng.randint(1, 7), 1, 1)
    if isinstance(example, Layer):
        N, C, K, R, stride = (rng.randint(1, most) for most in (3, 4, 4, 4, 3))
        padding = rng.randint(0, 2)
        H, W = (max(1, R - 2 * padding) + rng.randint(0, 12) for _ in range(2))
        return type(example)(N, C, K, H, W, R, R, stride, padding)
    choices = {"n": LENGTHS, "radius": [getattr(example, "radius", None)]}
    if exercise == "01_convolve":
        choices["radius"] = range(12)
    sides = SIDES[:11] if exercise == "04_volume" else SIDES
    return type(example)(**{name: rng.choice(choices.get(name, sides)) for name in vars(example)})


class Oracle:
    """The solution of one exercise and the given edits of it, in one program."""

    def __init__(self, exercise, texts, folder):
        self.task = EXERCISES[exercise].task
        self.solution = solution(exercise)
        self.texts = [self.solution, *texts]
        rng = random.Random(exercise)
        shapes = (_random_shape(exercise, rng) for _ in range(SHAPES))
        self.shapes = sorted(shapes, key=lambda shape: shape.outputs)
        self.program = Path(folder) / exercise
        self._right = {}
        kernels = ", ".join(f"variant{i}::kernel" for i in range(len(self.texts)))
        code = [
            Path(__file__).with_name("host.hpp").read_text(encoding="utf-8"),
            *(_for_the_host(text, i) for i, text in enumerate(self.texts)),
            f"decltype(&variant0::kernel) kernels[] = {{{kernels}}};",
            "int main() { serve(kernels[read_int()]); }",
        ]
        flags = ["-std=c++20", "-fwrapv", "-w", "-x", "c++", "-", "-o", self.program]
        subprocess.run([COMPILER, *flags], input="\n".join(code), text=True, check=True)

    def run(self, text, problem, inputs):
        def ints(*values):
            return np.array(values, np.int32).tobytes()

        grid, block = ((*each, 1, 1)[:3] for each in (self.task.grid(problem), self.task.block))
        request = [
            ints(self.texts.index(text), *grid, *block),
            *(ints(array.size, 1) + array.tobytes() for array in inputs),
            ints(problem.outputs, 0, *problem.sizes[: self.task.sizes]),
        ]
        reply = subprocess.run(
            [self.program], input=b"".join(request), capture_output=True, check=True
        ).stdout
        n, shape = math.prod(problem.output_shape), problem.output_shape
        faults = (line.split(",") for line in reply[5 * n :].decode().split())
        return Behaviour(
            np.frombuffer(reply, np.float32, n).reshape(shape),
            np.frombuffer(reply, bool, n, 4 * n).reshape(shape),
            {(kind, array, int(line)) for kind, array, line in faults},
        )

    def changes_behaviour(self, text, also=()):
        """Whether, on some shape, an output differs from the solution's or is left to chance."""
        for problem in (*self.shapes, *also):
            inputs = problem.random_inputs(seed=1234)
            if problem not in self._right:
                self._right[problem] = self.run(self.solution, problem, inputs)
            mutant = self.run(text, problem, inputs)
            if mutant.is_undefined or mutant.differs_from(self._right[problem]).any():
                return True
        return False
