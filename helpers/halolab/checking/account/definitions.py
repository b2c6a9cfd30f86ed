"""Lines that run no instruction on the device: macros, constants, arrays' sizes and host code.

They are found in the source, from the names that another line uses.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from halolab.checking.account.ranking import Lead, Sign, best, when
from halolab.compiling.source import Source
from halolab.compiling.text import without_comments
from halolab.compiling.tokens import Directive, Token, Tokens, scan
from halolab.simulator.ptx import Location

GRID, SHARED = (0, "the grid"), (2, "dynamic shared memory")  # by their places in <<< >>>
_DEEPEST = 3
_NO_TYPES = ("return", "else", "case", "do", "sizeof")


class _Definition(NamedTuple):
    name: Token
    words: Sequence[Token]  # of its value
    is_constant: bool


class _File:
    def __init__(self, name: str, text: str) -> None:
        text = without_comments(text)
        pieces = list(scan(text, 0, len(text), Location(name, 1)))
        self.tokens = Tokens([each for each in pieces if isinstance(each, Token)])
        self.indices = {token.start: index for index, token in enumerate(self.tokens)}
        directives = (each for each in pieces if isinstance(each, Directive))
        self.macros = [each.tokens for each in directives if each.word == "define" and each.tokens]

    def on(self, line: Location) -> list[Token]:
        return [token for token in self.tokens if token.location == line]

    def launch(self, line: Location) -> tuple[list[range], list[range]]:
        """The sizes between its `<<<` and `>>>`, and its arguments."""
        tokens = self.tokens
        for index in (self.indices[each.start] for each in self.on(line)):
            if tokens.spell(index, "<", "<", "<"):
                for end in tokens.forwards(index + 3):
                    if tokens.spell(end, ">", ">", ">", "("):
                        return tokens.separated(index + 3, end), tokens.items(end + 3)
        return [], []

    def definition(self, use: Token) -> _Definition | None:
        """None for a parameter or a member, and for a macro that has several."""
        if macros := [each for each in self.macros if each[0].text == use.text]:
            return _Definition(macros[0][0], macros[0][1:], True) if len(macros) == 1 else None
        tokens, start = self.tokens, self.indices.get(use.start)
        if start is None or not use.is_name or tokens[start - 1].text in (".", "->", "::"):
            return None
        for index in tokens.backwards(start):
            if tokens[index].text == use.text and self._declares(index):
                return self._read(index)
            heads_scope = tokens.spell(index, ")", "{") and tokens.partner(index + 1) > start
            if heads_scope and use.text in tokens.words(range(tokens.partner(index), index)):
                return None
        return None

    def _declares(self, index: int) -> bool:
        before, after = self.tokens[index - 1], self.tokens[index + 1].text
        if before.is_name and before.text not in _NO_TYPES:
            return after in ("=", "(", "[", "{")
        return (before.text, after) in ((",", "="), (",", "["), ("*", "="))

    def _read(self, name: int) -> _Definition:
        tokens = self.tokens
        head = tokens.words(range(tokens.find_back(name, ";", "{", "}") + 1, name))
        is_function = tokens.spell(tokens.partner(name + 1), ")", "{")
        value = () if is_function else range(name + 1, tokens.find(name, ",", ";"))
        return _Definition(tokens[name], [tokens[i] for i in value], "constexpr" in head)


@lru_cache(maxsize=8)
def _file(source: Source, name: str) -> _File:
    return _File(name, next((each.text for each in source.files if each.name == name), ""))


def _behind(
    source: Source, user: Lead, words: Sequence[Token], only_constants: bool, depth: int = 0
) -> Iterator[Lead]:
    file = _file(source, user.location.file)
    for use in {each.text: each for each in words if each.is_name and depth < _DEEPEST}.values():
        found = file.definition(use)
        if not found or found.name.start == use.start or (only_constants and not found.is_constant):
            continue
        is_plain = found.words and not any(each.is_name for each in found.words)
        signs = user.signs | {*when(Sign.PLAIN, is_plain)}
        role = f"defines {use.text}, which line {use.location.line} uses"
        if found.name.location != use.location:
            yield Lead(found.name.location, role, signs, user.distance + depth)
        yield from _behind(source, user, found.words, only_constants, depth + 1)


def constants(source: Source, leads: Sequence[Lead]) -> Iterator[Lead]:
    """The macros and constants in the tests and indices of the best lines."""
    for each in best(leads):
        if kind := each.signs & {Sign.TESTS, Sign.INDEXES, Sign.ACCESSES, Sign.ODD_SIZE}:
            words = _file(source, each.location.file).on(each.location)
            signs = kind | {Sign.DEFINES, *(sign for sign in each.signs if sign.points < 0)}
            yield from _behind(source, each._replace(signs=signs), words, True)


def launch(source: Source, line: Location, part: tuple[int, str], *signs: Sign) -> Iterator[Lead]:
    """The line that works out one of a launch's sizes, and those that go into it."""
    file, (position, what) = _file(source, line.file), part
    words = [file.tokens[i] for size in file.launch(line)[0][position : position + 1] for i in size]
    if len(words) == 1 and (variable := file.definition(words[0])):
        line, words = variable.name.location, list(variable.words)
    yield (first := Lead(line, f"sets the size of {what}", frozenset([Sign.SIZES, *signs])))
    yield from _behind(source, first, words, False)


def argument(source: Source, line: Location, position: int, use: str) -> Iterator[Lead]:
    """The definition of the host's variable that is one of a launch's arguments."""
    file = _file(source, line.file)
    words = [i for each in file.launch(line)[1][position : position + 1] for i in each]
    if len(words) == 1 and (found := file.definition(file.tokens[words[0]])):
        signs = frozenset([Sign.SIZES, Sign.ODD_SIZE])
        yield Lead(found.name.location, f"defines {found.name.text}, {use}", signs)


def array(source: Source, name: str, access: Location) -> Iterator[Lead]:
    """The declaration of an array, and the constants in its size. A helper has only a pointer."""
    file, name = _file(source, access.file), name.rpartition("::")[2]
    uses = [each for each in file.tokens if each.text == name]
    nearest = min(uses, key=lambda each: abs(each.location.line - access.line), default=None)
    if nearest and (found := file.definition(nearest)):
        first = Lead(found.name.location, f"declares {name}", frozenset([Sign.SIZES]))
        yield first
        yield from _behind(source, first, found.words, True)
