"""Whether a shipped lesson or kernel is as it was released. In a clone, anyone can edit them."""

import hashlib
import json
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_suffix(".json")  # `python -m tools.digests` writes it


def of(data: bytes) -> str:
    """Git may have changed a file's line endings."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:24]


@cache
def listed() -> dict[str, str]:
    """By each file's path within a course."""
    return json.loads(FILE.read_bytes())


def is_listed(name: str, data: bytes) -> bool:
    return listed().get(name) == of(data)
