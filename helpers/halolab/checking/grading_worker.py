"""Marks one student's files for `grading`. It logs a line when ready, then one per verdict."""

import json
import sys
from pathlib import Path

from halolab.checking.marking import mark
from halolab.compiling import compiler


def main(log_path: str, student: str, files: str) -> None:
    with open(log_path, "a", encoding="utf-8", buffering=1) as log:
        print(compiler.selected().describe(), file=log)
        for name, path in json.loads(files).items():
            verdict = mark(name, path, confine_to=Path(student))
            print(json.dumps([name, verdict.status, verdict.details]), file=log)


if __name__ == "__main__":
    main(*sys.argv[1:])
