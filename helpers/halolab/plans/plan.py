"""A plan: what a launch function launches for one problem. It can be run, counted and timed."""

import hashlib
import io
import json
import math
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling import toolchain
from halolab.compiling.nvrtc import Resources
from halolab.debugging import origins
from halolab.debugging.history import Build
from halolab.debugging.launches import Index
from halolab.debugging.origins import Origin, Purpose
from halolab.debugging.replay import Replay, follow
from halolab.debugging.steps import Steps
from halolab.estimating import (
    Estimate,
    Occupancy,
    depends_on_data,
    estimate_launch,
    occupancy_of,
    total,
)
from halolab.loading import modules
from halolab.plans import option_rules as rules
from halolab.plans.launch_functions import Run, bind, promise_of
from halolab.problems import windows
from halolab.problems.comparing import require_match
from halolab.problems.core import Problem, refuse_masked, whole_number
from halolab.runtime import backend as backends
from halolab.runtime import on_simulator, planning, profile, routing, sanitizing, trace
from halolab.runtime.arguments import to_numpy
from halolab.runtime.launch import Launch
from halolab.runtime.planning import PlannedLaunch, Rehearsal
from halolab.simulator import jobs
from halolab.simulator.sanitizer import Finding, Findings
from halolab.simulator.values import Array

Result = TypeVar("Result")
_MOST_RANDOM_BYTES = 1 << 30


class _Done(BaseException):
    """Leaves a launch function, past any `except` of its own, once the rest is of no interest."""


@dataclass(frozen=True, repr=False)
class Plan:
    problem: Problem
    function: Run
    options: dict[str, Any] = field(default_factory=dict)
    named_file: str | None = None  # set if it was asked for by its kernel's file
    pinned: tuple[PlannedLaunch, ...] | None = None  # what the function must still launch
    read: routing.Reader | None = None  # gives the sources that it loads, in place of a search

    def __repr__(self) -> str:
        return "\n".join(map(str, self.launches))

    @property
    def launches(self) -> tuple[PlannedLaunch, ...]:
        return self.pinned or tuple(self.rehearse().planned)

    @property
    def main(self) -> int:
        """The launch of the file that was asked for, or else the one with most threads."""
        launches = self.launches
        threads = [math.prod(each.grid + each.block) for each in launches]
        named = (i for i, each in enumerate(launches) if each.file == self.named_file)
        return next(named, threads.index(max(threads)))

    @property
    def file(self) -> str:
        return self.named_file or self.launches[self.main].file

    @property
    def scratch(self) -> dict[str, int]:
        """The lengths of the arrays that a course kernel's launches leave for each other."""
        return self.rehearse().scratch

    @property
    def bytes(self) -> int:
        """The size of all its arrays, scratch included."""
        itemsize = np.dtype(self.problem.dtype).itemsize
        return self.problem.bytes + sum(self.scratch.values()) * itemsize

    def key(self) -> str:
        """Changes when anything that can affect the time does: code, defines, launch or shape."""
        sizes, parts = planning.numbers_among(self.problem.sizes), []
        for each in self.launches:
            only_sizes = each.numbers == sizes[: len(each.numbers)]  # the problem stands for those
            parts.append(each.identity if only_sizes else (*each.identity, repr(each.numbers)))
        return hashlib.sha256(json.dumps([repr(self.problem), parts]).encode()).hexdigest()[:24]

    def on(self, problem: Problem) -> "Plan":
        """The same launch function on another problem."""
        return replace(self, problem=problem, pinned=None)

    def rehearse(self, inputs: list[Array] | None = None) -> Rehearsal:
        """Call the function, by default on zeros, and only note what it launches."""
        noted = Rehearsal(inputs=inputs or self.problem.zeros())
        with routing.routed(rehearsal=noted):
            noted.output = self._call_quietly(noted.inputs)
        if not noted.planned:
            raise HalolabError(
                "Your function launched no kernel from halolab.load or a %%cuda cell, so there is "
                "nothing to plan. Launches that are made with CuPy directly cannot be seen."
            )
        if self.pinned and _essence(noted.planned) != _essence(self.pinned):
            raise HalolabError(
                f"The code or the launch of {self.file} has changed since this plan was made. "
                "Make the plan again. To compare two versions, give each its own file or %%cuda "
                "cell, and its own launch function."
            )
        return noted

    def _call_quietly(self, inputs: Sequence[Any]) -> Any:
        """With no launch run, the function's own sums and what it prints mean nothing."""
        if promise_of(self.function):
            return self._call(inputs)
        try:
            with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
                return self._call(inputs)
        except HalolabError:
            raise
        except Exception as error:
            raise HalolabError(
                f"Your function raised {error!r} while it was being planned for {self.problem}. "
                "It is then called on zeros, and its launches are skipped."
            ) from error

    def _call(self, inputs: Sequence[Any]) -> Any:
        with routing.routed(read=self.read):
            try:
                return bind(self.function, self.problem, self.options)(*inputs)
            except rules.Unsuitable as reason:
                given = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
                name = self.named_file or "The kernel"
                raise HalolabError(
                    f"{name} cannot take {given or self.problem}: {reason}."
                ) from None

    def execute(
        self,
        inputs: Sequence[Any],
        backend: str | None,
        each: Callable[[Launch], None] | None = None,
    ) -> Any:
        """Call the function. `each`, if given, receives its launches in place of the backend."""
        self._check_size(backend)
        chosen = backend and backends.choose(backend)
        outer = routing.current()
        receive = each or outer.receive or modules.dispatch
        with routing.routed(
            backend=chosen or outer.backend,
            receive=lambda launch: receive(replace(launch, backend=chosen or launch.backend)),
        ):
            return self._call(inputs)

    def _check_size(self, backend: str | None) -> None:
        size = self.bytes
        if backends.choose(backend) == "sim":
            jobs.check_array_bytes(size)

    def _random_inputs(self, backend: str | None) -> list[Array]:
        self._check_size(backend)
        return self.problem.random_inputs()

    def run(self, *inputs: Any, backend: str | None = None) -> Array:
        """Launch on the given input and filter."""
        self._check_size(backend)
        problem = self.problem
        refuse_masked("An input", inputs)
        arrays = [np.asarray(array) for array in inputs]
        if (shapes := tuple(array.shape for array in arrays)) != problem.input_shapes:
            raise HalolabError(
                f"{problem} needs arrays of shapes {problem.input_shapes}, not {shapes}."
            )
        typed = list(map(np.ascontiguousarray, arrays, problem.input_types))
        return to_numpy(self.execute(typed, backend))

    def verify(self, backend: str | None = None) -> None:
        """Run on random data and raise unless the result matches the float64 reference."""
        inputs = self._random_inputs(backend)
        output = self.execute([array.copy() for array in inputs], backend)
        require_match(self.file, self.problem, inputs, output)

    def sanitize(self) -> list[Finding]:
        """The findings of all launches, on random data."""
        findings = Findings[Finding]()

        def sanitize_one(launch: Launch) -> None:
            checked = sanitizing.run_affordably(launch)
            findings.caveat = findings.caveat or checked.sanitizer.caveat
            findings.extend(checked.sanitizer.findings())
            if checked.outcome is None:
                raise _Done
            on_simulator.copy_back(launch, checked.outcome)

        with suppress(_Done):
            self.execute(self._random_inputs("sim"), "sim", sanitize_one)
        return findings

    def profile(self, launch: int | str | None = None) -> profile.Profile:
        """The counts of one launch, by its number, or of "all" together.

        The default is all, except for a plan that was asked for by file: then that file's kernel.
        """
        names = [each.function for each in self.launches]
        if launch == "all" or (launch is None and not self.named_file):
            every = profile.total(self._observe(profile.measure, range(len(names))), self.main)
            return replace(every, outputs=self.problem.outputs)
        index = self.launch_number(launch)
        (counted,) = self._observe(profile.measure, [index])
        others = (*names[:index], *names[index + 1 :])
        return replace(counted, outputs=self.problem.outputs, left_out=others)

    def trace(
        self, block_index: int | tuple[int, ...] = 0, launch: int | None = None
    ) -> trace.Trace:
        """One block of the main launch, or of the one with that number."""
        return self._observe(
            lambda each: trace.record(each, block_index), [self.launch_number(launch)]
        )[0]

    def steps(
        self,
        block_index: int | tuple[int, ...] = 0,
        thread: int | tuple[int, ...] = 0,
        launch: int | None = None,
    ) -> Steps:
        """One thread of the main launch, or of the one with that number, on random data."""
        number = self.launch_number(launch)
        inputs = self._random_inputs("sim")
        past = follow(lambda: self.execute(inputs, "sim"), Build.SANITIZED, number)
        return Replay([run.launch for run in past.runs]).steps(block_index, thread, number)

    def origin(self, array: str, index: Index) -> Origin:
        """Who stores an element, and which inputs reach it through all launches, on random data.

        `array` is a kernel's name for it.
        """
        inputs, returned = self._random_inputs("sim"), list[Any]()
        copies = [each.copy() for each in inputs]
        past = follow(lambda: returned.append(self.execute(copies, "sim")), Build.TAPED)
        purpose = None
        if returned and (output := to_numpy(returned[0])).shape == self.problem.output_shape:
            window = partial(windows.elements_of, self.problem, inputs)
            purpose = Purpose(inputs[0], output, window)
        return origins.find(past, array, index, purpose)

    def estimate(self, launch: int | None = None) -> Estimate:
        """The time of all its launches, or of one, on an H100, from a model. It needs no GPU."""
        launches, data = self.rehearse().launches(), "inputs of zero"
        if any(map(depends_on_data, launches)) and self.problem.bytes <= _MOST_RANDOM_BYTES:
            launches, data = self.rehearse(self.problem.random_inputs()).launches(), "random inputs"
        if len(launches) > 1:
            data += ", with nothing written by the earlier launches"
        chosen = launches if launch is None else [launches[self.launch_number(launch)]]
        return total(estimate_launch(each, data) for each in chosen)

    def occupancy(self, gpu: str = "H100") -> Occupancy:
        """That of the main launch."""
        launch = self._main_launch()
        return occupancy_of(launch.compiled, launch.entry, launch.block, launch.shared_mem, gpu)

    def _main_launch(self) -> Launch:
        return self.rehearse().preparers[self.main]()

    def resources(self) -> Resources | None:
        """The main kernel's registers and spills, without running it; None under clang."""
        launch = self._main_launch()
        return toolchain.resources(launch.compiled.text, launch.entry.expression)

    def launch_number(self, launch: int | str | None) -> int:
        """`launch` after a check, or the main launch's number for None."""
        if launch is None:
            return self.main
        if (index := whole_number("launch", launch, 0)) >= (count := len(self.launches)):
            raise HalolabError(f"This plan's launches are numbered 0 to {count - 1}, not {index}.")
        return index

    def _observe(self, observe: Callable[[Launch], Result], wanted: Sequence[int]) -> list[Result]:
        """Look at some launches on random data, running the earlier ones that they depend on."""
        results: list[Result] = []
        seen = 0

        def visit(launch: Launch) -> None:
            nonlocal seen
            if seen in wanted:
                results.append(observe(launch))
            if seen == wanted[-1]:
                raise _Done
            seen += 1
            on_simulator.run(launch)

        with suppress(_Done):
            self.execute(self._random_inputs("sim"), "sim", visit)
            raise HalolabError(DEPENDS_ON_DATA)
        return results


def _essence(launches: Sequence[PlannedLaunch]) -> list[object]:
    return [(each.identity, repr(each.numbers)) for each in launches]


DEPENDS_ON_DATA = (
    "Your function makes other launches on random data than on zeros. A plan needs launches that "
    "depend only on the arrays' shapes."
)
