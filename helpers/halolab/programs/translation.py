"""Turn a preprocessed CUDA file into plain C++ for the host, keeping every line where it is.

A kernel becomes a stand-in that sends its arguments to the simulator, and a device function loses
its body. Each launch, runtime call and device variable is given the number of its Site.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from halolab.base.errors import HalolabError
from halolab.programs import written_sizes
from halolab.programs.tokens import Tokens
from halolab.simulator.ptx import Location

_MARKERS = ("__global__", "__device__", "__host__", "__constant__", "__managed__")
_TAKES_BRACKETS = ("__attribute__", "alignas", "decltype", "__typeof__", "noexcept", "throw")
_QUALIFIERS = {"const", "volatile", "struct", "class", "enum", "union", "typename", "register"}
_QUALIFIERS |= {"__restrict__", "__restrict"}
_TYPE_WORDS = {"void", "bool", "char", "short", "int", "long", "float", "double"}
_TYPE_WORDS |= {"signed", "unsigned"}
_BEFORE_AN_EXPRESSION = ("return", "else", "do", "throw", "case")
_CAST = re.compile(r"^(?:\([\w\s:<>,]+\*+\)|\w+_cast<.*>(?=\())")
# Which arguments of a copy may be arrays on the host.
_BUFFERS = {"cudaMemcpy": (0, 1), "cudaMemcpyToSymbol": (1,), "cudaMemcpyFromSymbol": (0,)}
_UNKNOWN_ROOM = "(size_t)-1"


@dataclass(frozen=True)
class Site:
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


def translate(
    text: str,
    unit: int,
    calls: Collection[str],
    number: Callable[[Site], int],
    is_variable: Callable[[str], bool],
) -> Translation:
    """`calls` are the runtime's functions, and `number` gives a site its number.

    `is_variable` asks the device's compiler, which alone can tell what `int total(START);` is.
    """
    return _Translator(text, unit, calls, number, is_variable).run()


class _Translator:
    def __init__(
        self,
        text: str,
        unit: int,
        calls: Collection[str],
        number: Callable[[Site], int],
        is_variable: Callable[[str], bool],
    ) -> None:
        self.text, self.unit, self.calls, self.number = text, unit, calls, number
        self.tokens, self.is_variable = Tokens(text), is_variable
        self.before: dict[int, str] = {}  # by token: what to put before it
        self.instead: dict[int, str] = {}
        self.after: dict[int, str] = {}
        self.namespaces: list[tuple[range, str]] = []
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
            elif text == "namespace":
                self._namespace(index)
        pieces, done = [], 0
        for index in sorted({*self.before, *self.instead, *self.after}):
            token = tokens[index]
            kept = self.instead.get(index, token.text)
            pieces += [self.text[done : token.start], self.before.get(index, ""), kept]
            pieces.append(self.after.get(index, ""))
            done = token.end
        names = frozenset(tokens[index].text for index in range(len(tokens)))
        files = frozenset(tokens[index].location.file for index in range(len(tokens)))
        return Translation("".join([*pieces, self.text[done:]]), self.has_device_code, names, files)

    def _erase(self, indices: range) -> None:
        for index in indices:
            self.instead[index] = re.sub(r"[^\n]", " ", self.tokens[index].text)

    def _site(self, index: int, name: str, opening: int = -1, is_ignored: bool = False) -> int:
        tokens = self.tokens
        items = tokens.items(opening) if opening >= 0 else []
        arguments = tuple(_bare(tokens.text_of(item)) for item in items)
        sizes = tuple(written_sizes.of(tokens, item) for item in items)
        location = tokens[index].location
        return self.number(Site(location, self.unit, name, arguments, is_ignored, sizes))

    def _namespace(self, keyword: int) -> None:
        tokens = self.tokens
        ends = (i for i in tokens.forwards(keyword) if tokens[i].text in ("{", ";"))
        opening = next(ends, keyword)
        if name := tokens.text_of(range(keyword + 1, opening)):
            self.namespaces.append((range(opening, tokens.partner(opening)), name))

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
        tokens = self.tokens
        edges = (i for i in tokens.backwards(marker) if tokens[i].text in (";", "{", "}", "("))
        start = next(edges, -1) + 1
        head = []  # up to the parameters of a function, or the first variable's end
        for index in tokens.outside_angles(marker):
            head.append(index)
            is_operator = "operator" in (tokens[index - 1].text, tokens[index - 2].text)
            if self._opens_parameters(index) or tokens[index].text in (";", "{"):
                break
            if (
                tokens[index].text == "="
                and not is_operator
                and tokens[index - 3].text != "operator"
            ):
                break
        words = {tokens[index].text for index in range(start, head[-1])}
        for index in head:
            if tokens[index].text in _MARKERS:
                self._erase(range(index, index + 1))
        if tokens[head[-1]].text == "(":
            self._function(head[-1], words)
        elif not words & {"extern", "template", "typedef"}:
            self._variables(marker, "__managed__" in words)

    def _opens_parameters(self, index: int) -> bool:
        tokens = self.tokens
        if tokens[index].text != "(" or tokens[index - 1].text in (*_TAKES_BRACKETS, "operator"):
            return False
        declares_pointer = tokens[index + 1].text == "*" or tokens[index - 1].text == ")"
        is_operator = tokens.spell(index - 3, "operator", "(", ")")
        return is_operator or not (declares_pointer or self._opens_a_value(index))

    def _opens_a_value(self, index: int) -> bool:
        ends_declarator = self.tokens[self.tokens.partner(index) + 1].text in (";", ",")
        return ends_declarator and self.is_variable(self._whole_name(index - 1))

    def _whole_name(self, name: int) -> str:
        scopes = [scope for inside, scope in self.namespaces if name in inside]
        return "::".join([*scopes, self.tokens[name].text])

    def _function(self, parameters: int, words: set[str]) -> None:
        tokens = self.tokens
        if (body := self._body(parameters)) is None:
            return
        closing = tokens.partner(body)
        if "__global__" in words:
            self.has_device_code = True
            kernel = f"{self.unit}, typeid(halolab_here)"
            arguments = "".join(f", {self._passed(item)}" for item in self._declared(parameters))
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
        self.after[body] = statements

    def _body(self, parameters: int) -> int | None:
        """The brace that opens a function's body, after any constructor's list of members."""
        tokens, in_list = self.tokens, False
        for index in tokens.forwards(parameters):
            text = tokens[index].text
            in_list = in_list or text == ":"
            if text == "{" and (not in_list or tokens[index - 1].text in (")", "}")):
                return index
            if text in (";", "="):
                break
        return None

    def _declared(self, parameters: int) -> list[range]:
        return [i for i in self.tokens.items(parameters) if self.tokens.text_of(i) != "void"]

    def _passed(self, parameter: range) -> str:
        """How a kernel's stand-in passes a parameter on."""
        tokens = self.tokens
        if (name := self._name_in(parameter)) is None:
            return "::halolab::Unnamed()"
        passed = f"::halolab::passed<decltype({tokens[name].text})>({tokens[name].text})"
        return passed + ("..." if tokens[name - 1].text == "..." else "")

    def _name_in(self, declarator: range, has_type: bool = False) -> int | None:
        """The name that is being declared. `has_type`: the type came before these tokens."""
        tokens, name = self.tokens, None
        for index in tokens.outside_angles(declarator.start, declarator.stop):
            token = tokens[index]
            if token.text in ("=", "{"):
                break
            if token.text == "(" and tokens[index - 1].text not in _TAKES_BRACKETS:
                inner = range(index + 1, tokens.partner(index))
                return name or self._name_in(inner, has_type=True)
            if token.text in ("decltype", "__typeof__"):
                has_type = True
            elif token.is_name and token.text not in (*_QUALIFIERS, *_TAKES_BRACKETS, *_MARKERS):
                is_type = token.text in _TYPE_WORDS or tokens[index - 1].text == "::"
                name = index if has_type and not is_type else None
                has_type = True
        return name

    def _variables(self, marker: int, is_managed: bool) -> None:
        tokens = self.tokens
        end = next((i for i in tokens.forwards(marker) if tokens[i].text == ";"), marker)
        for name in self._variable_names(marker, end):
            self.has_device_code = True
            variable, whole_name = tokens[name].text, self._whole_name(name)
            marks = ("__managed__",) if is_managed else ()
            site = self.number(Site(tokens[name].location, self.unit, whole_name, marks))
            self.after[end] = self.after.get(end, "") + (
                f" static const int halolab_variable_{site} = ::halolab::declare_variable("
                f"{site}, (const void*)__builtin_addressof({variable}), sizeof {variable});"
            )

    def _variable_names(self, marker: int, end: int) -> Iterator[int]:
        tokens = self.tokens
        outer = list(tokens.outside_angles(marker, end))
        start = marker
        if tokens[marker + 1].text in ("struct", "union"):  # its members may be listed here
            braces = [i for i in outer if tokens[i].text == "{" and i <= marker + 3]
            start = tokens.partner(braces[0]) if braces else start
        commas = [i for i in outer if tokens[i].text == ","]
        for before, after in zip([start, *commas], [*commas, end], strict=True):
            if (name := self._name_in(range(before + 1, after), has_type=True)) is not None:
                yield name
