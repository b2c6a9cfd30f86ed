"""Marks files for `process`. Each line of stdin asks for a verdict, and one of stdout gives it."""

import gc
import json
import os
import sys
from pathlib import Path

from halolab.checking.fields import SpecificationError
from halolab.compiling import compiler
from halolab.exercises import marking
from halolab.exercises.catalogue import Catalog


def _reply(job: dict[str, str], course: Path) -> dict[str, str]:
    try:
        verdict = marking.mark(job["name"], job["path"], Path(job["student"]), Catalog(course))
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
