"""A kernel's launch on a problem, with what it takes to check it, time it and estimate it."""

import importlib
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import halolab

FOLDER = Path(__file__).parent


class Data(NamedTuple):
    """An array: normal numbers, or uniform ones in [0, below)."""

    shape: tuple
    dtype: str = "float32"
    below: float | None = None

    def random(self, xp, seed):
        rng = xp.random.default_rng(seed)
        if self.below is None:
            return rng.standard_normal(self.shape, dtype=np.dtype(self.dtype))
        return (rng.random(self.shape) * self.below).astype(self.dtype)


@dataclass(frozen=True)
class Problem:
    """Its kernels take the inputs, the output and then the sizes."""

    name: str
    file: str
    inputs: tuple[Data, ...]
    output: Data
    sizes: tuple
    reference: Callable  # of the inputs, as float64 or int64 arrays
    tolerance: float = 2e-4  # as a share of the largest output
    adds_to_output: bool = False
    depends_on_data: bool = False

    def random_inputs(self, xp=np):
        return [data.random(xp, seed) for seed, data in enumerate(self.inputs)]

    def expected(self, inputs):
        return self.reference(*(x.astype("f8" if x.dtype.kind == "f" else "i8") for x in inputs))

    def blank_output(self, xp=np):
        poison = np.nan if self.output.dtype.startswith("float") else 99
        return xp.full(self.output.shape, 0 if self.adds_to_output else poison, self.output.dtype)

    def matches(self, output, expected):
        error = abs(output.astype("f8") - expected.reshape(output.shape)).max()
        return bool(error <= self.tolerance * abs(expected).max())

    def case(self, kernel, block, over=None, each=None, grid=None, shared_mem=0):
        """By default the grid covers the extents `over`, with `each` of them to a block."""
        block = block if isinstance(block, tuple) else (block,)
        if grid is None:
            each = (*(each or block), 1, 1)
            grid = tuple(math.ceil(n / piece) for n, piece in zip(over, each, strict=False))
        return Case(self, kernel, grid, block, shared_mem)


@dataclass(frozen=True)
class Case:
    problem: Problem
    kernel: str
    grid: tuple
    block: tuple
    shared_mem: int

    @property
    def name(self):
        grid, block = ("x".join(map(str, each)) for each in (self.grid, self.block))
        return f"{self.problem.name}: {self.kernel} <<<{grid}, {block}>>>"

    def load(self, backend, inputs=()):
        """A kernel with "constant" in its name finds the last input in c_filter too."""
        module = halolab.load(FOLDER / self.problem.file, backend=backend)
        if "constant" in self.kernel and len(inputs):
            module.set_constant("c_filter", inputs[-1])
        return module.get_function(self.kernel)

    def arguments(self, inputs, output):
        return self.grid, self.block, (*inputs, output, *self.problem.sizes), self.shared_mem

    def estimate_arguments(self):
        problem = self.problem
        blank = [np.zeros(data.shape, data.dtype) for data in (*problem.inputs, problem.output)]
        inputs = problem.random_inputs() if problem.depends_on_data else blank[:-1]
        return self.arguments(inputs, blank[-1])

    def estimate(self):
        return self.load("sim").estimate(*self.estimate_arguments())


def cases_of(set_name, small=False):
    """The launches of a set; or the same kernels on problems that the simulator can run whole."""
    families = importlib.import_module(f"tools.estimates.{set_name}.launches").FAMILIES
    return [
        case
        for family, (tiny, *timed) in families.items()
        for sizes in ([tiny] if small else timed)
        for case in family(*sizes)
    ]


def times_of(set_name):
    return json.loads((FOLDER / set_name / "times.json").read_text())["us"]


def window_sum(x, weights, mode="constant"):
    """Correlate the leading axes of x with centred weights, padding as np.pad does."""
    padding = [(n // 2, n // 2) for n in weights.shape] + [(0, 0)] * (x.ndim - weights.ndim)
    padded, total = np.pad(x, padding, mode), np.zeros_like(x, "f8")
    for tap in np.ndindex(weights.shape):
        window = tuple(slice(at, at + n) for at, n in zip(tap, x.shape, strict=False))
        total += float(weights[tap]) * padded[window]
    return total
