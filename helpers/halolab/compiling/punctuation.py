"""Find a missing brace or semicolon. A compiler notices one only later, and blames other code.

These are suspicions: `compiler` reports one only if mending it changes what the compiler says.
"""

import re
from typing import NamedTuple

from halolab.compiling import diagnostics, structure
from halolab.compiling.diagnostics import Diagnostic, Row
from halolab.compiling.text import blank, safely_edited, without_literals

_OPENS_A_BLOCK = re.compile(r"(\)|\b(else|do|const|(struct|class|union|namespace)\s+\w+)|=)$")
_FOR_HEADER = re.compile(r"\bfor\s*+\(((?:[^(){}]|\((?:[^(){}]|\([^(){}]*+\))*+\))*+)\)")


class Repair(NamedTuple):
    error: Diagnostic
    text: str  # with the fault mended, and every line where it was


class _Line(NamedTuple):
    row: Row
    code: str
    indent: int  # of the statement that it belongs to


def _lines(text: str) -> list[_Line]:
    """The lines of the user's files that hold code."""
    code = structure.without_directives(without_literals(text))
    lines: list[_Line] = []
    parentheses = 0
    for row in diagnostics.rows(text):
        piece = code[row.span.start : row.span.stop].expandtabs(4)
        if row.file is not None and piece.strip():
            indent = lines[-1].indent if parentheses > 0 else len(piece) - len(piece.lstrip())
            lines.append(_Line(row, piece.strip(), indent))
            parentheses += piece.count("(") - piece.count(")")
    return lines


def _repair(text: str, blamed: _Line, message: str, after: _Line, mark: str) -> Repair:
    end = after.row.span.stop
    return Repair(
        Diagnostic(blamed.row.file, blamed.row.line, message), text[:end] + mark + text[end:]
    )


def missing_semicolon(text: str, error: Diagnostic) -> Repair | None:
    """A semicolon at the end of the code before the line that the compiler complains of."""
    lines = _lines(text)
    places = [(line.row.file, line.row.line) for line in lines]
    index = places.index(error.place) if error.place in places else len(lines)
    if index == 0 or lines[index - 1].code.endswith((";", "{", ",")):
        return None
    before = lines[index - 1]
    return _repair(text, before, "a ; is missing at the end of this line", before, ";")


def short_for_header(text: str) -> Repair | None:
    """A `for` with one semicolon. The compiler may blame a loop around it, which is right."""
    code = without_literals(text)
    macros = {name for name, body in structure.macros(code) if ";" in body}
    for match in _FOR_HEADER.finditer(structure.without_directives(code)):
        if match[1].count(";") != 1 or macros.intersection(re.findall(r"\w+", match[1])):
            continue
        row = next(row for row in diagnostics.rows(text) if match.start() in row.span)
        message = "a ; is missing: `for (start; test; step)` needs two"
        mended = text[: match.start(1)] + ";;" + blank(match[1]) + text[match.end(1) :]
        return Repair(Diagnostic(row.file, row.line, message), mended)
    return None


def unpaired_brace(text: str) -> Repair | None:
    """If the braces do not pair up, the first place where they part from the indentation."""
    lines = _lines(text)
    surplus = sum(line.code.count("{") - line.code.count("}") for line in lines)
    if not surplus or structure.macros_hide_braces(without_literals(text)):
        return None
    return _never_closed(text, lines) if surplus > 0 else _never_opened(text, lines)


def _pairs(lines: list[_Line]) -> list[tuple[int | None, int | None]]:
    """The lines of each { and its }, in the order of closing. An absent one is None."""
    opened: list[int] = []
    pairs: list[tuple[int | None, int | None]] = []
    for index, line in enumerate(lines):
        for brace in re.findall("[{}]", line.code):
            if brace == "{":
                opened.append(index)
            else:
                pairs.append((opened.pop() if opened else None, index))
    return pairs + [(index, None) for index in reversed(opened)]


def _never_closed(text: str, lines: list[_Line]) -> Repair:
    # A { without its own } takes one that is indented less, and so on outwards.
    pairs = [(first, last) for first, last in _pairs(lines) if first is not None]
    unclosed = next(first for first, last in pairs if last is None)
    opening = next(
        first
        for first, last in pairs
        if last is None or (first >= unclosed and lines[last].indent < lines[first].indent)
    )
    end = opening
    while end + 1 < len(lines) and lines[end + 1].indent > lines[opening].indent:
        end += 1
    message = "a } is missing: the { on this line is never closed"
    if end > opening:
        message += f". Going by the indentation, it belongs after line {lines[end].row.line}"
    elif lines[opening].code.endswith("{"):  # nothing is indented, so there is no telling which
        message = "a } is missing: the { on this line, or one after it, is never closed"
    return _repair(text, lines[opening], message, lines[end], "}")


def _never_opened(text: str, lines: list[_Line]) -> Repair:
    # A } without its own { takes one that is indented less, and so on outwards.
    closing = next(
        last
        for first, last in _pairs(lines)
        if last is not None
        and (
            first is None
            or (lines[last].code.startswith("}") and lines[last].indent > lines[first].indent)
        )
    )
    stray, start = lines[closing], closing - 1
    while start >= 0 and lines[start].indent > stray.indent:
        start -= 1
    head = lines[start]
    if 0 <= start < closing - 1 and _OPENS_A_BLOCK.search(head.code):
        message = f"a {{ is missing after this line, to pair with the }} on line {stray.row.line}"
        return _repair(text, head, message, head, "{")
    brace = text.index("}", stray.row.span.start)
    message = "this } closes nothing: it is one too many, or a { is missing before it"
    error = Diagnostic(stray.row.file, stray.row.line, message)
    return Repair(error, safely_edited(text, f"{text[:brace]} {text[brace + 1 :]}"))
