"""Turn an exercise's specification, kernels/exercises/NAME.py, into what the marker works with."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.checking import fields, ladders
from halolab.checking.fields import (
    Field,
    SpecificationError,
    blaming,
    function,
    instance,
    number,
    require,
)
from halolab.checking.own_problems import FILTER, OUTPUT_TYPES, CaseArrays, OwnProblem, Rules
from halolab.compiling.text import read_text
from halolab.exercises.budgets import Budget
from halolab.exercises.harness import Task
from halolab.exercises.kernel_exercise import KernelExercise
from halolab.problems import stand_ins
from halolab.problems.core import Problem, Shape, whole_number
from halolab.runtime import limits

FORMAT = 1


class Specification:
    """An exercise's fields, as docs/own-course.md lists them. They are checked when it is read."""

    def __init__(self, **given: Any) -> None:
        self.given = given


class FixedLaunch:
    """`kernel`, `block` and `grid`; optionally `sizes` and `defines`."""

    def __init__(self, **given: Any) -> None:
        self.given = given


def load(file: Path, course: Path) -> KernelExercise:
    try:
        text = read_text(file)
    except HalolabError as error:
        raise SpecificationError(str(error)) from None
    file = file.absolute()
    given = _run(text, file)
    if "format" in given and (given["format"] != FORMAT or given["format"] is True):
        raise SpecificationError(
            f"{file}, field format: It is {given['format']!r}, and this halolab reads {FORMAT}."
        )
    return _Reader(file, fields.read(file, given, _FIELDS)).exercise(course)


def _run(text: str, file: Path) -> dict[str, Any]:
    """An import, but afresh after each edit, and of a name that Python would refuse."""
    module = ModuleType(f"specification {file}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    try:
        exec(compile(text, file, "exec"), vars(module))
    except Exception as error:
        raise fields.while_running(file, text, error) from None
    found = getattr(module, "exercise", None)
    if not isinstance(found, Specification):
        raise SpecificationError(f"{file} must set `exercise = Specification(format=1, ...)`.")
    return found.given


def _shape(given: Any) -> Shape:
    sides = given if isinstance(given, tuple | list) else [given]
    require(sides, "a shape with at least one side", given)
    return tuple(whole_number("A side", side, 1) for side in sides)


def _input_shapes(given: Any) -> dict[str, Shape]:
    is_named = isinstance(given, Mapping) and given and all(isinstance(n, str) for n in given)
    require(is_named, 'a function that returns a dict like {"image": (height, width)}', given)
    if FILTER in given and list(given).index(FILTER) != 1:
        raise HalolabError(f'The input that is called "{FILTER}" must be the second.')
    return {name: _shape(shape) for name, shape in given.items()}


def _number_type(value: Any) -> str:
    require(value is not None, 'a type, such as "float16"', value)
    kind = np.dtype(value)
    require(kind.kind in "iu" or kind.name in OUTPUT_TYPES, "a type of float or integer", value)
    return kind.name


def _output_type(value: Any) -> str:
    require(_number_type(value) in OUTPUT_TYPES, f"one of {', '.join(OUTPUT_TYPES)}", value)
    return _number_type(value)


def _cases(value: Any) -> Any:
    return require(isinstance(value, list | tuple | range) and value, "a list of cases", value)


def _budgets(value: Any) -> Sequence[Budget]:
    require(isinstance(value, list | tuple), "a list, such as [budgets.ONE_STORE] or []", value)
    for budget in value:
        require(isinstance(budget, Budget), "a list of budgets; each must be one", budget)
        number()(budget.limit)
        function("lambda traffic: traffic.profile.flops")(budget.measure)
    return list(value)


def _mistakes(value: Any) -> tuple[tuple[str, Callable[..., Any]], ...]:
    is_worded = isinstance(value, Mapping) and all(isinstance(advice, str) for advice in value)
    require(is_worded, 'a dict like {"The sign is wrong.": lambda x: -2 * x}', value)
    return tuple(zip(value, map(function("lambda x: -2 * x"), value.values()), strict=True))


def _block(value: Any) -> tuple[int, ...]:
    limits.geometry(1, value)
    return limits.extent("block", value)


def _defines(value: Any) -> dict[str, int]:
    require(isinstance(value, Mapping), 'a dict, such as {"TILE": 16}', value)
    return {str(name): whole_number(name, n, 0) for name, n in value.items()}


_LATER = Field(lambda value: value, None)  # it is checked once the others say what it means
_OF_THE_SIZES = Field(function("lambda height, width: ..."), None)
_FIELDS = {
    "format": Field(number()),
    "reference": Field(function("lambda x: 2 * x")),
    "cases": Field(_cases),
    "launch": Field(instance(FixedLaunch, "FixedLaunch(kernel=..., block=..., grid=...)")),
    "budgets": Field(_budgets),
    "points": Field(number()),
    "inputs": _OF_THE_SIZES,
    "output": _OF_THE_SIZES,
    "multiply_adds": _OF_THE_SIZES,
    "dtype": Field(_number_type, "float32"),
    "output_dtype": Field(_output_type, "float32"),
    "tolerance": Field(number(most=0.5), None),
    "mistakes": Field(_mistakes, {}),
    "allows": Field(function("lambda case: case.radius <= 8"), None),
    "counted_on": _LATER,
    "timed_on": _LATER,
    "partial_credit": Field(number(most=1), 0.5),
    "stretch": Field(instance(bool, "True or False"), False),
}
_LAUNCH_FIELDS = {
    "kernel": Field(lambda name: require(isinstance(name, str) and name, "a kernel's name", name)),
    "block": Field(_block),
    "grid": Field(function("lambda case: cover(case.outputs, 256)")),
    "sizes": _LATER,
    "defines": Field(_defines, {}),
}


class _Reader:
    """Works out the problems, which several fields describe together."""

    def __init__(self, file: Path, given: SimpleNamespace) -> None:
        self.file, self.given = file, given
        self.rules = Rules(file, given.dtype, given.output_dtype, given.tolerance, given.mistakes)

    def exercise(self, course: Path) -> KernelExercise:
        file, given = self.file, self.given
        with blaming(file, "cases"):
            problems = list(map(self.small_case, given.cases))
        counted_on = max(problems, key=lambda problem: problem.bytes)
        with blaming(file, "counted_on"):
            counted_on = (
                counted_on if given.counted_on is None else self.small_case(given.counted_on)
            )
        with blaming(file, "timed_on"):
            timed_on = None if given.timed_on is None else self.case(given.timed_on, counted_on)
        return KernelExercise(
            name=file.stem,
            file=f"kernels/exercises/{file.stem}.cu",
            stretch=given.stretch,
            specification=file,
            course=course,
            task=self.task(problems, [counted_on, *filter(None, [timed_on])]),
            counted_on=counted_on,
            timed_on=timed_on,
            budgets=given.budgets,
            points=given.points,
            partial_credit=given.partial_credit,
        )

    def task(self, problems: Sequence[Problem], others: Sequence[Problem]) -> Task:
        launch = fields.read(self.file, self.given.launch.given, _LAUNCH_FIELDS, "launch.")
        for problem in (*problems, *others):
            with blaming(self.file, "launch.grid", problem):
                limits.geometry(launch.grid(problem), launch.block)
        with blaming(self.file, "launch.sizes"):
            sizes, most = launch.sizes, len(problems[0].sizes)
            require(sizes in (None, *range(most + 1)), f"a count from 0 to {most}", sizes)
        larger = partial(self.ladders, launch.grid)
        return Task(
            launch.kernel, problems, larger, launch.grid, launch.block, sizes, launch.defines
        )

    def ladders(self, grid: Callable[[Problem], Any]) -> list[ladders.Ladder]:
        others = self.given.counted_on, self.given.timed_on
        given = [*self.given.cases, *(each for each in others if each is not None)]
        has_names, allows = self.given.inputs is not None, self.given.allows
        if has_names:
            examples = [vars(self.layout(each).names) for each in given]
        else:
            examples = [ladders.sizes_of(each) for each in given if type(each) is type(given[0])]
        grids = set()

        def resize(sizes: ladders.Sizes) -> Problem | None:
            with blaming(self.file, "cases"):
                problem = self.case([*sizes.values()] if has_names else given[0].resized(**sizes))
                grids.add(limits.geometry(grid(problem), 1)[0])
            return problem

        found = ladders.above(examples, resize)
        if allows is None:  # one block at every size can take only sizes like the cases'
            return [] if grids == {(1, 1, 1)} else found
        with blaming(self.file, "allows"):
            kept = ([[c for c in rung if allows(c.problem)] for rung in each] for each in found)
            return [list(filter(None, ladder)) for ladder in kept]

    def small_case(self, given: Any) -> Problem:
        problem = self.case(given)
        if not stand_ins.is_quick(problem):
            raise HalolabError(f"{problem} is too large to simulate. Only timed_on may be.")
        return problem

    def case(self, given: Any, stand_in: Problem | None = None) -> Problem:
        reference = self.given.reference
        if self.given.inputs is not None:
            return OwnProblem(self.layout(given), reference, self.rules, stand_in)
        what = "a problem such as Image(37, 45, 2), unless the field inputs gives sizes a meaning"
        require(isinstance(given, Problem), what, given)
        if reference is type(given).reference:
            if self.rules == Rules(self.file, given.dtype, "float32", None):
                return given
            reference = given.reference
        return OwnProblem(CaseArrays.of(given), reference, self.rules, stand_in)

    def layout(self, given: Any) -> CaseArrays:
        names = list(inspect.signature(self.given.inputs).parameters)
        values = given if isinstance(given, tuple | list) else [given]
        require(len(values) == len(names), f"({', '.join(names)}) in each case", given)
        sizes = {n: whole_number(n, value, 0) for n, value in zip(names, values, strict=True)}
        title = f"Case({', '.join(f'{name}={size}' for name, size in sizes.items())})"

        def derived(field: str, convert: Callable[[Any], Any], default: Any = None) -> Any:
            with blaming(self.file, field, title):
                of_sizes = getattr(self.given, field)
                return convert(of_sizes(*sizes.values())) if of_sizes else default

        inputs = derived("inputs", _input_shapes)
        output = derived("output", _shape, next(iter(inputs.values())))
        products = math.prod(output) * math.prod(inputs.get(FILTER, (0,)))
        products = derived("multiply_adds", lambda n: whole_number("It", n, 0), products)
        values = tuple(sizes.values())
        return CaseArrays(title, inputs, output, values, products, SimpleNamespace(**sizes))
