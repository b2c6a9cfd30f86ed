"""Run a learner's launch code on one case, with every launch sent through the sanitizer."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halolab.convolution.problems import Problem
from halolab.errors import HalolabError
from halolab.runtime import on_simulator, sanitizing
from halolab.runtime.arguments import to_numpy
from halolab.runtime.call import Call
from halolab.runtime.module import interceptor
from halolab.simulator.sanitizer import Finding
from halolab.simulator.values import Array

Run = Callable[..., Any]


class _StoppedError(HalolabError):
    """The sanitizer had to stop a kernel, and has a finding that says why."""


@dataclass
class Trial:
    problem: Problem
    inputs: list[Array]
    expected: Array
    output: Array | None = None
    error: str = ""  # why there is no output
    findings: list[Finding] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    written: Array | None = None  # which outputs a kernel stored, where that is known

    @property
    def wrong(self) -> Array:
        return ~self.agrees_with(self.expected)

    @property
    def passed(self) -> bool:
        return self.output is not None and not self.findings and not self.wrong.any()

    def agrees_with(self, values: Array) -> Array:
        assert self.output is not None
        with np.errstate(invalid="ignore"):
            close: Array = np.abs(self.output - values) <= self.problem.tolerance(*self.inputs)
        return close


def attempt(run: Run, problem: Problem, seed: int, on_simulator_only: bool = True) -> Trial:
    inputs = problem.random_inputs(seed)
    trial = Trial(problem, inputs, problem.reference(*inputs))

    def intercept(call: Call) -> None:
        sanitizer, job, outcome = sanitizing.run(call)
        trial.calls.append(call)
        trial.findings += sanitizer.findings()
        if outcome is None:
            raise _StoppedError
        on_simulator.copy_back(call, job, outcome)
        targets = [a for a in call.arrays if not a.is_const and a.value.size == problem.outputs]
        trial.written = None
        if targets and len(trial.calls) == 1:
            stored = (w for a in reversed(targets) if (w := sanitizer.written(a.name)) is not None)
            trial.written = next(stored, np.zeros(problem.outputs, bool)).reshape(
                problem.output_shape
            )

    token = interceptor.set(intercept if on_simulator_only else None)
    try:
        result = run(*(array.copy() for array in inputs))
    except _StoppedError:
        return trial
    except HalolabError as error:
        trial.error = str(error)
        return trial
    except Exception as error:
        own = traceback.extract_tb(error.__traceback__)[1:2]
        trial.error = f"Your launch code raised {error!r}" + "".join(
            f" at `{f.line}`" for f in own if f.line
        )
        return trial
    finally:
        interceptor.reset(token)
    _take(trial, result)
    return trial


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
        trial.output = output.astype(float)
