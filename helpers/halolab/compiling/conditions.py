"""Preprocessor tests whose answer changes because headers were set aside.

A host library asks which system it is on, gets no answer and stops with #error. That is no fault of
the kernels. An #error about something that they do use stays.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from halolab.base.errors import HalolabError
from halolab.compiling import structure
from halolab.compiling.source import ALIAS, COMPUTED_INCLUDE, NO_HEADER, Source
from halolab.compiling.text import blank

_NAME = re.compile(r"\b(?!defined\b)[A-Za-z_]\w*")
_PARTS = re.compile(r"\s*#\s*(\w*)(.*)", re.S)
_GUARD = re.compile(r"[ \t]*#\s*ifndef\s+(\w+)\s+#\s*define\s+\1[ \t]*\n")
_DECLARES = re.compile(r"#\s*define\s+(\w+)|\btypedef\b[^;]{0,200}?(\w+)\s*;|\b(\w+)\s*=(?!=)")
_OF_THE_SYSTEM = re.compile(r"_\w+|\w+_VERSION|\w+_(MAX|BIT)|WIN(32|64)|\w*(ENDIAN|BYTE_ORDER)")


@dataclass
class _Conditional:
    start: int
    end: int
    tested: set[str]


@dataclass
class _Directive:
    span: range
    word: str
    rest: str
    in_header: bool
    within: list[_Conditional] = field(default_factory=list)  # outermost first


def _read(text: str) -> list[_Directive]:
    found, in_header = [], False
    opened: list[_Conditional] = []
    for line in structure.directives(text):
        parts = _PARTS.match(line[0])
        assert parts
        word, rest = parts.groups()
        if word == "line":
            in_header = f'"{ALIAS}0"' not in rest
        elif word in ("if", "ifdef", "ifndef"):
            tested = [] if _GUARD.match(text, line.start()) else _NAME.findall(rest)
            opened = [*opened[-50:], _Conditional(line.start(), len(text), set(tested))]
        elif word == "elif" and opened:
            opened[-1].tested.update(_NAME.findall(rest))
        elif word == "endif" and opened:
            *opened, closed = opened
            closed.end = line.end()
        found.append(_Directive(range(*line.span()), word, rest, in_header, opened))
    return found


def _vocabulary(text: str) -> set[str]:
    """Every name that device code uses, directly or through macros, constants and types."""
    meanings: dict[str, list[str]] = defaultdict(list)
    pending = ["__CUDA_ARCH__"]
    for name, body in structure.macros(text):
        meanings[name] += _NAME.findall(body)
    for part in structure.outer_declarations(text):
        words = _NAME.findall(text, part.start, part.end)
        (pending if part.is_device else meanings[part.name]).extend(words)
    used: set[str] = set()
    while pending:
        used.add(name := pending.pop())
        pending += meanings.pop(name, [])
    return used


def _in_device_code(text: str, position: int) -> bool:
    parts = structure.outer_declarations(text)
    return any(part.is_device and part.start < position < part.end for part in parts)


def _declared_in(text: str, conditional: _Conditional) -> set[str]:
    found = _DECLARES.findall(text, conditional.start, conditional.end)
    return {name for names in found for name in names}


def excuse(text: str) -> str:
    """Blank the directives that would stop the compiler over something no kernel needs."""
    directives = _read(text)
    errors = [directive for directive in directives if directive.word == "error"]
    used = _vocabulary(text) if errors else set()
    changes = {e.span: "" for e in errors if _is_beside_the_point(text, e, used)}
    macros = {name for name, _ in structure.macros(text)}
    for test in directives:
        called = set(re.findall(r"\b(?!defined\b|__has_)(\w+)\s*\(", test.rest))
        if test.in_header and test.word in ("if", "elif") and called - macros:
            changes[test.span] = f"#{test.word} 0"  # a macro of the system's, as __GNUC_PREREQ
    characters = list(text)
    for span, new in changes.items():
        characters[span.start : span.stop] = new + blank(text[span.start + len(new) : span.stop])
    return "".join(characters)


def _is_beside_the_point(text: str, error: _Directive, used: set[str]) -> bool:
    if NO_HEADER in error.rest or (COMPUTED_INCLUDE in error.rest and error.in_header):
        return not _in_device_code(text, error.span.start)
    tested = {name for conditional in error.within for name in conditional.tested}
    if not tested or used & (tested | _declared_in(text, error.within[-1])):
        return False
    return error.in_header or all(map(_OF_THE_SYSTEM.fullmatch, tested))


def refuse_unknown_macros(source: Source, text: str) -> None:
    """An absent header may have set a macro that device code only tests, or gives a default."""
    if absent := re.search(f"#error {NO_HEADER} (.*)", source.text):
        names = ", ".join(sorted(set(_unknown_macros(text))))
        if names:
            raise HalolabError(
                f"The kernels of {source.name} test {names}, which {absent[1]} may set, and that "
                f"header cannot be read. Put it beside {source.name}, name its folder in "
                "include=[...], or remove the #include if the kernels do not need it."
            )


def _unknown_macros(text: str) -> Iterator[str]:
    used, defined = _vocabulary(text), set()
    for directive in _read(text):
        if directive.word == "define":
            defined.update(_NAME.findall(directive.rest)[:1])
        elif directive.word in ("if", "ifdef", "ifndef"):
            test = directive.within[-1]
            unknown = [n for n in test.tested - defined if not _OF_THE_SYSTEM.fullmatch(n)]
            if unknown and (_in_device_code(text, test.start) or used & _declared_in(text, test)):
                yield from unknown
