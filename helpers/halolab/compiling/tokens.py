"""The tokens of C++ text with no comments, and how their brackets pair.

That is enough to find CUDA's few additions to C++, whatever else a file holds.
"""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from halolab.compiling.text import RAW_STRING
from halolab.simulator.ptx import Location

_WORD = (
    rf"{RAW_STRING}|"
    r"""(?:u8|[uUL])?(?<!\\)(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')|"""
    r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+|[\w$]+|::|->|\.\.\.|[<>=!]=|(?!\\\n)\S"
)
_IN_A_DIRECTIVE = re.compile(_WORD, re.S)
_IN_A_FILE = re.compile(
    rf"^[ \t]*+#[ \t]*(?P<word>\w*)(?P<rest>(?:\\\n|[^\n])*+)|{_WORD}|\n", re.M | re.S
)
_LINE = re.compile(r' (\d+) "(.*)"')
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NOWHERE = Location("", 0)
_LONGEST_TEMPLATE_ARGUMENT = 500  # tokens


class Token(NamedTuple):
    text: str
    start: int
    end: int
    location: Location

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


class Directive(NamedTuple):
    word: str  # such as "define"
    rest: str
    start: int
    end: int
    location: Location

    @property
    def tokens(self) -> list[Token]:
        """Those after the word."""
        at, found = self.end - len(self.rest), _IN_A_DIRECTIVE.finditer(self.rest)
        return [Token(each[0], at + each.start(), at + each.end(), self.location) for each in found]


def scan(
    text: str, start: int, end: int, location: Location = _NOWHERE
) -> Iterator[Token | Directive]:
    for match in _IN_A_FILE.finditer(text, start, end):
        if match["word"] is not None:
            yield Directive(match["word"], match["rest"], *match.span(), location)
            if match["word"] == "line" and (marker := _LINE.fullmatch(match["rest"])):
                location = Location(marker[2], int(marker[1]) - 1)
        elif match[0] != "\n":
            yield Token(match[0], *match.span(), location)
        if "\n" in match[0]:
            location = Location(location.file, location.line + match[0].count("\n"))


class Tokens:
    """`<<` and `>>` are two tokens each. An index out of range gives an empty token."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._partners: dict[int, int] = {}
        opened: list[int] = []
        for index, token in enumerate(tokens):
            while token.text == "}" and opened and tokens[opened[-1]].text != "{":
                opened.pop()  # a slip in one function does not spoil the next
            if token.text in _CLOSERS:
                opened.append(index)
            elif opened and token.text == _CLOSERS[tokens[opened[-1]].text]:
                self._partners[index] = opened.pop()
                self._partners[self._partners[index]] = index

    def __len__(self) -> int:
        return len(self._tokens)

    def __iter__(self) -> Iterator[Token]:
        return iter(self._tokens)

    def __getitem__(self, index: int) -> Token:
        return self._tokens[index] if 0 <= index < len(self._tokens) else Token("", 0, 0, _NOWHERE)

    def spell(self, index: int, *texts: str) -> bool:
        return all(self[index + i].text == text for i, text in enumerate(texts))

    def words(self, indices: range | list[int]) -> set[str]:
        return {self[index].text for index in indices}

    def span(self, indices: range) -> tuple[int, int]:
        """Where some tokens lie in the text."""
        return self[indices.start].start, self[indices.stop - 1].end

    def partner(self, index: int) -> int:
        """The bracket that pairs with this one. Any other token is its own partner."""
        return self._partners.get(index, index)

    def forwards(self, start: int, stop: int | None = None) -> Iterator[int]:
        """Indices from `start` on, stepping over what is in brackets, and the closing ones."""
        while start < (len(self) if stop is None else stop):
            yield start
            start = max(start, self.partner(start)) + 1

    def backwards(self, start: int) -> Iterator[int]:
        while start >= 0:
            yield start
            start = min(start, self.partner(start)) - 1

    def find(self, start: int, *texts: str) -> int:
        """The next of these that is not in further brackets; if none, the number of tokens."""
        return next((i for i in self.forwards(start) if self[i].text in texts), len(self))

    def find_back(self, start: int, *texts: str) -> int:
        """Likewise the latest; if none, -1."""
        return next((i for i in self.backwards(start) if self[i].text in texts), -1)

    def outside_angles(self, start: int, stop: int | None = None) -> Iterator[int]:
        """Like `forwards` for a declaration, whose template arguments are stepped over too."""
        depth = 0
        for index in self.forwards(start, stop):
            text = self[index].text
            if text == "<" and self[index - 1].is_name and self._opens_angle(index, depth):
                depth += 1
            elif text == ">" and depth:
                depth -= 1
            elif not depth or text in (";", "{"):
                depth = 0
                yield index

    def _opens_angle(self, opening: int, depth: int) -> bool:
        """It is a comparison unless a `>` is left for it, and for each that it stands within."""
        before = self[opening - 1].text
        if before == "operator" or self[opening + 1].text in ("<", "<="):
            return False
        # Only a template's own parameters can be given values.
        ends = {";", ")", "{", "}"} | (set() if depth or before == "template" else {"="})
        after = (self[i].text for i in islice(self.forwards(opening), _LONGEST_TEMPLATE_ARGUMENT))
        return list(takewhile(lambda text: text not in ends, after)).count(">") > depth

    def separated(self, start: int, stop: int) -> list[range]:
        """What commas separate."""
        commas = [i for i in self.outside_angles(start, stop) if self[i].text == ","]
        edges = zip([start - 1, *commas], [*commas, stop], strict=True)
        return [range(before + 1, after) for before, after in edges if after > before + 1]

    def items(self, opening: int) -> list[range]:
        """What commas separate between a bracket and its partner."""
        return self.separated(opening + 1, self.partner(opening))

    def text_of(self, indices: range) -> str:
        words = " ".join(self[index].text for index in indices)
        return re.sub(r"(?<=\W) | (?=\W)", "", words)
