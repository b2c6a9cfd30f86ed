"""Run a call under the sanitizer."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from halolab.runtime import on_simulator, signature
from halolab.runtime.call import Call
from halolab.runtime.source import Source
from halolab.runtime.text import without_comments
from halolab.simulator.launch import Job, Outcome
from halolab.simulator.ptx import Location
from halolab.simulator.sanitizer import Sanitizer


class Sanitized(NamedTuple):
    sanitizer: Sanitizer
    job: Job
    outcome: Outcome | None  # None if the kernel had to be stopped


def run(call: Call) -> Sanitized:
    # An optimiser may assume that there are no faults: it deletes endless loops, folds accesses
    # past the end of local arrays and merges lines. So this runs a build without it.
    entry = signature.find_entry(call.compiled, call.entry.name, debug=True)
    job = on_simulator.make_job(replace(call, entry=entry))
    sanitizer = Sanitizer(job, _returns(call.compiled.source))
    outcome = sanitizer.run()
    if outcome is not None and re.search(r"\.v[24]\.", call.entry.ptx_text):
        sanitizer.check_alignment(on_simulator.make_job(call))
    return Sanitized(sanitizer, job, outcome)


@lru_cache(maxsize=32)
def _returns(source: Source) -> set[Location]:
    """Lines with a `return`, and those of an `if` whose body is the `return` on the next line."""
    found = set()
    for file in source.files:
        lines = without_comments(file.text).split("\n")
        for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
            if re.search(r"\breturn\b", line) or (
                "if" in line and re.match(r"[\s{]*return\b", following)
            ):
                found.add(Location(file.name, number))
    return found
