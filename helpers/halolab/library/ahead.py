"""Compile the candidates of many problems at once, ahead of their first calls.

NVRTC runs without the GIL, but much of a candidate's time is Python that reads its source and its
PTX. Threads would take turns at that, so it is done in other processes. They use no GPU.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from queue import Empty, SimpleQueue

from halolab.base import workers
from halolab.library import recipes, saved, tuning
from halolab.library.candidate import Candidate
from halolab.library.kernel_files import plan_of
from halolab.library.shortlist import card_of, runnable
from halolab.problems.core import Problem

_Job = tuple[Problem, Candidate]
_Compiler = workers.Worker[_Job, recipes.Recipe | None]
_MOST_WORKERS = 32
_FEWEST_JOBS = 4  # since starting a worker takes as long as a job
_SETTINGS = {"HALOLAB_BACKEND": "sim", "OPENBLAS_NUM_THREADS": "1"}


def prepare(problems: Iterable[Problem], device: int) -> None:
    """What fails here is done again by the first call that needs it, and is reported then."""
    distinct = dict.fromkeys(runnable(problem, [device]) for problem in problems)
    # Naming the candidates takes seconds, so the first are compiled while the others are named.
    jobs = ((each, chosen) for each in distinct for chosen in tuning.uncompiled(each, device))
    count, first = min(workers.cores(), _MOST_WORKERS), list(islice(jobs, _FEWEST_JOBS))
    if count < 2 or len(first) < _FEWEST_JOBS:
        return
    start = partial(_compiler, card_of(device).capability)
    idle: SimpleQueue[_Compiler] = SimpleQueue()

    def compile_one(job: _Job) -> None:
        try:
            worker = idle.get_nowait()
        except Empty:
            worker = workers.Worker(start, settings=_SETTINGS)
            running.callback(worker.close)
        try:
            recipe = worker.submit(job).result()
        finally:
            idle.put(worker)
        if recipe:
            path = tuning.recipe_path(*job, device)
            saved.read_or_make(path, lambda: recipe, recipes.has_its_binaries)

    with ExitStack() as running:
        tuning.compile_side_by_side((partial(compile_one, j) for j in chain(first, jobs)), count)


def _compiler(capability: int) -> Callable[[_Job], recipes.Recipe | None]:
    def answer(job: _Job) -> recipes.Recipe | None:
        problem, chosen = job
        with suppress(Exception):
            return recipes.recipe_of(plan_of(chosen, problem), capability)
        return None

    return answer
