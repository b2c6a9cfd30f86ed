"""Turn a compiler's log into a message about the user's own files."""

import re
from typing import NamedTuple

from halolab.errors import HalolabError
from halolab.runtime.source import ALIAS, Source

_ERROR = re.compile(
    rf"^(?:.*{ALIAS}(\d+)[(:](\d+)(?:\)|:\d+)|.*?): "
    r"(?:catastrophic |fatal )?error(?: #[\w-]+)?: (.*)$",
    re.M,
)
_SHOWN = 5


class Problem(NamedTuple):
    file: int | None  # index into Source.files
    line: int
    message: str


def problems(log: str) -> list[Problem]:
    found = (
        Problem(
            int(file) if file else None, int(line or 0), text.removeprefix("#error directive: ")
        )
        for file, line, text in _ERROR.findall(log)
    )
    return list(dict.fromkeys(found)) or [Problem(None, 0, log.strip())]


def position(text: str, problem: Problem) -> range:
    """Where a problem's line lies in the gathered text."""
    file, line, offset = None, 0, 0
    for row in text.split("\n"):
        if marker := re.match(rf'#line (\d+) "{ALIAS}(\d+)"', row):
            line, file = int(marker[1]) - 1, int(marker[2])
        elif (file, line) == (problem.file, problem.line):
            return range(offset, offset + len(row))
        line, offset = line + 1, offset + len(row) + 1
    return range(0)


def explain(source: Source, found: list[Problem], note: str = "") -> HalolabError:
    lines = [f"{source.name} does not compile."]
    for file, line, message in found[:_SHOWN]:
        if file is None or file >= len(source.files):
            lines.append(message)
        else:
            name = source.files[file].name
            lines += [f"{name}, line {line}: {message}", f"    {source.line(name, line).strip()}"]
    if len(found) > _SHOWN:
        lines.append(f"{len(found) - _SHOWN} more errors follow. Mend the first one first.")
    return HalolabError("\n".join(filter(None, [*lines, note])))
