"""Know the course's solutions by their code, whatever the folder that holds them is called."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from halolab.base import material
from halolab.compiling.text import decode, without_comments
from halolab.course.grading import names
from halolab.course.grading.entries import Member
from halolab.exercises.catalogue import FOLDER

NAME = "solutions"  # of their folder
# Those that earlier releases put in every student's folder.
_LAID_OUT = """
cb0150ed808996ca 99783bc459055727 6d179f7e52bdf095 4609aac6d52b27a1
08a4d3064620015d 0038f15e9becd08b 4231a60004cce3b0 c42f220d164a94f5
caec00715dacc8f6 0ec9c8345e37c8fe f85b64c773a2fc7f 165ae446c35260c7
2ad2d889f647f810 2dd990c81effba5c af87faf5bd73cbcf 4260f0f5b5a3e3b5
"""


def digest(file: Path) -> str:
    """Comments, spacing and the encoding leave it alone."""
    code = "".join(without_comments("\n".join(decode(file.read_bytes()).splitlines())).split())
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def digests(course: Path) -> frozenset[str]:
    files = [*material.solutions(course).values(), *material.solutions(material.shipped()).values()]
    return frozenset([*map(digest, files), *_LAID_OUT.split()])


def copies_among(
    files: Mapping[Path, Member], solved: Collection[str], exercises: Collection[str]
) -> set[Path]:
    """Those of a submission's files that are solutions which came with a course folder.

    A student may well write the same code. So it counts in the exercise's own file, and where there
    is no course folder, unless it is in a solutions/. Beside that file or a course folder it counts
    too, unless most of the solutions are there.
    """
    lessons = {entry.parts for entry in files.values() if names.is_a_lessons(entry.parts)}
    given = {entry.parts for entry in files.values() if entry.parts[-2:-1] == (FOLDER.name,)}
    posed = {name for parts in given for name in names.exercises_of(parts[-1], exercises)}
    is_the_course = any(parts[0] in FOLDER.parts for parts in (*lessons, *given))

    beside, elsewhere = {}, set()
    for path, entry in files.items():
        place = entry.parts
        if entry.on_disk and entry.on_disk.is_symlink():
            place = entry.on_disk.resolve().parts
        answered = names.exercises_of(entry.parts[-1], exercises)
        has_a_course = lessons or (posed.intersection(answered) if answered else posed)
        is_so_called = NAME in map(str.lower, entry.parts[:-1])
        is_in_exercises = place[-2:-1] == (FOLDER.name,)
        is_own = is_in_exercises and place[-1].removesuffix(".cu") in exercises
        is_in_doubt = is_so_called or (has_a_course and not is_own and place not in lessons)
        if not is_in_doubt or (code := digest(path)) not in solved:
            continue
        if (is_in_exercises and not is_so_called) or (len(place) == 1 and not is_the_course):
            beside[path] = code
        else:
            elsewhere.add(path)
    is_the_set = len(set(beside.values())) > max(1, len(exercises) / 2)
    return elsewhere | set(beside if is_the_set else ())
