"""A plan: the launches that solve one problem. It can be run, checked, counted and timed."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from halolab.compiling import compiler
from halolab.compiling import source as sources
from halolab.compiling.nvrtc import Resources
from halolab.convolution.problems import Problem, refuse_masked
from halolab.errors import HalolabError
from halolab.loading import Kernel, Module
from halolab.runtime import backend as backends
from halolab.runtime.profile import Profile
from halolab.runtime.trace import Trace
from halolab.simulator import jobs as simulator
from halolab.simulator.sanitizer import Finding
from halolab.simulator.values import Array

CONSTANT_FILTER = "c_filter"


@dataclass(frozen=True)
class Launch:
    file: str
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    defines: dict[str, Any] = field(default_factory=dict)
    shared_mem: int = 0
    arrays: tuple[str, ...] = ("in", "filter", "out")
    sizes: int = 1  # how many of the problem's sizes follow the arrays
    folder: Path | None = None  # where the file is; by default, wherever `load` would find it

    def source(self) -> sources.Source:
        return sources.from_file(
            self.folder / self.file if self.folder else self.file, self.defines
        )

    def __str__(self) -> str:
        shared = f", shared_mem={self.shared_mem}" if self.shared_mem else ""
        return f"{self.function}: grid {self.grid}, block {self.block}{shared}"


@dataclass(frozen=True, kw_only=True, repr=False)
class PartialProfile(Profile):
    """The counts of the main launch of a plan that has others."""

    left_out: tuple[str, ...]

    @property
    def caveat(self) -> str:
        return f"Not counted: the plan also launches {' and '.join(self.left_out)}."

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.caveat}"


@dataclass(frozen=True, repr=False)
class Plan:
    problem: Problem
    launches: tuple[Launch, ...]
    scratch: dict[str, int] = field(default_factory=dict)  # further arrays and their lengths
    main: int = 0  # the launch that does the arithmetic: the one that is counted and traced
    options: dict[str, Any] = field(default_factory=dict)  # what the catalog was asked for

    def __repr__(self) -> str:
        return "\n".join(map(str, self.launches))

    @property
    def file(self) -> str:
        return self.launches[self.main].file

    @property
    def bytes(self) -> int:
        """The size of all its arrays, scratch included."""
        itemsize = np.dtype(self.problem.dtype).itemsize
        return self.problem.bytes + sum(self.scratch.values()) * itemsize

    def with_files_from(self, folder: Path) -> "Plan":
        return replace(self, launches=tuple(replace(each, folder=folder) for each in self.launches))

    def key(self) -> str:
        """Changes when anything that can affect the time does: code, defines, launch or shape."""
        parts = [
            (step.source().fingerprint(), step.function, step.grid, step.block, step.shared_mem)
            for step in self.launches
        ]
        return hashlib.sha256(json.dumps([repr(self.problem), parts]).encode()).hexdigest()[:24]

    def run(self, *inputs: Any, backend: str | None = None) -> Array:
        """Launch on the given input and filter. Outputs that are never written come back as NaN."""
        self._check_size(backend)
        arrays = self.arrays(inputs)
        for launch, kernel, args in self.steps(arrays, backend):
            kernel(launch.grid, launch.block, args, launch.shared_mem)
        return arrays["out"]

    def verify(self, backend: str | None = None) -> None:
        """Run on random data and raise unless the result matches the float64 reference."""
        self._check_size(backend)
        inputs = self.problem.random_inputs()
        require_match(self.file, self.problem, inputs, self.run(*inputs, backend=backend))

    def profile(self) -> Profile:
        """The counts of the main launch. If there are others, the result says so."""
        kernel, launch = self.main_kernel()
        counted = kernel.profile(*launch)
        others = tuple(step.function for i, step in enumerate(self.launches) if i != self.main)
        return PartialProfile(**vars(counted), left_out=others) if others else counted

    def resources(self) -> Resources | None:
        """The main kernel's registers and spills, without running it; None under clang."""
        launch = self.launches[self.main]
        return compiler.resources(launch.source().text, launch.function)

    def sanitize(self) -> list[Finding]:
        """The findings of all launches, on random data."""
        self._check_size("sim")
        findings, arrays = [], self.arrays(self.problem.random_inputs())
        for launch, kernel, args in self.steps(arrays, "sim"):
            findings += kernel.sanitize(launch.grid, launch.block, args, launch.shared_mem)
        return findings

    def trace(self, block_index: int | tuple[int, ...] = 0) -> Trace:
        kernel, launch = self.main_kernel()
        return kernel.trace(*launch, block_index=block_index)

    def steps(
        self, arrays: dict[str, Any], backend: str | None
    ) -> Iterator[tuple[Launch, Kernel, tuple[Any, ...]]]:
        """Each launch with its kernel, loaded and given its constant filter, and its arguments."""
        for launch in self.launches:
            source = launch.source()
            module = Module(source, backend)
            if re.search(rf"__constant__[^;(]*\b{CONSTANT_FILTER}\b", source.text):
                module.set_constant(CONSTANT_FILTER, arrays["filter"])
            args = (*(arrays[name] for name in launch.arrays), *self.problem.sizes[: launch.sizes])
            yield launch, module.get_function(launch.function), args

    def main_kernel(self) -> tuple[Kernel, tuple[Any, Any, Any, int]]:
        """The main kernel on the simulator, and the arguments to launch it on random data."""
        self._check_size("sim")
        steps = self.steps(self.arrays(self.problem.random_inputs()), "sim")
        launch, kernel, args = list(steps)[self.main]
        return kernel, (launch.grid, launch.block, args, launch.shared_mem)

    def _check_size(self, backend: str | None) -> None:
        if backends.choose(backend) == "sim":
            simulator.check_array_bytes(self.bytes)

    def arrays(self, inputs: Any) -> dict[str, Array]:
        problem = self.problem
        refuse_masked("An input", inputs)
        arrays = [np.ascontiguousarray(array, problem.dtype) for array in inputs]
        if (shapes := tuple(array.shape for array in arrays)) != problem.input_shapes:
            raise HalolabError(
                f"{problem} needs arrays of shapes {problem.input_shapes}, not {shapes}."
            )
        return {
            **dict(zip(("in", "filter"), arrays, strict=False)),
            "out": np.full(problem.output_shape, np.nan, problem.dtype),
            **{name: np.full(n, np.nan, problem.dtype) for name, n in self.scratch.items()},
        }


def require_match(
    name: str, problem: Problem, inputs: Any, output: Any, expected: Any = None, slack: float = 1
) -> None:
    """Raise unless every output is within rounding of the reference. NaN never is."""
    error = output - (problem.reference(*inputs) if expected is None else expected)
    wrong = ~(np.abs(error, out=error) <= slack * problem.tolerance(*inputs))
    if count := int(wrong.sum()):
        first = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
        raise HalolabError(
            f"{name} is wrong on {problem}: {count:,} of {wrong.size:,} outputs differ from the "
            f"float64 reference, the first at {first}."
        )
