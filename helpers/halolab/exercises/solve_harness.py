"""Call an answer's host function on many cases in one process. Its arrays are filled from here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from halolab.base.confinement import LimitError
from halolab.base.errors import HalolabError
from halolab.checking.crossings import Blindfold, Crossings
from halolab.checking.own_problems import arrays_of
from halolab.checking.report import Report
from halolab.checking.trial import HostCalls
from halolab.exercises.host_harness import (
    FROM_KERNELS,
    CaseRun,
    HostHarness,
    Posed,
    excerpt,
    input_bytes,
)
from halolab.exercises.specified import RefusedError
from halolab.problems.core import Problem
from halolab.programs import running
from halolab.programs.boundary import Boundary
from halolab.programs.building import Built
from halolab.programs.console import Transcript
from halolab.programs.device import CallError, DeviceState
from halolab.programs.heap import UNSET, Allocation, Kind
from halolab.programs.project import File, Project
from halolab.programs.translation import HostSite
from halolab.runtime.launch import Launch
from halolab.simulator.ptx import Location
from halolab.simulator.values import Array

CALLER = "halolab's caller"  # as messages name the code below
# It follows the answer in one file, so that the compiler checks the call.
_CALLER = """
#undef main
#line 1 "{file}"
typedef unsigned long long halolab_word;
extern "C" halolab_word halolab_ask(const char*, const void*, halolab_word);
template <int halolab_size> struct halolab_array {{
  halolab_word halolab_at;
  template <class halolab_type> operator halolab_type*() const {{
    static_assert(sizeof(halolab_type) == halolab_size, "an array has the wrong element type");
    return (halolab_type*)halolab_at;
  }}
}};
int main() {{
  halolab_word halolab_words[{count}], halolab_where = (halolab_word)halolab_words;
  while (halolab_ask("next case", &halolab_where, 1) == {more}) {{
    {prepare}
    {function}({arguments});
    halolab_ask("case done", &halolab_where, 0);
  }}
}}
"""
_MORE = 1 << 20  # which is no code of CUDA's
_ANOTHER_SEED = 1 << 32
_SCALARS = {"f8": "double", "i8": "long long", "u8": "unsigned long long"}
_AGAIN = (
    "The first call of {0} is right. But when one program calls it again, with other data, this "
    "case is not: something is kept from one call to the next."
)


class HostFunction(NamedTuple):
    """What the field `launch=Solve(...)` says."""

    function: str
    parameters: Sequence[str]  # the names of arrays and scalars, in order
    host_reads: int | None = None
    is_on_host: bool = False  # its arrays are the host's

    def project(self, own: File, problem: Problem, project: Project) -> Project:
        types, scalars = arrays_of(problem).types, scalars_of(problem)
        arguments, prepare = [], []
        for position, name in enumerate(self.parameters):
            word = f"halolab_words[{position}]"
            if name in scalars:
                kind = _SCALARS.get(_passed(scalars[name]).dtype.str[1:])
                arguments.append(f"*({kind}*)&{word}")
            else:
                arguments.append(f"halolab_array<{np.dtype(types[name]).itemsize}>{{{word}}}")
                prepare += [f"{word} = (halolab_word)malloc({word});"] * self.is_on_host
        prepare += [
            'halolab_ask("fill", halolab_words, sizeof halolab_words / 8);'
        ] * self.is_on_host
        caller = _CALLER.format(
            file=CALLER,
            count=len(arguments),
            more=_MORE,
            prepare=" ".join(prepare),
            function=self.function,
            arguments=", ".join(arguments),
        )
        whole = replace(own, text=f"{own.text}\n{caller}")
        return replace(project, files=(whole,), defines={"main": "halolab_own_main"})

    def harness(self, built: Built, counted_on: Problem) -> "SolveHarness":
        return SolveHarness(self, built, counted_on)


def scalars_of(problem: Problem) -> dict[str, Any]:
    """A problem such as an Image gives its whole numbers, and a pair if its two are equal."""
    layout = arrays_of(problem)
    if not isinstance(layout.names, Problem):
        return dict(zip(vars(layout.names), layout.sizes, strict=True))
    given = {n: set(v) if isinstance(v, tuple) else {v} for n, v in vars(layout.names).items()}
    return {n: min(v) for n, v in given.items() if list(map(type, v)) == [int]}


def _passed(scalar: Any) -> Array:
    """The call converts it to the parameter's type."""
    value = np.array([scalar])
    return value.astype(value.dtype.kind + "8")


class SolveHarness(HostHarness):
    def __init__(self, form: HostFunction, built: Built, counted_on: Problem) -> None:
        super().__init__(built, counted_on, form.host_reads)
        self.form = form

    def run(self, cases: Sequence[Posed], **options: Any) -> list[CaseRun]:
        return self.call(cases, **options).runs

    def call(self, cases: Sequence[Posed], **options: Any) -> "Calling":
        calling = Calling(self.form, cases, options.pop("boundary", Boundary()))
        handlers = {"next case": calling.begin, "fill": calling.fill, "case done": calling.end}
        options["handlers"] = handlers | options.get("handlers", {})
        said = calling.said
        calling.ending = running.simulate(
            self.built,
            [],
            said,
            on_launch=calling.note,
            boundary=calling,
            is_marked=True,
            **options,
        )
        runs = calling.runs or [CaseRun(cases[0])]
        if runs[-1].output is None or len(runs) < len(cases):
            runs[-1].hear(said, *calling.heard)
            ended = f"The program ended, with the status {calling.ending.status}, in the middle."
            runs[-1].error = runs[-1].error or f"{ended}\n{excerpt(said.stderr)}".strip()
            calling.salvage()
        runs[0].printed += said.stdout
        calling.runs = runs
        return calling

    def explain(self, run: CaseRun, is_first: bool) -> Report:
        if is_first or "endless-loop" in run.error:
            return run.report()
        (alone,) = self.run([run.posed])
        return run.report(_AGAIN.format(self.form.function)) if alone.passed else alone.report()

    def check_origin(self, runs: Sequence[CaseRun]) -> None:
        """The host knows the inputs only by what it fetches. So see whether it needs them."""
        for run in () if self.form.is_on_host else runs:
            problem, first = run.posed.problem, run.posed.inputs
            allowed = max(self.host_reads, input_bytes(problem) // 8)
            if run.fetched <= allowed or input_bytes(problem) < 2 * allowed:
                continue
            second, rng = problem.random_inputs(_ANOTHER_SEED), np.random.default_rng(0)
            pairs = zip(first, second, strict=True)
            mixed = [np.where(rng.random(a.shape) < 0.5, a, b) for a, b in pairs]
            seen = [Crossings() for _ in range(3)]
            with suppress(HalolabError, LimitError):  # a mixture need not be a case at all
                for inputs, crossings in zip((first, second, mixed), seen, strict=True):
                    self.run([Posed(problem, inputs)], boundary=crossings)
            blindfold, posed = Blindfold(allowed, seen), Posed(problem, first)
            # Only the values count: a check on the host may now end the program.
            if blindfold.copies and not self.run([posed], boundary=blindfold)[0].trial.passed:
                raise RefusedError(
                    f"{FROM_KERNELS} Here the host fetches the input, and the result is right "
                    "only if it may see that. Keep the input on the device, and compute there."
                )
            if not all(map(np.array_equal, first, second)):
                return


class Calling(Boundary):
    """Answers the caller's requests. The answer could make them too, so the order is kept here."""

    ending: running.Exit

    def __init__(self, form: HostFunction, cases: Sequence[Posed], boundary: Boundary) -> None:
        self.form, self.boundary, self.said = form, boundary, Transcript()
        self.runs: list[CaseRun] = []
        self.heard = 0, 0  # findings and messages, before the latest case
        self._first_operation = 0  # of the latest case
        self._waiting = iter(cases)
        self._run: CaseRun | None = None
        self._arrays: dict[str, Array] = {}
        self._held: dict[str, Allocation] = {}  # on the device
        self._addresses: dict[str, int] = {}  # on the host

    def to_device(self, address: int, data: Array) -> Array:
        return self.boundary.to_device(address, data)

    def to_host(self, address: int, data: Array) -> Array:
        if self._run:
            self._run.fetched += len(data)
        return self.boundary.to_host(address, data)

    def note(self, launch: Launch, site: HostSite) -> None:
        if self._run:
            self._run.launches.append(launch)
            self._note_lines(self._run.host, launch, site)
            # What kernels print is one more way to the host, so it goes past it.
            self._run.printed += "".join(text for _, text in self._device.printed)
        self._device.printed.clear()

    def _note_lines(self, host: HostCalls, launch: Launch, site: HostSite) -> None:
        device = self._device
        host.launches.append(site.location)
        host.has_crashed = bool(device.coming_fault)
        for array in launch.resident:
            if array.place and (allocation := device.heap.owner(array.place.address)):
                host.arrays[array.name] = allocation.site.location
        for variable in device.symbols.values():
            if fill := variable.history.latest_fill:
                host.arrays[variable.name] = fill.site.location

    def begin(self, device: DeviceState, where: int) -> int:
        has_failed = self.runs and (self._run or self.runs[-1].error)
        if has_failed or not (posed := next(self._waiting, None)):
            return 0
        self._device, self._run, device.sanitize = device, CaseRun(posed), posed.is_sanitized
        self.runs.append(self._run)
        device.refused = None
        self._first_operation = len(device.order.operations)
        self.heard = len(self.said.findings), len(self.said.messages)
        layout = arrays_of(posed.problem)
        self._arrays = layout.blank(posed.inputs, is_zero=not posed.has_values)
        words = {n: _passed(v).view(np.uint64).item() for n, v in scalars_of(posed.problem).items()}
        for known in layout.known(self._arrays):
            name, size = known.name, known.value.nbytes
            words[name] = size  # for the caller's malloc
            if not self.form.is_on_host:
                site = HostSite(Location(CALLER, 0), name=self.form.function)
                held = self._held[name] = device.heap.allocate(size, Kind.DEVICE, name, site)
                if posed.has_values:
                    held.write(0, np.frombuffer(known.value.tobytes(), np.uint8), size)
                if posed.has_values and device.sanitize and not known.is_input:
                    held.unset = np.full(size, UNSET, np.uint8)
                words[name] = held.address
                self._run.arrays.append(known._replace(address=held.address))
        device.give(where, f"{len(self.form.parameters)}Q", *map(words.get, self.form.parameters))
        return _MORE

    def fill(self, device: DeviceState, *words: int) -> None:
        if self.form.is_on_host:
            self._addresses = dict(zip(self.form.parameters, words, strict=False))
            for name, array in self._arrays.items():
                device.process.write(self._addresses.get(name, 0), array.tobytes())

    def end(self, device: DeviceState) -> None:
        run, self._run = self._run, None
        if run is None:
            return
        self._check_arrival(device)
        run.host.refused = device.refused
        run.operations = device.order.operations[self._first_operation :]
        with suppress(CallError):  # a kernel's fault, which has been reported
            device.synchronize()
        layout, found, complaint = arrays_of(run.posed.problem), dict(self._arrays), ""
        for name, before in self._arrays.items() if run.posed.has_values else ():
            if (data := self._taken(device, name)) is None:
                complaint = f"It frees `{name}`, which belongs to its caller."
            elif name in layout.outputs:
                found[name] = data.view(before.dtype).reshape(before.shape)
            elif data.tobytes() != before.tobytes():
                complaint = f"It changes `{name}`, which is only an input. Use scratch memory."
        run.output = layout.joined(found)
        run.hear(self.said, *self.heard)
        run.error = run.error or complaint

    def _check_arrival(self, device: DeviceState) -> None:
        """The caller uses its own arrays as soon as the function has returned."""
        for allocation, touch in device.hazards.unfinished_writes():
            if allocation.kind is Kind.REGISTERED and self.form.is_on_host:
                text = (
                    f"{self.form.function} returns while this may still be writing "
                    f"`{allocation.name}`. Wait for every stream before you return."
                )
                self.said.find("missing-synchronize", touch.operation.site.location, text)

    def salvage(self) -> None:
        """The outputs on the device, of a case in which the program ended."""
        if self._run and self._held and not any(each.freed for each in self._held.values()):
            arrays = self._arrays.items()
            found = {n: self._held[n].data.view(a.dtype).reshape(a.shape) for n, a in arrays}
            self._run.output = arrays_of(self._run.posed.problem).joined(found)

    def _taken(self, device: DeviceState, name: str) -> Array | None:
        if self.form.is_on_host:
            return device.process.read(self._addresses.get(name, 0), self._arrays[name].nbytes)
        if (held := self._held[name]).freed:
            return None
        data = held.data
        device.release(held)
        return data
