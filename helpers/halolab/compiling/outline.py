"""The outline of a source: its macros, its declarations, and which of those are device code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from halolab.compiling import arms, declarations
from halolab.compiling.declarations import Declaration
from halolab.compiling.text import Changes, blank
from halolab.compiling.tokens import Directive, Token, Tokens, scan
from halolab.simulator.ptx import Location

IN_MEMORY = {"__device__", "__constant__", "__shared__", "__managed__"}
_DEVICE_WORDS = {"__global__", *IN_MEMORY}


def reached(words: Iterable[str], meanings: Mapping[str, set[str]]) -> set[str]:
    """Some words, with all that they stand for, directly or through others."""
    found = set(words)
    pending = list(found)
    while pending:
        more = meanings.get(pending.pop(), set()) - found
        found |= more
        pending += more
    return found


@lru_cache(maxsize=32)
def of(text: str) -> "Outline":
    """Of a gathered text. Code in an arm of an #if that the compiler skips is not in it."""
    pieces = list(scan(text, 0, len(text)))
    compiled = arms.compiled(text, pieces)
    tokens = Tokens([piece for piece in compiled if isinstance(piece, Token)])
    directives = [piece for piece in pieces if isinstance(piece, Directive)]
    return Outline(text, tokens, directives, *_macros(compiled, tokens))


def _macros(
    pieces: list[Token | Directive], tokens: Tokens
) -> tuple[dict[str, set[str]], set[int]]:
    """The words of each macro, and the indices of the tokens that use one."""
    meanings: dict[str, set[str]] = {}
    takes_arguments: dict[str, bool] = {}  # of those that are defined so far
    uses, index = set(), 0
    for piece in pieces:
        if isinstance(piece, Token):
            if piece.text in takes_arguments and not takes_arguments[piece.text]:
                uses.add(index)
            elif piece.text in takes_arguments and tokens[index + 1].text == "(":
                uses |= {index, index + 1}
            index += 1
        elif piece.word == "undef":
            takes_arguments.pop(piece.rest.strip(), None)
        elif piece.word == "define" and (words := piece.tokens):
            name = words[0].text
            meanings.setdefault(name, set()).update(word.text for word in words[1:])
            takes_arguments[name] = piece.rest.lstrip().startswith(f"{name}(")
    return meanings, uses


@dataclass
class Outline:
    text: str
    tokens: Tokens
    directives: list[Directive] = field(default_factory=list)  # those in skipped arms too
    macros: dict[str, set[str]] = field(default_factory=dict)  # the words of each
    macro_uses: set[int] = field(default_factory=set)  # each name, and the ( of its arguments

    def expanded(self, indices: range | list[int]) -> set[str]:
        """The words of some tokens, and those that their macros may give."""
        used = self.tokens.words([index for index in indices if index in self.macro_uses])
        return self.tokens.words(indices) | reached(used, self.macros)

    @cached_property
    def declarations(self) -> list[Declaration]:
        """All that are not inside a function, in the order of the text."""
        return self.within(None)

    def within(self, parent: Declaration | None) -> list[Declaration]:
        """Those of a class or a namespace, and of all the classes and namespaces in it."""
        found: list[Declaration] = list(self._inside(parent))
        for part in found:
            if part.members is not None:
                found += self._inside(part)
        return sorted(found, key=lambda part: part.indices.start)

    @cached_property
    def outer(self) -> list[Declaration]:
        """Those that stand directly in a file or a namespace."""
        return [part for part in self.declarations if not (part.is_member or part.is_namespace)]

    def _inside(self, parent: Declaration | None) -> Iterator[Declaration]:
        tokens = self.tokens
        start, stop = 0, len(tokens)
        if parent and parent.members:
            start, stop = parent.members + 1, parent.indices.stop
        while start < stop and not (parent and tokens[start].text == "}"):
            if tokens[start + 1].text == ":" and parent and not parent.is_namespace:  # public:
                start += 2
                continue
            limit = self._ends_of_files[tokens[start].location.file]
            part = self._lone_macro(start) or declarations.read(
                tokens, start, limit, self.macro_uses
            )
            part.parent, start = parent, max(part.indices.stop, start + 1)
            if part.head:
                yield part

    @cached_property
    def _ends_of_files(self) -> dict[str, int]:
        """What a header leaves unfinished, such as a macro that is unknown here, ends with it."""
        return {token.location.file: index + 1 for index, token in enumerate(self.tokens)}

    def _lone_macro(self, start: int) -> Declaration | None:
        """One that stands for whole declarations, and so has no semicolon after it."""
        tokens = self.tokens
        is_call = tokens[start + 1].text == "("
        end = tokens.partner(start + 1) + 1 if is_call else start + 1
        if start in self.macro_uses:
            is_whole = bool(self.expanded([start]) & {";", "{", "}"})
        else:  # it may be of a header that is not here, so only the layout can tell
            ends_line = tokens[end].location != tokens[end - 1].location
            is_whole = is_call and tokens[start].text.isupper() and ends_line
        return Declaration(range(start, end), [start]) if is_whole and tokens[end].is_name else None

    def at(self, location: Location | None) -> list[Declaration]:
        """The declarations that have a part of a line."""
        lines = self._lines.get(location, []) if location else []
        return [
            part
            for part in self.declarations
            if any(
                line.start < part.indices.stop and part.indices.start < line.stop for line in lines
            )
        ]

    @cached_property
    def lines(self) -> list[range]:
        """The tokens of each line that has any."""
        tokens = self.tokens
        starts = [i for i in range(len(tokens)) if tokens[i].location != tokens[i - 1].location]
        return list(map(range, starts, [*starts[1:], len(tokens)]))

    @cached_property
    def _lines(self) -> dict[Location, list[range]]:
        found = defaultdict(list)
        for line in self.lines:  # a header may be included twice
            found[self.tokens[line.start].location].append(line)
        return found

    def is_marked(self, part: Declaration) -> bool:
        """Whether it says that it is device code, outside its braces."""
        tokens, indices = self.tokens, list[int]()
        for index in tokens.forwards(part.indices.start, part.indices.stop):
            if tokens[index].text != "{":
                indices += range(index, max(index, tokens.partner(index)) + 1)
            elif tokens.partner(index) == index:
                break
        return bool(self.expanded(indices) & _DEVICE_WORDS)

    def has_device_code(self, part: Declaration) -> bool:
        return bool(self.expanded(part.indices) & _DEVICE_WORDS)

    @cached_property
    def kernels(self) -> list[Declaration]:
        """Each __global__ function that is written out."""
        defined = (part for part in self.outer if part.parameters and part.body)
        return [part for part in defined if "__global__" in self.expanded(part.head)]

    @property
    def kernel_names(self) -> list[str]:
        return list(dict.fromkeys(kernel.name for kernel in self.kernels))

    def blanking(self, parts: Iterable[Declaration]) -> Changes:
        """Changes that take some declarations out, but not the directives inside them."""
        changes: Changes = {}
        for start, end in (self.tokens.span(part.indices) for part in parts):
            for piece in scan(self.text, start, end):
                if isinstance(piece, Token) or "unroll" in piece.rest.split()[:1]:
                    changes[piece.start, piece.end] = blank(self.text[piece.start : piece.end])
        return changes
