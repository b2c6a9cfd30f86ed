"""Marks one student's files for `process`. It logs when ready, then each verdict."""

import json
import sys
from pathlib import Path

import psutil

from halolab.checking.marking import mark
from halolab.compiling import compiler
from halolab.grading.process import usage


def main(log_path: str, student: str, files: str) -> None:
    with open(log_path, "a", encoding="ascii", buffering=1) as log:

        def note(**fields: str) -> None:
            print(json.dumps({"seconds": usage(psutil.Process()).seconds, **fields}), file=log)

        note(compiler=compiler.selected().describe())
        for name, path in json.loads(files).items():
            verdict = mark(name, path, confine_to=Path(student))
            note(status=verdict.status, details=verdict.details)


if __name__ == "__main__":
    main(*sys.argv[1:])
