"""Find answers that have the same code, whatever their comments and spacing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from halolab.course.grading import exports, solutions
from halolab.course.grading.results import Result
from halolab.exercises import skeletons
from halolab.exercises.exercise import Exercise
from halolab.exercises.verdict import Status


def note(marked: Sequence[Result], exercise: Exercise, course: Path) -> Iterator[str]:
    """Give each a warning, and say who they are. What the course gave out is nobody's copy."""
    name, alike = exercise.name, defaultdict(list)
    given = [*skeletons.originals(name, course), course / str(exercise.file)]
    starts = {solutions.digest(file) for file in given if file.is_file()}
    for result in marked:
        if name in result.counted and result.verdicts[name].status != Status.NOT_STARTED:
            answer, *headers = map(solutions.digest, result.counted[name])
            if answer not in starts and result.counted[name][0].stat().st_size:
                alike[answer, frozenset(headers)].append(result)
    for results in alike.values():
        teams = [set(result.submission.students) for result in results]
        if any(team.isdisjoint(other) for team in teams for other in teams):
            for result in results:
                others = exports.some(other.names for other in results if other is not result)
                result.twins.append(f"{name} has the same code as that of {others}")
            yield f"The same code for {name}: {'; '.join(result.names for result in results)}."
