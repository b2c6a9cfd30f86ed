"""Tell an answer from a file that only points at the course's own code."""

from itertools import pairwise
from pathlib import Path, PurePosixPath

from halolab.base import material
from halolab.compiling import compiler
from halolab.compiling.source import Source
from halolab.compiling.text import read_text, without_comments


def _code(text: str) -> str:
    return "".join(without_comments(text).split())


def _is_a_course_kernel(name: str, text: str) -> bool:
    files = (material.shipped() / "kernels").glob("*/*.cu")
    namesakes = (file for file in files if file.name == name and file.parent.name != "exercises")
    return any(_code(read_text(file)) == _code(text) for file in namesakes)


def borrowed_file(path: Path, source: Source, course: Path) -> str | None:
    """The solution or lesson's kernel that a file includes or is a link to, if there is one."""

    posed = (root.glob("kernels/exercises/*.cu") for root in (course, material.shipped()))
    exercises = {file.stem.lower() for files in posed for file in files}

    def is_solution(name: str) -> bool:
        file = PurePosixPath(name.replace("\\", "/"))
        parts = [part.lower() for part in (*file.parent.parts, file.stem)]
        return any(a in ("solutions", "released") and b in exercises for a, b in pairwise(parts))

    if is_solution(str(path.resolve())) and not is_solution(str(path.absolute())):
        return f"solutions/{path.resolve().name}"
    for file in source.files[1:]:
        name = PurePosixPath(file.name).name
        if is_solution(file.name) or _is_a_course_kernel(name, file.text):
            return file.name
    # The compiler follows some spellings of an include by itself, and its line numbers show that.
    functions = compiler.compile_source(source).program.functions.values()
    names = {i.location.file for function in functions for i in function.instructions}
    return next(filter(is_solution, sorted(names - {source.name})), None)
