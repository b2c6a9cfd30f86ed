"""Set aside what only the host needs, until the compiler accepts the rest."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from halolab.compiling import conditions, diagnostics, outline, supplied
from halolab.compiling.declarations import Declaration
from halolab.compiling.diagnostics import Diagnostic
from halolab.compiling.outline import Outline
from halolab.compiling.source import MAIN, Source
from halolab.compiling.text import Changes, edited
from halolab.compiling.toolchain import compile_text

_BULKY = 50_000  # characters: such a header is a library, and is first tried without
_LAMBDA = re.compile(r"\]\s*(?:\([^()]*\bauto\b|__device__|__host__)")
_LAMBDA_MARKS = re.compile(r"(?<=[^\]]\])(?:[ \t]*__(?:host|device)__)+(?=\s*[({])")
_FAILED_ASSERTION = re.compile(r"static.assert(ion)? failed")
# A declaration with one of these words may be of use to a kernel, though it is not marked.
_MAY_BE_SHARED = {"const", "struct", "class", "union", "enum", "typedef", "using", "namespace"}
_MAY_BE_SHARED |= {"static_assert", "template"}
_Dropped = dict[Declaration, Diagnostic | None]  # with the compiler's complaint, if any


class Attempt(NamedTuple):
    text: str  # without the host code
    ptx: str | None
    errors: list[Diagnostic]
    note: str = ""


def set_aside(source: Source) -> Attempt:
    whole = outline.of(source.text)
    if library := _bulky_headers(whole):
        attempt = _without(source, whole, library)
        missing = diagnostics.quoted_names(attempt.errors)
        wanted = any(missing & whole.tokens.words(part.indices) for part in library)
        if attempt.ptx or (missing and not wanted):
            return attempt
    return _without(source, whole, [])


def _bulky_headers(whole: Outline) -> list[Declaration]:
    """The declarations of each large header that has no device code."""
    by_file = defaultdict(list)
    for part in whole.declarations:
        if part.parent is None:
            by_file[whole.tokens[part.indices.start].location.file].append(part)
    found = []
    for file, parts in by_file.items():
        size = sum(len(range(*whole.tokens.span(part.indices))) for part in parts)
        if file != MAIN and size > _BULKY and not any(map(whole.has_device_code, parts)):
            found += parts
    return found


def _without(source: Source, whole: Outline, library: list[Declaration]) -> Attempt:
    """Drop host functions and variables, then whatever else unmarked the compiler rejects."""
    unmarked = [part for part in whole.declarations if _can_go(whole, part)]
    dropped: _Dropped = dict.fromkeys([*library, *(p for p in unmarked if _is_host(whole, p))])
    changes = conditions.excuses(source, whole) | _marks_mended(whole, unmarked)
    changes |= whole.blanking(dropped)
    head, candidates = "", set(unmarked)
    while True:
        text = head + edited(source.text, changes)
        output = compile_text(text)
        if output.ptx is not None:
            return Attempt(text, output.ptx, [])
        errors = diagnostics.parse(output.log)
        rejected = {
            part: error
            for error in reversed(errors)
            for part in _blamed(whole, error)
            if part in candidates and part not in dropped
        }
        if rejected:
            dropped |= rejected
            changes |= whole.blanking(rejected)
        elif not head and _LAMBDA.search(text):
            head = supplied.UNMARKED_IS_DEVICE
        else:
            return Attempt(text, None, *_causes(errors, dropped))


def _can_go(whole: Outline, part: Declaration) -> bool:
    """Stray marks stay. So does a member that holds data, or its class would change its layout."""
    first = whole.tokens[part.indices.start]
    if not (first.is_name or first.text in ("::", "[", "~")):
        return False
    if part.is_namespace:
        return not whole.has_device_code(part)
    holds_data = (
        part.is_member and not part.is_function and "static" not in whole.expanded(part.head)
    )
    return not (holds_data or whole.is_marked(part))


def _is_host(whole: Outline, part: Declaration) -> bool:
    """Whether it is certainly of no use to a kernel. Otherwise only the compiler can tell."""
    words = whole.expanded(part.head)
    is_all_macros = whole.macro_uses.issuperset(part.head)
    if part.is_namespace or is_all_macros or "constexpr" in words:
        return False
    if part.body is not None:
        return True
    if part.is_member and part.is_function:
        return "=" not in whole.tokens.words(part.indices[-3:])  # as in `= default;`
    return not words & _MAY_BE_SHARED


def _blamed(whole: Outline, error: Diagnostic) -> list[Declaration]:
    """A namespace answers only for the lines that nothing in it has."""
    if _FAILED_ASSERTION.match(error.message):  # the compiler understood it, and it is false
        return []
    parts = whole.at(error.location)
    return [part for part in parts if not part.is_namespace] or parts[-1:]


def _marks_mended(whole: Outline, unmarked: Iterable[Declaration]) -> Changes:
    """As under nvcc, kernels may call constexpr functions, and lambdas may be marked."""
    changes = {marks.span(): "" for marks in _LAMBDA_MARKS.finditer(whole.text)}
    for part in unmarked:
        for word in (whole.tokens[index] for index in part.head):
            if part.is_function and word.text == "constexpr":
                changes[word.start, word.end] = "__host__ __device__ constexpr"
    return changes


def _causes(errors: list[Diagnostic], dropped: _Dropped) -> tuple[list[Diagnostic], str]:
    """A kernel may have needed something that was dropped: say what was wrong with that."""
    missing, note = diagnostics.quoted_names(errors), ""
    for part, reason in dropped.items():
        if part.name in missing and reason:
            errors = [reason, *errors]
        elif part.name in missing:
            note = (
                f"`{part.name}` is host code, which kernels cannot use. Mark a function "
                "__device__; make a variable const or pass it as an argument."
            )
    return errors, note
