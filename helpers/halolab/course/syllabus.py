"""What a course folder asks of a student, as its notebooks pose it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halolab.compiling.text import decode
from halolab.exercises import host_exercise
from halolab.exercises.catalogue import EXERCISES, Catalog

_CALL = re.compile(r"""^[^#\n]*?\blab\.(\w+)\(\s*(?:["']([\w-]+)["'])?""", re.M)
_ANSWERED_IN_A_CELL = ("answer", "check_launch")


@dataclass(frozen=True)
class Item:
    """An exercise, a suspect or a question."""

    name: str
    file: str | None = None  # where it is answered, if not in a cell
    stretch: bool = False
    saved_output: str = ""  # what its cell printed when the notebook was last saved


@dataclass(frozen=True)
class Lesson:
    title: str
    file: str | None
    items: list[Item]


def exercise(name: str, catalog: Catalog = EXERCISES) -> Item:
    stretch = name in catalog and catalog[name].stretch
    return Item(name, f"kernels/exercises/{name}.cu", stretch)


def suspect(name: str) -> Item:
    return Item(f"suspect_{name}", f"kernels/bugs/{name}.cu")


def title_of(cells: list[Any], otherwise: str) -> str:
    prose = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    heading = re.search(r"^# +(.+)", "\n".join(prose), re.M)
    return heading[1].strip() if heading else otherwise


def _items_of(cell: dict[str, Any], catalog: Catalog) -> Iterator[Item]:
    printed = "".join("".join(output.get("text", "")) for output in cell.get("outputs", ()))
    for verb, name in _CALL.findall("".join(cell["source"])):
        if verb == "exercise" and (name in catalog or name == host_exercise.NAME):
            yield exercise(name, catalog)
        elif verb == "suspect" and name:
            yield suspect(name)
        elif verb == "check_shares":
            yield Item("shares", saved_output=printed)
        elif verb in _ANSWERED_IN_A_CELL and name:
            yield Item(name, saved_output=printed)


def _lesson(path: Path, seen: set[str], catalog: Catalog) -> Lesson:
    file = f"notebooks/{path.name}"
    try:
        cells = json.loads(decode(path.read_bytes()))["cells"]
        title = title_of(cells, path.stem)
        code = (cell for cell in cells if cell["cell_type"] == "code")
        posed = [item for cell in code for item in _items_of(cell, catalog)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Lesson(f"{path.stem} (cannot be read)", file, [])
    items = {item.name: item for item in posed if item.name not in seen}
    seen.update(items)
    return Lesson(title, file, list(items.values()))


def lessons_of(folder: Path) -> list[Lesson]:
    """In order, and then the exercises that no lesson poses."""
    seen: set[str] = set()
    catalog, paths = Catalog(folder), sorted(folder.glob("notebooks/[0-9]*.ipynb"))
    lessons = [_lesson(path, seen, catalog) for path in paths]
    others = [exercise(n, catalog) for n in (*catalog, host_exercise.NAME) if n not in seen]
    present = [item for item in others if item.file and (folder / item.file).is_file()]
    return [*lessons, Lesson("Other exercises", None, present)] if present else lessons
