"""Tell an answer from a file that only points at the course's own code."""

from collections.abc import Container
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


def borrowed_file(path: Path, source: Source, exercises: Container[str]) -> str | None:
    """The solution or lesson's kernel that a file includes or is a link to, if there is one."""

    def is_solution(name: str) -> bool:
        file = PurePosixPath(name.replace("\\", "/"))
        is_exercise = file.stem in exercises or file.stem.lower() in exercises
        return file.parent.name.lower() == "solutions" and is_exercise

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
