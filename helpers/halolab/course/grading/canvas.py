"""Tell whose a file is from the name that Canvas gave it.

That is NAME_USER_ATTACHMENT_FILE, with two numbers in the middle. A group's name may end in a
number and a file's may start with one, so team_1_52_90_a.cu and doe_52_90_1_a.cu each have two
readings. The rest of the export decides between them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from halolab.course.grading import names

# Canvas takes every _123_ out of a name.
_NAME = r"(?!(?:LATE|late)_\d)[^_]*?(?:_(?!\d+_|(?:LATE|late)_\d)[^_]*?)*?"
_LATE, _ID = r"(?P<late>LATE_|late_)?", r"(?P<id>[1-9]\d*)"
_UPLOAD = r"_(?P<attachment>[1-9]\d*)_(?P<file>.+)"
_WORK = rf"(?:_(?:text|link)\.html|{_UPLOAD})"
# The first kind that fits gives the readings.
_KINDS = (
    [rf"(?P<name>{_NAME}_?){_ID}_question_\d+{_UPLOAD}"],  # a classic quiz
    [rf"{_LATE}(?P<id>anon_[A-Za-z0-9]+){_WORK}"],
    [rf"(?P<name>{name})_{_LATE}{_ID}{_WORK}" for name in (_NAME, rf"{_NAME}_\d+")],
    [rf"{_LATE}{_ID}{_WORK}"],  # anonymous, in older versions
)
_FEWEST_DIGITS = 3  # of a number of Canvas's own, unless the export shows shorter ones


class Reading(NamedTuple):
    id: str
    name: str = ""
    late: str = ""
    attachment: str = ""
    file: str = ""


def readings(name: str, exercises: Collection[str]) -> list[Reading]:
    """The 10 of 10_pointwise.cu is never Canvas's."""
    spans = names.spans(name, exercises)

    def fitting(patterns: Iterable[str]) -> Iterator[Reading]:
        for match in filter(None, (re.fullmatch(pattern, name) for pattern in patterns)):
            if not any(start < match.start("file") < end for start, end in spans):
                yield Reading(**match.groupdict(default=""))

    return next(filter(None, (list(fitting(kind)) for kind in _KINDS)), [])


def read(files: Iterable[str], exercises: Collection[str]) -> dict[str, list[Reading]]:
    """For each file that is named as by Canvas, the readings that the others leave possible."""
    found = {file: several for file in files if (several := readings(file, exercises))}
    if any(each.name for several in found.values() for each in several):
        for file in filter(re.compile(r"late_\d").match, found):  # a name: nobody is anonymous
            found[file] = [each._replace(name="late", late="") for each in found[file]]
    uploads = defaultdict(set)
    for each in (each for several in found.values() for each in several):
        uploads[each.name, each.id].add(each.attachment)
    sure = [several[0] for several in found.values() if len(several) == 1]
    numbers = [int(each.attachment) for each in sure if each.attachment]
    lengths = [len(number) for each in sure for number in (each.id, each.attachment) if number]
    digits = min([_FEWEST_DIGITS, *lengths])
    evidence: list[Callable[[Reading], int]] = [
        # One person's files share a user's number, and each has an attachment's of its own.
        lambda each: len(uploads[each.name, each.id]),
        lambda each: all(len(number) >= digits for number in (each.id, each.attachment) if number),
        # Attachments are numbered as they arrive, so those of one assignment are alike.
        lambda each: any(n / 2 < int(each.attachment or n) < n * 2 for n in numbers),
    ]
    for file, several in found.items():
        scores = [[test(each) for test in evidence] for each in several]
        found[file] = [each for each, s in zip(several, scores, strict=True) if s == max(scores)]
    return found
