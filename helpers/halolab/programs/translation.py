"""Turn a preprocessed CUDA file into plain C++ for the host, keeping every line where it is.

A kernel becomes a stand-in that sends its arguments to the simulator, and a device function loses
its body. Each launch, runtime call and device variable is given the number of its HostSite.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from halolab.base.errors import HalolabError
from halolab.compiling import declarations
from halolab.compiling.declarations import Declaration
from halolab.compiling.outline import Outline
from halolab.compiling.text import blank
from halolab.programs import preprocessed, written_sizes
from halolab.simulator.ptx import Location

_MARKERS = ("__global__", "__device__", "__host__", "__constant__", "__managed__")
_BEFORE_AN_EXPRESSION = ("return", "else", "do", "throw", "case")
_CAST = re.compile(r"^(?:\([\w\s:<>,]+\*+\)|\w+_cast<.*>(?=\())")
# Which arguments of a copy may be arrays on the host.
_BUFFERS = {"cudaMemcpy": (0, 1), "cudaMemcpyToSymbol": (1,), "cudaMemcpyFromSymbol": (0,)}
_UNKNOWN_ROOM = "(size_t)-1"


@dataclass(frozen=True)
class HostSite:
    """A place in the program at which the host calls the runtime, or declares device code."""

    location: Location
    unit: int = -1  # which of the program's files, with its headers
    name: str = ""  # of the function or variable
    arguments: tuple[str, ...] = ()  # as written, but for macros and casts
    is_ignored: bool = False  # nothing receives the call's result
    sizes: tuple[written_sizes.WrittenSize, ...] = ()  # for each argument

    def argument(self, position: int) -> str:
        return self.arguments[position] if position < len(self.arguments) else ""


@dataclass(frozen=True)
class Translation:
    text: str
    has_device_code: bool
    names: frozenset[str]  # all that the program's own code uses
    files: frozenset[str]  # that hold it


def _bare(argument: str) -> str:
    """An expression without the casts and brackets around it."""
    while True:
        plain = _CAST.sub("", argument)
        if enclosed := re.fullmatch(r"\(((?:[^()]|\([^()]*\))*)\)", plain):
            plain = enclosed[1]
        if plain == argument:
            return plain
        argument = plain


class Translator:
    """`calls` are the runtime's functions, and `number` gives a site its number.

    `is_variable` asks the device's compiler, which alone can tell what `int total(START);` is.
    """

    def __init__(
        self,
        text: str,
        unit: int,
        calls: Collection[str],
        number: Callable[[HostSite], int],
        is_variable: Callable[[str], bool],
    ) -> None:
        self.text, self.unit, self.calls, self.number = text, unit, calls, number
        self.tokens, self.pragmas = preprocessed.own_code(text)
        self.is_variable = is_variable
        self.emptied: list[range] = []  # the bodies of device code, as places in the text
        self.outline = Outline(text, self.tokens)
        self.before: dict[int, str] = {}  # by token: what to put before it
        self.instead: dict[int, str] = {}
        self.after: dict[int, str] = {}
        self.has_device_code = False

    def run(self) -> Translation:
        tokens = self.tokens
        for index in range(len(tokens)):
            text = tokens[index].text
            if index in self.instead:
                continue
            if text in _MARKERS:
                self._declaration(index)
            elif text in self.calls:
                self._call(index)
            elif tokens.spell(index, "<", "<", "<") and tokens[index - 1].text != "operator":
                self._launch(index)
            elif text == "__noinline__" and tokens[index - 1].text not in ("(", ","):
                self._erase(range(index, index + 1))  # no macro, since the library uses the word
        pieces, done, whole = [], 0, self._without_device_pragmas()
        for index in sorted({*self.before, *self.instead, *self.after}):
            token = tokens[index]
            kept = self.instead.get(index, token.text)
            pieces += [whole[done : token.start], self.before.get(index, ""), kept]
            pieces.append(self.after.get(index, ""))
            done = token.end
        names = frozenset(token.text for token in tokens)
        files = frozenset(token.location.file for token in tokens)
        return Translation("".join([*pieces, whole[done:]]), self.has_device_code, names, files)

    def _without_device_pragmas(self) -> str:
        """Clang refuses a pragma whose loop has gone, and is stricter than nvcc about `unroll`."""
        text = self.text
        for pragma in self.pragmas:
            is_unroll = pragma.rest.lstrip().startswith("unroll")
            if is_unroll or any(pragma.start in body for body in self.emptied):
                text = (
                    text[: pragma.start]
                    + blank(text[pragma.start : pragma.end])
                    + text[pragma.end :]
                )
        return text

    def _erase(self, indices: range) -> None:
        for index in indices:
            self.instead[index] = blank(self.tokens[index].text)

    def _site(self, index: int, name: str, opening: int = -1, is_ignored: bool = False) -> int:
        tokens = self.tokens
        items = tokens.items(opening) if opening >= 0 else []
        arguments = tuple(_bare(tokens.text_of(item)) for item in items)
        sizes = tuple(written_sizes.of(tokens, item) for item in items)
        location = tokens[index].location
        return self.number(HostSite(location, self.unit, name, arguments, is_ignored, sizes))

    # Calls and launches

    def _call(self, name: int) -> None:
        tokens = self.tokens
        first = name - 1 if tokens[name - 1].text == "::" else name
        previous, last = tokens[first - 1], tokens.partner(name + 1)
        is_declared = previous.is_name and previous.text not in _BEFORE_AN_EXPRESSION
        if tokens[name + 1].text != "(" or is_declared or previous.text in (".", "->"):
            return
        starts_statement = previous.text in (";", "{", "}", ")", "else", "do")
        is_ignored = starts_statement and tokens[last + 1].text in (";", ",")
        site = self._site(name, tokens[name].text, name + 1, is_ignored)
        rooms = [_UNKNOWN_ROOM, _UNKNOWN_ROOM]
        for position, argument in enumerate(tokens.items(name + 1)):
            if position in _BUFFERS.get(tokens[name].text.removesuffix("Async"), ()):
                rooms[position] = self._room(argument)
        self.before[first] = f"(halolab_at({site}, {', '.join(rooms)}), "
        self.after[last] = ")"

    def _room(self, argument: range) -> str:
        """C++ for the bytes of the array or variable that an argument names, if it names one."""
        text = _bare(self.tokens.text_of(argument))
        is_named = re.fullmatch(r"&?[A-Za-z_]\w*", text)
        return f"__builtin_object_size((const void*)({text}), 0)" if is_named else _UNKNOWN_ROOM

    def _launch(self, opening: int) -> None:
        """`kernel<<<a, b>>>(c)` becomes `(configure(site, a, b), kernel(c))`."""
        tokens = self.tokens
        ends = (
            index
            for index in tokens.forwards(opening + 3)
            if tokens.spell(index, ">", ">", ">", "(") or tokens[index].text == ";"
        )
        closing = next(ends, opening)
        if tokens[closing].text != ">":
            raise HalolabError(
                f"{tokens[opening].location}: this launch needs >>> and then the kernel's "
                "arguments in brackets, as in kernel<<<grid, block>>>(a, b)."
            )
        first = self._start_of_callee(opening - 1)
        callee = " ".join(tokens[index].text for index in range(first, opening))
        site = self._site(first, callee.replace(" ", ""), closing + 3)
        self._erase(range(first, opening + 3))
        self._erase(range(closing, closing + 3))
        self.instead[opening] = f"(::halolab::configure({site}, "
        self.instead[closing] = f"), {callee}"
        self.after[tokens.partner(closing + 3)] = ")"

    def _start_of_callee(self, last: int) -> int:
        """Steps back over a name such as `ns::kernel<float>`, `table[i]` or `(*pointer)`."""
        tokens, depth, first = self.tokens, 0, last
        for index in tokens.backwards(last):
            token, first = tokens[index], min(index, tokens.partner(index))
            depth += {">": 1, "<": -1}.get(token.text, 0)
            if token.text == "::" and not depth:
                scope = tokens[index - 1]
                if scope.text in _BEFORE_AN_EXPRESSION or not (scope.is_name or scope.text == ">"):
                    break
            is_whole = not depth and (token.is_name or token.text == ")")
            if is_whole and tokens[first - 1].text not in ("::", ".", "->"):
                break
        return first

    # Declarations

    def _declaration(self, marker: int) -> None:
        tokens, part = self.tokens, declarations.read(self.tokens, marker, len(self.tokens))
        start = tokens.find_back(marker, ";", "{", "}", "(") + 1
        words = tokens.words([*range(start, marker), *part.head])
        for index in part.head:
            if tokens[index].text in _MARKERS:
                self._erase(range(index, index + 1))
        if part.parameters and part.body:
            self._function(part.parameters, part.body, words)
        elif not (words & {"extern", "template", "typedef"} or self._is_a_function(part)):
            self._variables(part, "__managed__" in words)

    def _is_a_function(self, part: Declaration) -> bool:
        if part.parameters is None:
            return part.is_function
        ends_declarator = self.tokens[self.tokens.partner(part.parameters) + 1].text in (";", ",")
        return not (ends_declarator and self.is_variable(self._whole_name(part.parameters - 1)))

    def _whole_name(self, name: int) -> str:
        around = (p for p in self.outline.declarations if p.is_namespace and name in p.indices)
        return "::".join([*(part.name for part in around if part.name), self.tokens[name].text])

    def _function(self, parameters: int, body: int, words: set[str]) -> None:
        tokens = self.tokens
        closing = tokens.partner(body)
        if "__global__" in words:
            self.has_device_code = True
            kernel = f"{self.unit}, typeid(halolab_here)"
            names = declarations.parameters(tokens, parameters)
            arguments = "".join(f", {self._passed(name)}" for name in names)
            statements = (
                f"struct halolab_here {{}}; if (!::halolab::identifying({kernel})) "
                f"::halolab::launch({kernel}{arguments});"
            )
        elif words & {"__host__", "constexpr"} or closing == body + 1:
            return
        else:
            site = self._site(parameters - 1, tokens[parameters - 1].text)
            statements = f"::halolab::device_only({site});"
        self._erase(range(body + 1, closing))
        self.emptied.append(range(*tokens.span(range(body, closing + 1))))
        self.after[body] = statements

    def _passed(self, parameter: int | None) -> str:
        """How a kernel's stand-in passes a parameter on."""
        if parameter is None:
            return "::halolab::Unnamed()"
        name, is_pack = self.tokens[parameter].text, self.tokens[parameter - 1].text == "..."
        return f"::halolab::passed<decltype({name})>({name}){'...' if is_pack else ''}"

    def _variables(self, part: Declaration, is_managed: bool) -> None:
        tokens, end = self.tokens, part.indices.stop - 1
        start = tokens.partner(part.members) if part.members else part.indices.start
        for declarator in tokens.separated(start + 1, end):
            if (name := declarations.name_in(tokens, declarator, has_type=True)) is None:
                continue
            self.has_device_code = True
            variable, whole_name = tokens[name].text, self._whole_name(name)
            marks = ("__managed__",) if is_managed else ()
            site = self.number(HostSite(tokens[name].location, self.unit, whole_name, marks))
            self.after[end] = self.after.get(end, "") + (
                f" static const int halolab_variable_{site} = ::halolab::declare_variable("
                f"{site}, (const void*)__builtin_addressof({variable}), sizeof {variable});"
            )
