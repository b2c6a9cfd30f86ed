"""A candidate's plan. Only files that came with the package are read, never a course's."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from halolab.base import material
from halolab.compiling import source as sources
from halolab.library.candidate import Candidate
from halolab.library.cuda_cores import launch as cuda_cores
from halolab.library.direct import any_filter, few_filters, odd_filters
from halolab.library.gradients import phases, plain, tiling
from halolab.library.mapped import filter_gradient
from halolab.library.mapped import launch as mapped
from halolab.library.tensor_cores import launch as tensor_cores
from halolab.plans import launch_files
from halolab.plans.launch_functions import Run, bind
from halolab.plans.plan import Plan
from halolab.problems.core import Problem
from halolab.problems.gradients import GradientByInput
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer

_HERE = Path(__file__).parent
_GENERAL: dict[str, Run] = {
    family.FILE: family.launch for family in (any_filter, few_filters, mapped, tensor_cores)
}
_GRADIENTS: dict[str, Run] = {
    filter_gradient.FILE: filter_gradient.launch,
    phases.FILE: phases.launch,
    plain.INPUT: plain.launch_input,
    plain.FILTER: plain.launch_filter,
    tiling.FILE: tiling.launch,
}
_LAUNCHES = _GENERAL | _GRADIENTS | cuda_cores.LAUNCHES | odd_filters.LAUNCHES


def plan_of(chosen: Candidate, problem: Problem) -> Plan:
    """The general kernels take a TensorLayer, and the others a plain one."""
    file, options = chosen
    if isinstance(problem, Layer) and file in _GENERAL:
        problem = TensorLayer.of(problem)
    elif isinstance(problem, TensorLayer):
        problem = problem.plain
    elif isinstance(problem, GradientByInput) and file == phases.FILE:
        pairs = zip(options["convolutions"], phases.phases_of(problem.layer), strict=True)
        plans = (plan_of(Candidate(*each), phase.layer) for each, phase in pairs)
        options = {"convolutions": [bind(p.function, p.problem, p.options) for p in plans]}
    return Plan(problem, _LAUNCHES[file], options, file, read=_keeping_subnormals)


def lessons_plan(file: str, problem: Problem) -> Plan:
    """A shipped kernel, compiled as a lesson compiles it."""
    kernel = material.shipped() / "kernels" / file
    run = launch_files.functions_in(kernel.with_name(launch_files.FILE_NAME))[kernel.stem]
    return Plan(problem, run, {}, file, read=lambda f, given: _read(f, **given))


def _keeping_subnormals(file: str, defines: Mapping[str, object]) -> sources.Source:
    return _read(file, **defines).keeping_subnormals()


@lru_cache(maxsize=1024, typed=True)  # tuning reads each file many times
def _read(file: str, /, **defines: Any) -> sources.Source:
    kernels = material.shipped() / "kernels"
    if (_HERE / file).is_file():
        return sources.from_file(file, defines, include=[_HERE, kernels], under=_HERE)
    return sources.from_file(file, defines, under=kernels)
