"""Marks files for `process`. Each line of stdin asks for a verdict, and one of stdout gives it."""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from halolab.checking import marking, skeletons
from halolab.checking.exercises import FOLDER, Catalog
from halolab.checking.fields import SpecificationError
from halolab.compiling import compiler
from halolab.compiling import source as sources
from halolab.errors import HalolabError


def _mark(name: str, path: str, student: Path, course: Path) -> marking.Verdict:
    verdict = marking.mark(name, path, student, Catalog(course))
    if not verdict.passed:  # the instructor's file may be a skeleton of which no copy is kept
        with suppress(HalolabError):
            source = sources.from_file(path, confine_to=student)
            if skeletons.is_among(source, [course / FOLDER / f"{name}.cu"]):
                return marking.not_started(name)
    return verdict


def _reply(job: dict[str, str], course: Path) -> dict[str, str]:
    try:
        verdict = _mark(job["name"], job["path"], Path(job["student"]), course)
    except SpecificationError as error:
        return {"mistake": str(error)}
    except (OSError, MemoryError) as error:
        return {"fault": f"{job['name']} was being marked: {str(error) or 'out of memory'}"}
    return {"status": verdict.status, "details": verdict.details}


def main(course: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a kernel or the compiler prints is no reply
    compiler.selected().describe()  # loading it is not the first student's time
    gc.freeze()  # so that no collection walks the libraries
    gc.set_threshold(10_000)  # decoding a kernel makes many objects that last
    with replies:
        print("{}", file=replies)
        for line in sys.stdin:
            print(json.dumps(_reply(json.loads(line), Path(course))), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
