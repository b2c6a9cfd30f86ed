"""Run a learner's launch code on one case, with every launch sent through the sanitizer."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError, LackingError
from halolab.compiling.source import Source
from halolab.debugging.launches import kept
from halolab.plans.launch_functions import Run
from halolab.problems.comparing import agrees
from halolab.problems.core import Problem
from halolab.runtime import on_simulator, routing, sanitizing
from halolab.runtime.arguments import ArrayArgument, to_numpy
from halolab.runtime.launch import Launch
from halolab.simulator.events import Dim3
from halolab.simulator.ptx import Location
from halolab.simulator.sanitizer import Finding, Sanitizer
from halolab.simulator.values import Array

_OTHER_DATA = 1 << 32  # a seed above all the usual ones


class _HaltedError(HalolabError):
    """The sanitizer had to stop a kernel, and has a finding that says why."""


@dataclass
class HostCalls:
    """Where an answer's own host code did what. It is empty for launch code in Python."""

    launches: list[Location] = field(default_factory=list)  # of those that started
    arrays: dict[str, Location] = field(
        default_factory=dict
    )  # by name: its cudaMalloc, or its copy
    refused: tuple[Source, Location] | None = None  # the first launch that had no blocks
    has_crashed: bool = False  # the last launch has


@dataclass
class Trial:
    run: Run
    problem: Problem
    seed: int
    inputs: list[Array]
    expected: Array
    output: Array | None = None
    error: str = ""  # why there is no output
    refused: bool = False  # the error came from outside any kernel
    findings: list[Finding] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    written: Array | None = None  # which outputs a kernel stored, where that is known
    printed: str = ""
    started: list[Launch] = field(default_factory=list)  # the launches, with their memory before
    first_faulty: int = 0  # the launch of the first finding
    host: HostCalls = field(default_factory=HostCalls)

    @classmethod
    def of(cls, run: Run, problem: Problem, seed: int) -> "Trial":
        """One that has yet to be run."""
        inputs = problem.random_inputs(seed)
        return cls(run, problem, seed, inputs, problem.reference(*inputs))

    @cached_property
    def wrong(self) -> Array:
        return ~self.agrees_with(self.expected)

    @property
    def passed(self) -> bool:
        return self.output is not None and not self.findings and not self.wrong.any()

    @property
    def output_name(self) -> str:
        """What the last kernel calls it, if just one of its arrays holds those values."""
        assert self.output is not None
        arrays = self.launches[-1].arrays if self.launches else []
        names = [array.name for array in arrays if holds(array, self.output)]
        return names[0] if len(names) == 1 and names[0].isidentifier() else "out"

    @cached_property
    def tolerance(self) -> float:
        return self.problem.tolerance(*self.inputs)

    def agrees_with(self, values: Array) -> Array:
        return agrees(self.output, values, self.tolerance)


def holds(array: ArrayArgument, output: Array) -> bool:
    values = to_numpy(array.value).ravel()
    return values.dtype.kind in "fiu" and np.array_equal(values, output.ravel(), equal_nan=True)


class _Launches:
    """Takes the place of the backends, and notes in a trial what each launch did."""

    def __init__(self, trial: Trial, grid: Dim3 | None) -> None:
        self.trial = trial
        self.grid = grid
        self.sanitizer: Sanitizer | None = None

    def __call__(self, launch: Launch) -> None:
        launch = replace(launch, grid=self.grid or launch.grid)
        self.trial.started.append(kept(launch))
        sanitized = sanitizing.run(launch)
        self.sanitizer, outcome = sanitized.sanitizer, sanitized.outcome
        self.trial.launches.append(launch)
        if not self.trial.findings:
            self.trial.first_faulty = len(self.trial.launches) - 1
        self.trial.findings += self.sanitizer.findings()
        if outcome is None:
            raise _HaltedError
        self.trial.printed += outcome.printed
        on_simulator.copy_back(launch, outcome)

    def written(self, output: Array) -> Array | None:
        """Which outputs were stored, if they are an argument of the one launch that was made."""
        if self.sanitizer is None or len(self.trial.launches) != 1:
            return None
        for array in reversed(self.trial.launches[0].arrays):
            if holds(array, output):
                stored = self.sanitizer.written(array.name)
                if stored is None:
                    return np.zeros(output.shape, bool)
                return stored.reshape(output.shape)
        return None


def attempt(
    run: Run, problem: Problem, seed: int, on_simulator_only: bool = True, grid: Dim3 | None = None
) -> Trial:
    """`grid` takes the place of the one that `run` asks for."""
    trial = Trial.of(run, problem, seed)
    launches = _Launches(trial, grid)
    run_trial(trial, launches if on_simulator_only else None)
    if trial.output is not None:
        trial.written = launches.written(trial.output)
        # An output that no kernel stored may be right because np.empty still held an earlier run's.
        is_inherited = trial.written is not None and trial.output[~trial.written].any()
        if is_inherited and trial.passed and seed < _OTHER_DATA:
            return attempt(run, problem, seed + _OTHER_DATA, on_simulator_only, grid)
    if trial.passed:
        trial.started.clear()
    return trial


def run_trial(trial: Trial, backend: Callable[[Launch], None] | None) -> None:
    """Call the launch code, and note its output or its error. `backend` gets its launches."""
    in_kernel = False

    def receive(launch: Launch) -> None:
        nonlocal in_kernel
        assert backend
        in_kernel = True
        backend(launch)
        in_kernel = False

    try:
        with routing.routed(receive=receive if backend else None):
            result = trial.run(*(array.copy() for array in trial.inputs))
    except _HaltedError:
        pass
    except Exception as error:
        is_ours = in_kernel and not isinstance(error, HalolabError)
        if is_ours or isinstance(error, MemoryError | OSError | LackingError):
            raise  # a fault of halolab or of the machine says nothing about the kernel
        trial.error = describe(error)
        trial.refused = not in_kernel and not trial.findings
    else:
        _take(trial, result)


def describe(error: Exception) -> str:
    """An error that was caught just outside a learner's function."""
    if isinstance(error, HalolabError):
        return str(error)
    own = traceback.extract_tb(error.__traceback__)[1:2]
    where = "".join(f" at `{frame.line}`" for frame in own if frame.line)
    return f"Your launch code raised {error!r}{where}"


def _take(trial: Trial, result: Any) -> None:
    shape = trial.problem.output_shape
    try:
        output = None if isinstance(result, tuple) else to_numpy(result)
    except ValueError:  # rows of unequal length
        output = None
    if output is None or output.dtype.kind not in "fiu":
        trial.error = (
            f"Your function returned {type(result).__name__}. It must return the output array."
        )
    elif output.shape != shape:
        swapped = (
            " Height and width are swapped."
            if output.shape[-2:] == shape[:-3:-1] != shape[-2:]
            else ""
        )
        trial.error = f"The output has shape {output.shape}, and should have {shape}.{swapped}"
    else:
        with np.errstate(invalid="ignore"):  # what was never written may hold any bits
            trial.output = output.astype(float)
