"""The tokens of a program's own code, in the output of the preprocessor.

With macros expanded and brackets certain to pair, tokens are enough to find CUDA's few additions
to C++, whatever else the file holds.
"""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from halolab.compiling.text import RAW_STRING
from halolab.simulator.ptx import Location

_MARKER = re.compile(r'^# (\d+) "((?:\\.|[^"\\])*)"([ \d]*)$', re.M)
_TOKEN = re.compile(
    rf"^[ \t]*#[^\n]*|{RAW_STRING}|"
    r"""(?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')|"""
    r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+|[\w$]+|::|->|\.\.\.|\n|\S",
    re.M | re.S,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int
    end: int
    location: Location

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


def _file_of(marker: re.Match[str]) -> str:
    name = codecs.escape_decode(marker[2].encode(errors="surrogateescape"))[0]
    return name.decode(errors="replace").removeprefix("./")


def system_headers(text: str) -> list[str]:
    """Those that the preprocessor entered, ours among them."""
    entering = (marker for marker in _MARKER.finditer(text) if {"1", "3"} <= set(marker[3].split()))
    return list(dict.fromkeys(map(_file_of, entering)))


def own_stretches(text: str) -> Iterator[tuple[int, int, Location]]:
    """What lies between line markers, outside the system's headers and ours."""
    markers, foreign = list(_MARKER.finditer(text)), set(system_headers(text))
    ends = [marker.start() for marker in markers[1:]] + [len(text)]
    for marker, end in zip(markers, ends, strict=False):
        if (file := _file_of(marker)) not in foreign and not file.startswith("<"):
            yield marker.end() + 1, end, Location(file, int(marker[1]))


def _scan(text: str) -> Iterator[Token]:
    for start, end, location in own_stretches(text):
        for match in _TOKEN.finditer(text, start, end):
            if match[0] != "\n" and not match[0].lstrip().startswith("#"):
                yield Token(match[0], match.start(), match.end(), location)
            if "\n" in match[0]:
                location = location._replace(line=location.line + match[0].count("\n"))


class Tokens:
    """`<` and `>` are always tokens of their own. An index out of range gives an empty token."""

    def __init__(self, text: str) -> None:
        self._tokens = list(_scan(text))
        self._nothing = Token("", len(text), len(text), Location("", 0))
        self._partners: dict[int, int] = {}
        opened: list[int] = []
        for index, token in enumerate(self._tokens):
            if token.text in _CLOSERS:
                opened.append(index)
            elif opened and token.text == _CLOSERS[self[opened[-1]].text]:
                self._partners[index] = opened.pop()
                self._partners[self._partners[index]] = index

    def __len__(self) -> int:
        return len(self._tokens)

    def __getitem__(self, index: int) -> Token:
        return self._tokens[index] if 0 <= index < len(self._tokens) else self._nothing

    def spell(self, index: int, *texts: str) -> bool:
        return all(self[index + i].text == text for i, text in enumerate(texts))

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

    def outside_angles(self, start: int, stop: int | None = None) -> Iterator[int]:
        """Like `forwards` for a declaration, whose template arguments are stepped over too."""
        depth = 0
        for index in self.forwards(start, stop):
            text = self[index].text
            if text == "<" and self[index - 1].is_name and self._closes_angle(index):
                depth += 1
            elif text == ">" and depth:
                depth -= 1
            elif not depth:
                yield index

    def _closes_angle(self, opening: int) -> bool:
        if self[opening - 1].text == "operator" or self[opening + 1].text in ("<", "="):
            return False
        after = (self[index].text for index in self.forwards(opening))
        return next((text for text in after if text in (">", ";", ")", "{", "}")), "") == ">"

    def items(self, opening: int) -> list[range]:
        """What the commas separate between a bracket and its partner."""
        closing = self.partner(opening)
        commas = [i for i in self.outside_angles(opening + 1, closing) if self[i].text == ","]
        edges = zip([opening, *commas], [*commas, closing], strict=True)
        return [range(before + 1, after) for before, after in edges if after > before + 1]

    def text_of(self, indices: range) -> str:
        words = " ".join(self[index].text for index in indices)
        return re.sub(r"(?<=\W) | (?=\W)", "", words)
