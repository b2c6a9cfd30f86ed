"""Pick a problem's kernel: by timing its shortlist once on a GPU, otherwise by rule."""

import math
import os
import statistics
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from halolab.library import recipes, saved
from halolab.library.candidate import Candidate
from halolab.library.executable import Executable
from halolab.library.kernel_files import plan_of
from halolab.library.shortlist import card_of, shortlist
from halolab.problems.core import Problem
from halolab.runtime import stopwatch
from halolab.simulator import jobs as simulator

Compilations = dict[Hashable, Callable[[], object]]  # by something that is equal for equal work

_WORTH_TUNING_FLOPS = 5_000_000
_MAX_TUNING_BYTES = 1 << 30
_winners: dict[tuple[Problem, int], Candidate] = {}  # by device too


def choose(problem: Problem, device: int | None, may_time: bool = True) -> Candidate:
    """The kernel for a problem on a GPU, or on the simulator if `device` is None."""
    if device is None:
        return shortlist(problem, card_of(None))[0]
    if (problem, device) in _winners:
        return _winners[problem, device]
    path = _winner_path(problem, device)
    if may_time:
        found = saved.read_or_make(path, partial(_fastest, problem, device))
    elif not (found := saved.read(path)):
        return shortlist(problem, card_of(device))[0]
    return _winners.setdefault((problem, device), Candidate(*found))


@lru_cache(maxsize=1024)
def executable(problem: Problem, chosen: Candidate, device: int) -> Executable:
    import cupy

    def compiled() -> recipes.Recipe:
        return recipes.recipe_of(plan_of(chosen, problem))

    path = recipe_path(problem, chosen, device)
    with cupy.cuda.Device(device):
        return Executable(saved.read_or_make(path, compiled, recipes.has_its_binaries))


def _winner_path(problem: Problem, device: int) -> Path:
    return saved.path_for(device, "winner", _is_tuning(), problem)


def recipe_path(problem: Problem, chosen: Candidate, device: int) -> Path:
    return saved.path_for(device, "recipe", chosen, problem)


def uncompiled(problem: Problem, device: int) -> list[Candidate]:
    """Those that a first call would have to compile."""
    if (problem, device) in _winners or saved.read(_winner_path(problem, device)):
        return []
    choices = _contenders(problem, device)
    return [each for each in choices if not saved.read(recipe_path(problem, each, device))]


def _is_tuning() -> bool:
    return os.environ.get("HALOLAB_AUTOTUNE") != "0"


def compilations(problem: Problem, device: int) -> Compilations:
    """After these, a first call finds all that it tries compiled."""
    every = ((problem, chosen, device) for chosen in _contenders(problem, device))
    return {work: partial(executable, *work) for work in every}


def compile_side_by_side(jobs: Iterable[Callable[[], object]], threads: int | None = None) -> None:
    """What fails here fails again when it is needed, and is reported then."""
    with ThreadPoolExecutor(threads or os.cpu_count()) as compilers:
        started = [compilers.submit(copy_context().run, job) for job in jobs]
        with simulator.progress_bar("Compiling", len(started), unit=" kernels") as bar:
            for _ in as_completed(started):
                bar.update()


def _contenders(problem: Problem, device: int) -> list[Candidate]:
    choices = shortlist(problem, card_of(device))
    worthwhile = problem.flops >= _WORTH_TUNING_FLOPS and problem.bytes <= _MAX_TUNING_BYTES
    return choices if worthwhile and _is_tuning() else choices[:1]


def _fastest(problem: Problem, device: int) -> Candidate:
    import cupy

    if len(choices := _contenders(problem, device)) == 1:
        return choices[0]
    compile_side_by_side(compilations(problem, device).values())
    with cupy.cuda.Device(device):
        arrays = [_varied(shape, problem.dtype) for shape in problem.input_shapes]
        arrays.append(cupy.empty(problem.output_shape, problem.dtype))
        return min(choices, key=lambda chosen: _time(executable(problem, chosen, device), arrays))


def _time(run: Executable, arrays: list[Any]) -> float:
    """Infinite if its scratch arrays do not fit. Their memory is not kept in any pool."""
    import cupy

    pool = cupy.cuda.MemoryPool()
    try:
        with cupy.cuda.using_allocator(pool.malloc):
            return statistics.median(stopwatch.microseconds(partial(run, *arrays), 3))
    except cupy.cuda.memory.OutOfMemoryError:
        return math.inf
    finally:
        pool.free_all_blocks()


def _varied(shape: tuple[int, ...], dtype: str) -> Any:
    """Like noise. Zeros would run too fast."""
    import cupy

    array = cupy.empty(shape, dtype)
    cupy.sin(cupy.arange(array.size, dtype="float32") ** 2, out=array.reshape(-1))
    return array
