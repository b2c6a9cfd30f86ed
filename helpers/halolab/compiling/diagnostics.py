"""Turn a compiler's log into a message about the user's own files."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from halolab.base.errors import HalolabError
from halolab.compiling.source import ALIAS, Source

_ERROR = re.compile(
    rf"^(?:.*{ALIAS}(\d+)[(:](\d+)(?:\)|:\d+)|.*?): "
    r"(?:catastrophic |fatal )?error(?: #[\w-]+)?: (.*)$",
    re.M,
)
# An error in a template of a header, up to the first of the user's lines that led to it.
_IN_A_HEADER = re.compile(
    rf"^(?!.*{ALIAS}\d)\S.*?: error: (.*)(?:(?!: error: )[\s\S])*?"
    rf"(?:at line (\d+) of \S*{ALIAS}(\d+)|{ALIAS}(\d+):(\d+):\d+: note)",
    re.M,
)
# The compilers list many overloads of these, and do not say what they have in common.
_ARGUMENTS_OF = {
    "mma_sync": "mma_sync takes an accumulator, a matrix_a, a matrix_b and an accumulator, in that "
    "order and of one shape.",
    "store_matrix_sync": "store_matrix_sync takes a pointer to the accumulator's type, the "
    "accumulator and a pitch, and needs mem_row_major or mem_col_major too.",
}
_AS_A_VARIABLE = re.compile(r'does not apply here|namespace scope variable|incomplete type "void"')
SHOWN = 5
_QUOTED_CHARACTERS = 200


class Diagnostic(NamedTuple):
    file: int | None  # index into Source.files
    line: int
    message: str

    @property
    def place(self) -> tuple[int | None, int]:
        return self.file, self.line


def _at_the_users_line(found: re.Match[str]) -> str:
    file, line = found[3] or found[4], found[2] or found[5]
    return f"{ALIAS}{file}({line}): error: {found[1]}\n"


def parse(log: str) -> list[Diagnostic]:
    log = _IN_A_HEADER.sub(_at_the_users_line, log)
    found = (
        Diagnostic(
            int(file) if file else None, int(line or 0), text.removeprefix("#error directive: ")
        )
        for file, line, text in _ERROR.findall(log)
    )
    return list(dict.fromkeys(found)) or [Diagnostic(None, 0, log.strip())]


class Row(NamedTuple):
    """A line of the gathered text, and where in the user's files it came from."""

    file: int | None
    line: int
    span: range


def rows(text: str) -> Iterator[Row]:
    file, line, offset = None, 0, 0
    for row in text.split("\n"):
        if marker := re.match(rf'#line (\d+) "{ALIAS}(\d+)"', row):
            line, file = int(marker[1]) - 1, int(marker[2])
        else:
            yield Row(file, line, range(offset, offset + len(row)))
        line, offset = line + 1, offset + len(row) + 1


def stretches(text: str) -> Iterator[tuple[int, range]]:
    """The gathered text in runs, each with the file that it came from."""
    markers = list(re.finditer(rf'^#line \d+ "{ALIAS}(\d+)"', text, re.M))
    ends = [*(marker.start() for marker in markers[1:]), len(text)]
    for marker, end in zip(markers, ends, strict=True):
        yield int(marker[1]), range(marker.end(), end)


def quoted_names(errors: list[Diagnostic]) -> set[str]:
    return {name for error in errors for name in re.findall(r"[\"'](\w+)[\"']", error.message)}


def position(text: str, error: Diagnostic) -> range:
    """Where a error's line lies in the gathered text."""
    return _spans(text).get(error.place, range(0))


@lru_cache(maxsize=1)
def _spans(text: str) -> dict[tuple[int | None, int], range]:
    return {(row.file, row.line): row.span for row in reversed(list(rows(text)))}


def _without_echoes(found: list[Diagnostic]) -> list[Diagnostic]:
    """With an unknown type among its parameters, NVRTC takes a function for a variable."""
    unknown = {error.place for error in found if error.message.endswith("is undefined")}
    return [e for e in found if not (e.place in unknown and _AS_A_VARIABLE.search(e.message))]


def explain(source: Source, found: list[Diagnostic], note: str = "") -> HalolabError:
    lines, found = [f"{source.name} does not compile."], _without_echoes(found)
    for file, line, message in found[:SHOWN]:
        if file is None or file >= len(source.files):
            lines.append(message)
        else:
            name = source.files[file].name
            quoted = source.line(name, line).strip()
            if len(quoted) > _QUOTED_CHARACTERS:
                quoted = quoted[:_QUOTED_CHARACTERS] + "…"
            lines += [f"{name}, line {line}: {message}", f"    {quoted}"]
    if len(found) > SHOWN:
        lines.append(f"{len(found) - SHOWN} more errors follow. Mend the first one first.")
    messages = " ".join(error.message for error in found[:SHOWN])
    lines += [what for name, what in _ARGUMENTS_OF.items() if name in messages]
    return HalolabError("\n".join(filter(None, [*lines, note])))
