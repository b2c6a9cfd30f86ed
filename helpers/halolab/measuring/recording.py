"""Recordings: times measured on one machine, for machines without a GPU to plot."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling.text import decode, read_bytes
from halolab.library.devices import PHASES

FORMAT = 1
SHIPPED = Path(__file__).with_name("h100.json")
FILE_NAME = "recording.json"  # in a course folder, this is used in place of the shipped one
_MAX_BYTES = 16 << 20
_ERROR = re.compile(r"; relative error (\d\.\d+e[+-]\d+)$")


@dataclass(frozen=True)
class Measurement:
    what: str  # for people who read the file
    median_us: float
    fastest_us: float
    slowest_us: float
    timeline: list[list[float]] = field(default_factory=list)  # per stream, when each phase ends

    @property
    def error(self) -> float | None:
        """Against float64. It is kept in `what`, since a new field would need a new format."""
        return float(found[1]) if (found := _ERROR.search(self.what)) else None

    @property
    def remark(self) -> str:
        """What the contestant added, such as the kernel that it chose."""
        return _ERROR.sub("", self.what).partition(": ")[2]


def with_error(what: str, error: float | None) -> str:
    return what if error is None else f"{what}; relative error {error:.2e}"


@dataclass
class Recording:
    gpu: str
    cpu: str
    date: str
    versions: dict[str, str]
    method: str
    entries: dict[str, Measurement] = field(default_factory=dict)  # by the key of what was timed

    def save(self, path: Path) -> None:
        fields = {"format": FORMAT, **asdict(self)}
        entries = (
            f"{json.dumps(key)}: {json.dumps({k: v for k, v in e.items() if v})}"
            for key, e in fields.pop("entries").items()
        )
        head = json.dumps(fields, indent=1).removesuffix("\n}")
        text = head + ',\n "entries": {\n  ' + ",\n  ".join(entries) + "\n }\n}\n"
        material.write_whole(path, text.encode())


def selected_path() -> Path:
    if chosen := os.environ.get("HALOLAB_RECORDING"):
        return Path(chosen).expanduser()
    own = material.course_folder() / FILE_NAME
    return own if own.is_file() else SHIPPED


def load(path: Path | None = None) -> Recording:
    path = path or selected_path()
    return _parse(decode(read_bytes(path, _MAX_BYTES, "a recording")), str(path))


@lru_cache(maxsize=4)
def _parse(text: str, name: str) -> Recording:
    try:
        fields = json.loads(text)
        if type(version := fields.pop("format")) is not int:
            raise ValueError(f"its format must be a whole number, not {json.dumps(version)}")
        if version != FORMAT:
            raise HalolabError(
                f"{name} is a recording of format {version}, and this halolab reads format "
                f"{FORMAT}. Update halolab, or record again with `halolab record`."
            )
        entries = {key: Measurement(**entry) for key, entry in fields.pop("entries").items()}
        for entry in entries.values():
            _check(entry)
        return Recording(**fields, entries=entries)
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise HalolabError(
            f"{name} is not a recording ({type(error).__name__}: {error}). "
            "Make one with `halolab record`, or remove the file to use the shipped one."
        ) from None


def _check(entry: Measurement) -> None:
    if not isinstance(entry.what, str):
        raise ValueError('"what" must be text')
    if not 0 < entry.fastest_us <= entry.median_us <= float(entry.slowest_us) < math.inf:
        raise ValueError(f"impossible times for {entry.what}")
    for marks in entry.timeline:
        if len(marks) != len(PHASES) + 1 or not all(map(math.isfinite, marks)):
            raise ValueError(f"an impossible timeline for {entry.what}")
