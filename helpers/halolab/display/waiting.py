"""What a notebook shows during a long launch, and when that is stopped."""

import os
import traceback
from pathlib import Path
from types import TracebackType
from typing import Any

_PACKAGE = Path(__file__).parents[1]
_LINE_UP = "\x1b[A"  # what tqdm writes after a bar that lies within another
_STOPPED = "Stopped. Run the cell again to start over."


class ProgressLine:
    """A file for tqdm. Notebooks shade stderr red, and keep the stripe when the bar has gone."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        text = text.replace(_LINE_UP, "")
        if not text.strip("\r\n"):
            return
        bundle = {"text/plain": text.strip()} if text.strip() else {}  # tqdm erases with spaces
        if self._output:
            self._output.update(bundle, raw=True)
        elif bundle:
            self._output = display(bundle, raw=True, display_id=True)

    def isatty(self) -> bool:
        """tqdm draws only if so. Outputs that are checked or saved must not depend on the load."""
        return not os.environ.get("TQDM_DISABLE")

    def flush(self) -> None:
        pass


def show_interrupt(
    shell: Any, kind: type[BaseException], error: BaseException, trace: TracebackType, **_: object
) -> None:
    """One line if halolab was at work. In the reader's own loop, the traceback says where."""
    files = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(trace))
    if any(file.is_relative_to(_PACKAGE) for file in files):
        error._render_traceback_ = lambda: [_STOPPED]  # type: ignore[attr-defined]
    shell.showtraceback((kind, error, trace))
