"""Where one element of an output came from."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling import layouts
from halolab.debugging import datatypes, dependence, places, watching
from halolab.debugging.history import Build, Cell, Past, Run, State, Value
from halolab.debugging.launches import shortened
from halolab.debugging.playback import shown
from halolab.simulator.events import Dim3, coordinates
from halolab.simulator.memory import Region
from halolab.simulator.values import Array

Element = tuple[int, ...]
_LISTED = 9  # elements of an array, in text


class Layout(NamedTuple):
    """An array or variable of a launch, as its owner sees it."""

    name: str
    values: Array  # when the launch began

    def elements(self, cell: Cell) -> Iterator[Element]:
        size = self.values.itemsize
        for position in range(cell.offset // size, -(-(cell.offset + cell.size) // size)):
            yield element_at(position, self.values.shape)


def element_at(position: int, shape: Sequence[int]) -> Element:
    return tuple(map(int, np.unravel_index(position, shape)))


def layout_of(run: Run, region: Region) -> Layout:
    if array := run.arrays.get(region.base):
        return Layout(array.name, array.value)
    data, variable = (
        run.first_bytes(region),
        layouts.find_variable(run.launch.compiled, region.name),
    )
    if variable is None:  # it is declared in a function
        return Layout(region.name, data.view(f"u{region.element_size(1)}"))
    return Layout(region.name, data.view(variable.dtype or np.uint8).reshape(variable.shape))


def subscripted(name: str, element: Element) -> str:
    return f"{name}{list(element)}" if element else name


def cell_name(cell: Cell) -> str:
    """Outside its array, or in one whose shape is not known, a cell has one index."""
    if (region := cell.region) is None:
        return "an address in no array"
    if region.space in ("global", "const") and 0 <= cell.offset < region.size:
        layout = layout_of(cell.run, region)
        return subscripted(layout.name, next(layout.elements(cell)))
    if region.space == "shared":
        built = watching.build(cell.run.launch)
        kind = places.declared_type(built, region.name, region.size, region.is_dynamic)
        if kind and 0 <= cell.offset < region.size:
            return datatypes.written(region.name, kind.part_at(cell.offset).path)
    if region.name == "local":
        return "a local variable"
    if region.rows is not None and region.size <= cell.size and not cell.offset:
        return f"`{region.name}`"
    return f"{region.name}[{cell.offset // region.element_size(cell.size)}]"


def who(value: Value) -> str:
    """Such as "thread (1, 5) of block (1, 0)"."""
    launch = value.run.launch
    thread = shortened(coordinates(value.thread, launch.block), launch.block)
    block = shortened(coordinates(value.block, launch.grid), launch.grid)
    of = f" of {launch.entry.name}" * (len(value.run.history.runs) > 1)
    return f"thread {thread} of block {block}{of}"


class Marks(NamedTuple):
    """For a picture of one input: what reached an output, and what should have if that is known."""

    output: str
    name: str
    shape: tuple[int, ...]
    used: set[Element]
    right: set[Element] | None


class Purpose(NamedTuple):
    """What some launches are meant to compute."""

    input: Array
    output: Array  # as they left it
    window: Callable[[Element], set[Element] | None]  # the inputs that should reach an output


@dataclass(frozen=True, repr=False)
class Origin:
    """Print it, or leave it at the end of a cell for a picture too."""

    array: str
    index: Element
    value: Any
    launch: int  # the rest is of the last store to it
    block: Dim3
    thread: Dim3
    file: str
    line: int
    inputs: dict[str, set[Element]]
    shapes: dict[str, tuple[int, ...]]  # of the inputs
    window: dict[str, set[Element]] | None  # what should have reached it, where that is known
    _summary: str = field(compare=False)  # of the store
    _strays: list[str] = field(compare=False)

    def against(self, window: Any = None, *, radius: Any = None, array: str = "") -> "Origin":
        """The same, beside the window that should have reached it in `array`, or the first input.

        Give a `radius` around the element's own index, or slices such as `np.s_[4:7, 16:19]`.
        """
        name = array or next(iter(self.shapes), "")
        if name not in self.shapes:
            reached = ", ".join(self.shapes) or "none"
            raise HalolabError(
                f"`array` must be one that reached this element. Those are: {reached}."
            )
        if (window is None) == (radius is None):
            raise HalolabError("Give a radius, as in against(radius=1), or slices, but not both.")
        shape = self.shapes[name]
        if radius is not None:
            window = _around(self.index, radius, name, shape)
        return replace(self, window={name: _box(window, name, shape)})

    def __repr__(self) -> str:
        lines = [f"  {_listed(name, elements)}" for name, elements in self.inputs.items()]
        lines = lines or ["No input reached it."]
        lines += _against(self.inputs, self.window) if self.window is not None else []
        return "\n".join([self._summary, *lines, *self._strays])


def _around(index: Element, radius: Any, name: str, shape: Element) -> tuple[slice, ...]:
    if not isinstance(radius, int | np.integer) or radius < 0:
        raise HalolabError(f"A radius is a whole number from 0 up, not {radius!r}.")
    if len(index) != len(shape):
        raise HalolabError(
            f"{name} has the shape {shape}, so {list(index)} is no place in it. Give slices."
        )
    return tuple(slice(i - radius, i + radius + 1) for i in index)


def _box(window: Any, name: str, shape: Element) -> set[Element]:
    """Unlike NumPy's, an index below 0 is a ghost cell, as is one past the end."""
    parts = window if isinstance(window, tuple) else (window,)
    try:
        sides = []
        for part, side in zip(parts, shape, strict=True):
            span = part if isinstance(part, slice) else slice(part, part + 1)
            every = range(span.start or 0, side if span.stop is None else span.stop, span.step or 1)
            sides.append([i for i in range(side) if i in every])
    except (TypeError, ValueError):
        raise HalolabError(
            f"{name} has the shape {shape}, so a window needs a slice or an index for each axis, "
            f"not {window!r}. np.s_[4:7, 16:19] makes slices."
        ) from None
    return set(itertools.product(*sides))


def find(history: Past, name: Any, index: Any, purpose: Purpose | None = None) -> Origin:
    run, region = _named(history, name)
    layout = layout_of(run, region)
    element = _checked(layout, index)
    size = layout.values.itemsize
    offset = int(np.ravel_multi_index(element, layout.values.shape)) * size if element else 0

    def question() -> tuple[list[Value | Cell], list[dependence.Source]]:
        held = run.contents(Cell(run, region, offset, size, State.GIVEN))
        return held, list(dependence.leaves(held))

    held, sources = history.ask(question)
    place = subscripted(name, element)
    if not (stores := [each for each in held if isinstance(each, Value)]):
        by = run.launch.entry.name + " or an earlier launch" * (run.number > 0)
        raise HalolabError(f"{place} was never stored: no thread of {by} wrote to it.")
    last = max(stores, key=lambda store: (store.run.number, store.time))
    cells = [each for each in sources if isinstance(each, Cell)]
    inputs, arrays = _inputs(cells)
    results = run.last_bytes(region).view(layout.values.dtype).reshape(layout.values.shape)
    left = (run.last_bytes(region, build).view(results.dtype) for build in Build)
    is_output = purpose and results.size == purpose.output.size
    window = None
    if purpose and is_output and any(starts_with(each, purpose.output) for each in left):
        window = _window(purpose, offset // size, history, arrays)
    verb = "updated it last" if last.entry.instruction.opcode in ("atom", "red") else "stored it"
    kernel = last.run.launch.entry.name
    is_repeated = sum(each.launch.entry.name == kernel for each in history.runs) > 1
    when = f" in launch {last.run.number}" * is_repeated
    return Origin(
        name,
        element,
        _plain(results[element]),
        last.run.number,
        coordinates(last.block, last.run.launch.grid),
        coordinates(last.thread, last.run.launch.block),
        *last.location,
        inputs,
        {each: values.shape for each, values in arrays.items()},
        window,
        f"{place} is {shown(_plain(results[element]))}. {who(last).replace('t', 'T', 1)} {verb}"
        f"{when}, at {last.location}.",
        _strays(cells),
    )


def _plain(value: Any) -> Any:
    """As a step has its variables: a struct is a dict."""
    if value.dtype.names and not value.shape:
        return {name: _plain(value[name]) for name in value.dtype.names}
    return list(map(_plain, value)) if value.shape else value.item()


def _named(history: Past, name: Any) -> tuple[Run, Region]:
    """The array that the last launch to use this name has under it."""
    if not history.runs:
        raise HalolabError("No kernel was launched.")
    for run in reversed(history.runs) if isinstance(name, str) else ():
        for region in run.at_first.regions:
            if region.space == "global" and region.name == name:
                return run, region
        _refuse_other_name(run, name)
    known = dict.fromkeys(array.name for run in history.runs[::-1] for array in run.launch.arrays)
    there = f"The arrays are: {', '.join(known)}." if known else "No kernel was given an array."
    if not isinstance(name, str):
        raise HalolabError(f"Give the array's name, in quotes. {there}")
    raise HalolabError(f"There is no array called {name!r} in global memory. {there}")


def _refuse_other_name(run: Run, name: str) -> None:
    """A parameter may point into the middle of an array, or to one that another has named."""
    for parameter, argument in zip(run.launch.entry.parameters, run.launch.arguments, strict=True):
        if parameter.name != name or not parameter.is_pointer:
            continue
        address = int.from_bytes(argument, "little") if isinstance(argument, bytes) else None
        for base, array in run.arrays.items():
            if array is argument or (array.place and address and address in array.place.span):
                start = ((address or base) - base) // array.value.itemsize
                raise HalolabError(
                    f"In {run.launch.entry.name}, {name} points to {array.name}[{start}]. Ask for "
                    f"the element as one of {array.name}."
                )


def _checked(layout: Layout, index: Any) -> Element:
    name, shape = layout.name, layout.values.shape
    try:
        element = tuple(map(operator.index, index if np.iterable(index) else [index]))
    except TypeError:
        raise HalolabError(f"An element is given by whole numbers, not {index!r}.") from None
    if not shape and element == (0,):
        return ()
    if len(element) != len(shape):
        raise HalolabError(
            f"{name} has the shape {shape}, so an element needs {len(shape)} "
            f"{'index' if len(shape) == 1 else 'indices'}, not {index!r}."
        )
    if any(i not in range(n) for i, n in zip(element, shape, strict=True)):
        raise HalolabError(
            f"{subscripted(name, element)} does not exist: {name} has the shape {shape}, and its "
            "indices start at 0."
        )
    return element


def _inputs(cells: Sequence[Cell]) -> tuple[dict[str, set[Element]], dict[str, Array]]:
    """Elements and arrays by name. Two arrays that kernels call the same get a launch's number."""
    inputs: dict[str, set[Element]] = defaultdict(set)
    arrays: dict[str, Array] = {}
    homes: dict[str, object] = {}
    given = (each for each in cells if each.state is State.GIVEN)
    for cell in sorted(given, key=lambda cell: (cell.run.number, _position(cell))):
        if cell.region and cell.region.space != "param":
            layout, home = layout_of(cell.run, cell.region), cell.run.home(cell.region)
            name = layout.name
            if homes.setdefault(name, home) != home:
                name = f"{name} (launch {cell.run.number})"
            arrays[name] = layout.values
            inputs[name].update(layout.elements(cell))
    return dict(inputs), arrays


def _position(cell: Cell) -> int:
    """Among the kernel's arrays. Variables come last."""
    bases = list(cell.run.arrays)
    return (
        bases.index(cell.region.base) if cell.region and cell.region.base in bases else len(bases)
    )


def starts_with(array: Array, values: Array) -> bool:
    """Whether an array is these values, or a longer one that was filled with them."""
    head = array.reshape(-1)[: values.size]
    is_numbers = head.dtype.kind in "fiu" and head.size == values.size
    return is_numbers and np.array_equal(head, values.reshape(-1), equal_nan=True)


def _window(
    purpose: Purpose, position: int, history: Past, arrays: dict[str, Array]
) -> dict[str, set[Element]] | None:
    """In the array that holds the input, which is added to `arrays` if it was never used."""
    passed = {a.name: a.value for run in history.runs[::-1] for a in run.launch.arrays}
    for name, values in (arrays | passed | arrays).items():
        if starts_with(values, purpose.input):
            if (window := purpose.window(element_at(position, purpose.output.shape))) is None:
                return None
            arrays[name] = values
            positions = (int(np.ravel_multi_index(each, purpose.input.shape)) for each in window)
            return {name: {element_at(each, values.shape) for each in positions}}
    return None


def _listed(name: str, elements: set[Element]) -> str:
    """A box as NumPy's slices, and anything else one by one."""
    lows, highs = (tuple(map(end, zip(*elements, strict=True))) for end in (min, max))
    sides = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    count = f"{len(elements):,} element{'s' * (len(elements) > 1)}"
    if len(elements) == np.prod(sides) and len(elements) > 1:
        spans = (f"{a}:{a + n}" if n > 1 else str(a) for a, n in zip(lows, sides, strict=True))
        return f"{name}[{', '.join(spans)}] ({count})"
    first = ", ".join(subscripted(name, each) for each in sorted(elements)[:_LISTED])
    return f"{first}, ... ({count})" if len(elements) > _LISTED else first


def _against(inputs: Mapping[str, set[Element]], window: Mapping[str, set[Element]]) -> list[str]:
    lines = []
    for name, right in window.items():
        used = inputs.get(name, set())
        lines += [f"Outside its window: {_listed(name, used - right)}."] if used - right else []
        lines += [f"Never used: {_listed(name, right - used)}."] if right - used else []
    return lines or [f"Those of `{' and '.join(window)}` are exactly its window."]


def _strays(cells: Sequence[Cell]) -> list[str]:
    """What reached it that is no input."""
    kinds = {State.UNSET: "memory that nothing had written, in", State.OUTSIDE: "a read outside"}
    lines = []
    for state, what in kinds.items():
        regions = {each.region for each in cells if each.state is state}
        if names := sorted({each.name if each else "any array" for each in regions}):
            lines.append(f"It also took in {what} {', '.join(names)}.")
    return lines
