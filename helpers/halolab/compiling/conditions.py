"""Preprocessor tests whose answer changes because headers were set aside.

A host library asks which system it is on, gets no answer and stops with #error. That is no fault of
the kernels. An #error about something that they do use stays.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from halolab.base.errors import HalolabError
from halolab.compiling import arms, outline
from halolab.compiling.outline import Outline
from halolab.compiling.source import COMPUTED_INCLUDE, MAIN, Source
from halolab.compiling.text import Changes
from halolab.compiling.tokens import Directive

_NAME = re.compile(r"\b(?!defined\b)[A-Za-z_]\w*")
_CALLED = re.compile(r"\b(?!defined\b|__has_)(\w+)\s*\(")
_GUARD = re.compile(r"[ \t]*#\s*ifndef\s+(\w+)\s+#\s*define\s+\1[ \t]*\n")
_DECLARES = re.compile(r"#\s*define\s+(\w+)|\btypedef\b[^;]{0,200}?(\w+)\s*;|\b(\w+)\s*=(?!=)")
_OF_THE_SYSTEM = re.compile(r"_\w+|\w+_VERSION|\w+_(MAX|BIT)|WIN(32|64)|\w*(ENDIAN|BYTE_ORDER)")


@dataclass
class _Conditional:
    start: int
    end: int
    tested: set[str]


class _Dependence:
    """What the device code of a text depends on."""

    def __init__(self, whole: Outline) -> None:
        self.text, self.spans = whole.text, []
        meanings, used = defaultdict(set, whole.macros), {"__CUDA_ARCH__"}
        for part in whole.outer:
            span = whole.tokens.span(part.indices)
            names = set(_NAME.findall(whole.text, *span))  # with those in its own #ifs
            if whole.has_device_code(part):
                self.spans.append(range(*span))
                used |= names
            else:
                meanings[part.name] = meanings[part.name] | names
        self.names = outline.reached(used, meanings)  # through macros, constants and types

    def holds(self, directive: Directive) -> bool:
        return any(directive.start in span for span in self.spans)

    def needs_a_name_from(self, conditional: _Conditional) -> bool:
        declared = _DECLARES.findall(self.text, conditional.start, conditional.end)
        return any(self.names.intersection(names) for names in declared)


def _nested(whole: Outline) -> list[tuple[Directive, list[_Conditional]]]:
    """Each directive, and the conditionals that it is in, outermost first."""
    found = []
    opened: list[_Conditional] = []
    for line in whole.directives:
        if line.word in arms.OPENING:
            tested = [] if _GUARD.match(whole.text, line.start) else _NAME.findall(line.rest)
            opened = [*opened[-50:], _Conditional(line.start, len(whole.text), set(tested))]
        elif line.word == "elif" and opened:
            opened[-1].tested.update(_NAME.findall(line.rest))
        elif line.word == "endif" and opened:
            *opened, closed = opened
            closed.end = line.end
        found.append((line, opened))
    return found


def excuses(source: Source, whole: Outline) -> Changes:
    """Take out the directives that would stop the compiler over something no kernel needs."""
    changes, device = {}, _Dependence(whole)
    absent = {header.required_at for header in source.absent}
    for line, within in _nested(whole):
        in_header, breaks = line.location.file != MAIN, "\n" * line.rest.count("\n")
        if line.word in ("if", "elif") and in_header:
            if set(_CALLED.findall(line.rest)) - whole.macros.keys():  # such as __GNUC_PREREQ
                changes[line.start, line.end] = f"#{line.word} 0{breaks}"
        elif line.word == "error":
            if line.location in absent or (in_header and line.rest.strip() == COMPUTED_INCLUDE):
                matters = device.holds(line)
            else:
                matters = _is_about(device, within, in_header)
            if not matters:
                changes[line.start, line.end] = breaks
    return changes


def _is_about(device: _Dependence, within: list[_Conditional], in_header: bool) -> bool:
    tested = {name for conditional in within for name in conditional.tested}
    if not tested or device.names & tested or device.needs_a_name_from(within[-1]):
        return True
    return not (in_header or all(map(_OF_THE_SYSTEM.fullmatch, tested)))


def refuse_unknown_macros(source: Source, text: str) -> None:
    """An absent header may have set a macro that device code only tests, or gives a default."""
    header = next((header.name for header in source.absent if header.required_at), None)
    if header and (names := ", ".join(sorted(set(_unknown_macros(outline.of(text)))))):
        raise HalolabError(
            f"The kernels of {source.name} test {names}, which {header} may set, and that "
            f"header cannot be read. Put it beside {source.name}, name its folder in "
            "include=[...], or remove the #include if the kernels do not need it."
        )


def _unknown_macros(whole: Outline) -> Iterator[str]:
    device, defined = _Dependence(whole), set()
    for line, within in _nested(whole):
        if line.word == "define":
            defined.update(_NAME.findall(line.rest)[:1])
        elif line.word in arms.OPENING:
            unknown = [n for n in within[-1].tested - defined if not _OF_THE_SYSTEM.fullmatch(n)]
            if unknown and (device.holds(line) or device.needs_a_name_from(within[-1])):
                yield from unknown
