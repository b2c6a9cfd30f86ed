"""Recordings: times measured on one machine, for machines without a GPU to plot."""

import json
import math
import os
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path

from halolab import material
from halolab.errors import HalolabError
from halolab.runtime.text import read_text

FORMAT = 1
SHIPPED = Path(__file__).with_name("h100.json")
FILE_NAME = "recording.json"  # in a course folder, this is used in place of the shipped one


@dataclass(frozen=True)
class Entry:
    what: str  # for people who read the file
    median_us: float
    fastest_us: float
    slowest_us: float
    timeline: list[list[float]] = field(default_factory=list)  # per stream, when each phase ends


@dataclass
class Recording:
    gpu: str
    cpu: str
    date: str
    versions: dict[str, str]
    method: str
    entries: dict[str, Entry] = field(default_factory=dict)  # by the key of what was timed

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
    return _parse(read_text(path), str(path))


@lru_cache(maxsize=4)
def _parse(text: str, name: str) -> Recording:
    try:
        fields = json.loads(text)
        if (version := fields.pop("format")) != FORMAT:
            raise HalolabError(
                f"{name} is a recording of format {version}, and this halolab reads format "
                f"{FORMAT}. Update halolab, or record again with `halolab record`."
            )
        entries = {key: Entry(**entry) for key, entry in fields.pop("entries").items()}
        for entry in entries.values():
            if not 0 < entry.fastest_us <= entry.median_us <= entry.slowest_us < math.inf:
                raise ValueError(f"impossible times for {entry.what}")
        return Recording(**fields, entries=entries)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise HalolabError(
            f"{name} is not a recording ({type(error).__name__}: {error}). "
            "Make one with `halolab record`, or remove the file to use the shipped one."
        ) from None
