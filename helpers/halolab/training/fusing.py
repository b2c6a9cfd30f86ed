"""A convolution that adds the bias and applies the ReLU: how it is called, and its faults."""

import inspect
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from halolab.checking.checker import check
from halolab.checking.report import Report
from halolab.checking.trial import Trial
from halolab.plans.launch_functions import Run
from halolab.problems.layer import Layer
from halolab.runtime.arguments import to_numpy
from halolab.simulator.values import Array

_BY_NAME = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY


def bias_parameter(run: Run, options: Collection[str]) -> inspect.Parameter | None:
    """The one called bias, or else a third that has no value of its own."""
    try:
        _, _, *others = inspect.signature(run).parameters.values()
    except (TypeError, ValueError):  # `bind` says what is wrong with a signature
        return None
    free = [p for p in others if p.name not in ("problem", *options) and p.kind in _BY_NAME]
    named = [each for each in free if each.name == "bias"]
    unset = [each for each in free[:1] if each.default is each.empty or each.default is None]
    return next(iter(named + unset), None)


def with_bias_third(run: Run, bias: inspect.Parameter) -> Run:
    x, filters, *others = inspect.signature(run).parameters.values()
    if others[0].name == bias.name and bias.kind is bias.POSITIONAL_OR_KEYWORD:
        return run

    def reordered(x: Array, filters: Array, values: Array, /, **options: Any) -> Any:
        return run(x, filters, **{bias.name: values}, **options)

    third = bias.replace(kind=bias.POSITIONAL_OR_KEYWORD, default=None)
    rest = [p.replace(kind=p.KEYWORD_ONLY) for p in others if p != bias and p.kind in _BY_NAME]
    vars(reordered)["__signature__"] = inspect.Signature([x, filters, third, *rest])
    return reordered


def cause(run: Run, layer: Layer, report: Report, tolerance: float | None) -> str:
    """Why `run(x, weights, bias)` has the wrong values that are in the report, if that shows."""
    trial = report.clearest
    if trial is None or trial.output is None or report.findings:
        return ""
    if matches := [why for why, out in _endings(layer, trial) if trial.agrees_with(out).all()]:
        return matches[0]
    if report.diagnosis:
        return ""
    has_relu = not (trial.output < 0).any()

    def sums(x: Array, filters: Array) -> Array:
        """A ReLU keeps one sign of each sum, so the filters' negatives give the other."""
        zeros = np.zeros(layer.K, np.float32)
        kept = to_numpy(run(x.copy(), filters.copy(), zeros.copy()))
        return kept - to_numpy(run(x, -filters, zeros)) if has_relu else kept

    if not (of_sums := check(sums, layer, tolerance=tolerance)).passed:
        return of_sums.diagnosis.advice if of_sums.diagnosis else ""
    lacks = (
        "" if has_relu else " Some outputs are negative, which a ReLU that comes last rules out."
    )
    return f"With biases of zero its sums are right, so look at how the bias is added.{lacks}"


def _endings(layer: Layer, trial: Trial) -> Iterator[tuple[str, Array]]:
    """What the right sums become after each mistake with the bias, the ReLU or both."""
    x, filters, bias = trial.inputs
    sums, bias = layer.reference(x, filters), bias[:, None, None]
    biases = {
        "": bias,
        "The bias is not added. ": 0,
        "Every channel gets bias[0], where channel k needs bias[k]. ": bias[0],
        "The bias is subtracted. ": -bias,
        "The bias is added more than once. ": 2 * bias,
        "The bias is added for each input channel, and not once. ": layer.C * bias,
        "The bias is added for each product, and not once. ": layer.terms * bias,
    }
    for mistake, added in biases.items():
        if mistake:
            yield mistake.strip(), np.maximum(sums + added, 0)
        yield f"{mistake}There is no ReLU: a negative output must become zero.", sums + added
        yield f"{mistake}The ReLU must come after the bias.", np.maximum(sums, 0) + added
