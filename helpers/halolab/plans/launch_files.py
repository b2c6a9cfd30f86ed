"""Find a kernel file's launch function: the one with its name in the launches.py beside it."""

import difflib
import inspect
import sys
import traceback
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling import finding
from halolab.compiling.text import read_text
from halolab.plans.launch_functions import Run, promise_of

FILE_NAME = "launches.py"


def find(file: str) -> Run:
    """The shipped launches are the fallback."""
    found = _find_kernel(file)
    if run := _of_an_earlier_kernel(found):
        return _that_loads(found, run)
    for kernel in (found, material.shipped() / "kernels" / file):
        if run := functions_in(kernel.with_name(FILE_NAME)).get(kernel.stem):
            return _that_loads(found, run)
    raise HalolabError(
        f"Nothing says how {file} is launched. Write a function run(x, weights) that launches it "
        "and returns the output, as for halolab.check, and give that to lab.plan."
    )


def _that_loads(kernel: Path, run: Run) -> Run:
    """A course's function loads its kernel by a short name, which means the present course's."""
    name = f"{kernel.parent.name}/{kernel.name}"
    if inspect.isfunction(own := inspect.unwrap(run)) and name in own.__code__.co_consts:
        loaded = finding.find(name)
        if not loaded.samefile(kernel) and read_text(loaded) != read_text(kernel):
            raise HalolabError(
                f"The launch function of {kernel} would load {loaded}, which is another kernel. "
                f"Work in the course folder that holds yours, and give it as {name!r}."
            )
    return run


def _of_an_earlier_kernel(kernel: Path) -> Run | None:
    """A folder may keep an earlier kernel, with headers. The shipped launches do not suit it."""
    earlier = Path(__file__).with_name("with_headers") / f"{kernel.parent.name}.txt"
    if not (earlier.is_file() and '.cuh"' in read_text(kernel)):
        return None
    own, shipped = kernel.with_name(FILE_NAME), material.shipped() / "kernels" / earlier.stem
    if own.is_file() and read_text(own) != read_text(shipped / FILE_NAME):
        return None
    return functions_in(earlier).get(kernel.stem)


def _find_kernel(file: str) -> Path:
    try:
        return finding.find(file)
    except HalolabError:
        close = difflib.get_close_matches(file, course_kernels(), n=1)
        if not close or "__global__" in file:
            raise
        raise HalolabError(f"{file!r} is not a course kernel. Did you mean {close[0]!r}?") from None


def course_kernels() -> dict[str, Run]:
    """Every shipped kernel that has a launch function, by its file's name."""
    return {
        f"{path.parent.name}/{name}.cu": run
        for path in sorted(material.shipped().glob(f"kernels/*/{FILE_NAME}"))
        for name, run in functions_in(path).items()
        if promise_of(run)
    }


def functions_in(path: Path) -> dict[str, Run]:
    if not path.is_file():
        return {}
    module = _execute(read_text(path), path.resolve())
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", "") == module.__name__
    }


@lru_cache(maxsize=64)
def _execute(text: str, path: Path) -> ModuleType:
    """An import, but afresh after each edit, and from a folder whose name Python would refuse."""
    module = ModuleType(f"launches of {path.parent}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    try:
        exec(compile(text, path, "exec"), vars(module))
    except Exception as error:
        frames = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        line = frames[-1] if frames else getattr(error, "lineno", "?")
        message = getattr(error, "msg", error)
        raise HalolabError(f"{path}, line {line}: {type(error).__name__}: {message}") from None
    return module
