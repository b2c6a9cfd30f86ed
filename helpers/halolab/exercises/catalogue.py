"""The kernel exercises of a course folder: each is NAME.cu and NAME.py in kernels/exercises/."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.checking.fields import SpecificationError
from halolab.compiling.text import read_text
from halolab.exercises import skeletons, specification
from halolab.exercises.specification import Exercise

FOLDER = Path("kernels", "exercises")
SOLUTIONS = Path("kernels", "solutions")


def _is_specification(file: Path, course: Path) -> bool:
    """A student may keep a script of their own there, and that is never run."""
    name = file.stem
    kernels = (course / folder / f"{name}.cu" for folder in (FOLDER, SOLUTIONS))
    if not (any(map(Path.is_file, kernels)) or skeletons.original(name, course)):
        return False
    try:
        text = read_text(file)
    except HalolabError:
        return True  # loading it says what is wrong
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # likewise, and it cannot run
        return "Specification" in text
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    named = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
    return "exercise" in bound and "Specification" in named


def _specifications(course: Path, only: str | None = None) -> dict[str, Path]:
    files = (file for file in (course / FOLDER).glob("*.py") if only in (None, file.stem))
    shown = (file for file in files if not file.name.startswith((".", "_")))
    return {file.stem: file for file in shown if _is_specification(file, course)}


class Catalog(Mapping[str, Exercise]):
    """The exercises by name, in the order of the lessons. Edits take effect at once.

    A folder from the first release has skeletons and no specifications, so a skeleton that has
    none beside it takes the package's.
    """

    def __init__(self, course: Path | None = None) -> None:
        """Without `course`, it is the one that the current folder belongs to at each moment."""
        self._course = course

    @property
    def course(self) -> Path:
        return self._course or material.course_folder()

    def files(self) -> dict[str, Path]:
        shipped = _specifications(material.shipped())
        used = {
            n: file for n, file in shipped.items() if (self.course / FOLDER / f"{n}.cu").exists()
        }
        return (used | _specifications(self.course)) or shipped

    def _file(self, name: object) -> Path | None:
        """A lesson may still pose an exercise that the folder has lost."""
        for course in (self.course, material.shipped()):
            if file := _specifications(course, str(name)).get(str(name)):
                return file
        return None

    def __getitem__(self, name: str) -> Exercise:
        if file := self._file(name):
            return specification.load(file)
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return self._file(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.files(), key=self._place))

    def __len__(self) -> int:
        return len(self.files())

    def _place(self, name: str) -> tuple[str, bool, str]:
        try:
            stretch = self[name].stretch
        except SpecificationError:  # it is reported when that exercise is used
            stretch = False
        return name.partition("_")[0], stretch, name


EXERCISES = Catalog()
