"""Set aside what only the host needs, until the compiler accepts the rest."""

import re
from collections import defaultdict
from typing import NamedTuple

from halolab.compiling import conditions, diagnostics, structure, supplied
from halolab.compiling.diagnostics import Diagnostic
from halolab.compiling.structure import Declaration
from halolab.compiling.text import blank, without_literals
from halolab.compiling.toolchain import compile_text

_BULKY = 50_000  # characters: such a header is a library, and is first tried without
_LAMBDA = re.compile(r"\]\s*(?:\([^()]*\bauto\b|__device__|__host__)")
_LAMBDA_MARKS = re.compile(r"(?<=[^\]]\])(?:\s*__(?:host|device)__)+(?=\s*[({])")
_Dropped = dict[Declaration, Diagnostic | None]  # with the compiler's complaint, if any


class Attempt(NamedTuple):
    text: str  # what compiled; after a failure, the text with its host code
    ptx: str | None
    errors: list[Diagnostic]
    device_text: str
    note: str = ""


def set_aside(whole: str) -> Attempt:
    """Drop host declarations one by one, and a header whole where that does not work."""
    headers = _host_headers(whole)

    def without(files: set[int]) -> Attempt:
        text = structure.set_aside(whole, [part for file in files for part in headers[file]])
        return _by_declaration(conditions.excuse(text))

    bulky = {f for f, parts in headers.items() if sum(p.end - p.start for p in parts) > _BULKY}
    if bulky and not _needs(attempt := without(bulky), whole, headers, bulky):
        gone = bulky
    else:
        gone, attempt = set(), without(set())
    while blamed := {f for f in headers if any(e.file == f for e in attempt.errors)} - gone:
        gone = gone | blamed
        if _needs(further := without(gone), whole, headers, blamed):
            break
        attempt = further
    return attempt


def _needs(
    attempt: Attempt, whole: str, headers: dict[int, list[Declaration]], files: set[int]
) -> bool:
    """Whether an attempt may have failed for want of these headers."""
    if attempt.ptx:
        return False
    code = " ".join(whole[part.start : part.end] for file in files for part in headers[file])
    missing = diagnostics.quoted_names(attempt.errors)
    return not missing or not missing.isdisjoint(re.findall(r"\w+", code))


def _host_headers(text: str) -> dict[int, list[Declaration]]:
    """The stretches of each header that has no device code and is included outside all braces."""
    code = structure.without_directives(without_literals(text))
    device = structure.device_words(text)
    stretches: dict[int, list[Declaration]] = defaultdict(list)
    kept, depths = {0}, defaultdict[int, int](int)
    for file, span in diagnostics.stretches(text):
        piece = code[span.start : span.stop]
        if not device.isdisjoint(re.findall(r"\w+", piece)):
            kept.add(file)
        if any(depth > 0 for other, depth in depths.items() if other in kept - {file}):
            kept.add(file)
        depths[file] += piece.count("{") - piece.count("}")
        stretches[file].append(Declaration(span.start, span.stop, True))
    return {file: parts for file, parts in stretches.items() if file not in kept}


def _by_declaration(whole: str) -> Attempt:
    """Drop host functions and variables, then whatever else unmarked the compiler rejects."""
    unmarked = structure.unmarked_declarations(whole)
    dropped: _Dropped = {part: None for part in unmarked if part.is_host}
    plain = _LAMBDA_MARKS.sub(lambda marks: blank(marks[0]), whole)
    shared, head = structure.share_constexpr(plain, unmarked), structure.SHARED_CONSTEXPR
    while True:
        text = structure.set_aside(shared, list(dropped))
        output = compile_text(head + text)
        if output.ptx is not None:
            return Attempt(head + text, output.ptx, [], head + text)
        errors = diagnostics.parse(output.log)
        if rejected := _rejected(text, errors, unmarked, dropped):
            dropped |= rejected
        elif supplied.UNMARKED_IS_DEVICE not in head and _LAMBDA.search(text):
            head += supplied.UNMARKED_IS_DEVICE
        else:
            errors, note = _causes(whole, errors, dropped)
            return Attempt(whole, None, errors, head + text, note)


def _rejected(
    text: str, errors: list[Diagnostic], unmarked: list[Declaration], dropped: _Dropped
) -> _Dropped:
    rejected: _Dropped = {}
    for error in reversed(errors):
        if not (line := diagnostics.position(text, error)):
            continue
        parts = [part for part in unmarked if part.start < line.stop and line.start < part.end]
        is_lambda = _LAMBDA.search(text, line.start, line.stop)
        if call := structure.macro_call_at(text, line):
            parts = [call]
        elif set(parts) <= set(dropped) and "host function" in error.message and not is_lambda:
            parts = list(filter(None, [structure.function_at(text, line)]))
        rejected |= {part: error for part in parts if part not in dropped}
    return rejected


def _causes(
    whole: str, errors: list[Diagnostic], dropped: _Dropped
) -> tuple[list[Diagnostic], str]:
    """A kernel may have needed something that was dropped: say what was wrong with that."""
    missing, note = diagnostics.quoted_names(errors), ""
    for part, reason in dropped.items():
        name = structure.declared_name(whole[part.start : part.end])
        if name in missing and reason:
            errors = [reason, *errors]
        elif name in missing:
            note = (
                f"`{name}` is host code, which kernels cannot use. Mark a function __device__; "
                "make a variable const or pass it as an argument."
            )
    return errors, note
