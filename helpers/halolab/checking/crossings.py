"""Give a program's host and its device different data, to see whose work the result is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halolab.programs.boundary import Boundary
from halolab.programs.heap import ARENA
from halolab.simulator.values import Array

_WORD = 4
_NEARLY_ALL = 0.99
_WIDEST = 16  # bytes of one number or vector


class Download(NamedTuple):
    address: int  # on the host
    data: Array


class Crossings(Boundary):
    """Notes all that passes."""

    def __init__(self) -> None:
        self.uploads: list[Array] = []
        self.downloads: list[Download] = []
        self.is_echo = True  # the host has only fetched what it had sent

    def to_device(self, address: int, data: Array) -> Array:
        self.uploads.append(data)
        return data

    def to_host(self, address: int, data: Array) -> Array:
        self.is_echo &= any(data.tobytes() in each.tobytes() for each in self.uploads)
        self.downloads.append(Download(address, data.copy()))
        return data


class Disguise(Boundary, ABC):
    """The host sees `allowed` true bytes, then decoys. What it hands back untouched is restored."""

    def __init__(self, allowed: int) -> None:
        self.allowed = allowed
        self._rng = np.random.default_rng(0)
        self._given: list[tuple[Download, Array]] = []  # and the true bytes

    @abstractmethod
    def decoy(self, number: int, address: int, data: Array) -> Array | None:
        """None if the host may see this download in any case."""

    def to_host(self, address: int, data: Array) -> Array:
        true = data.copy()
        shown = self.decoy(len(self._given), address, data)
        if shown is not None and len(data) <= self.allowed:
            self.allowed, shown = self.allowed - len(data), None
        shown = true if shown is None else shown
        self._given.append((Download(address, shown), true))
        return shown

    def to_device(self, address: int, data: Array) -> Array:
        restored = data.copy()
        for (start, shown), true in self._given:
            first, stop = max(start, address), min(start + len(shown), address + len(data))
            if first < stop:
                here, there = (slice(first - at, stop - at) for at in (address, start))
                words = np.arange(first, stop) // _WORD
                touched = np.isin(words, words[data[here] != shown[there]])
                restored[here] = np.where(touched, restored[here], true[there])
        return restored


class Blindfold(Disguise):
    """Noise takes the place of the downloads that are only the input over again.

    Three runs show which those are. Each element of the third's input is the first's or the
    second's, and so then is each byte of a copy, in whatever type or order. A sum's are not.
    """

    def __init__(self, allowed: int, runs: Sequence[Crossings]) -> None:
        super().__init__(allowed)
        self.copies = set[int]()
        for number, alike in enumerate(zip(*(run.downloads for run in runs), strict=False)):
            first, second, mixed = (
                each.data[part] for each, part in zip(alike, _common(alike), strict=True)
            )
            if (differs := first != second).any():
                is_either = (mixed == first) | (mixed == second)
                self.copies |= {number} if is_either[differs].mean() > _NEARLY_ALL else set()

    def decoy(self, number: int, address: int, data: Array) -> Array | None:
        return self._rng.integers(0, 256, len(data), np.uint8) if number in self.copies else None


class SplicedDownloads(Disguise):
    """The host sees pieces of another run's downloads among its own."""

    def __init__(self, allowed: int, other: Crossings) -> None:
        super().__init__(allowed)
        self._others = other.downloads

    def decoy(self, number: int, address: int, data: Array) -> Array | None:
        if number >= len(self._others):
            return None
        other, spliced = self._others[number], data.copy()
        own, others = _common([Download(address, data), other])
        spliced[own] = _spliced(data[own], other.data[others], 0.5, self._rng)
        return spliced


class SplicedUploads(Boundary):
    """The device gets a share of another run's uploads, in pieces, in place of the host's."""

    def __init__(self, other: Crossings, share: float) -> None:
        self._others, self._share, self._rng = iter(other.uploads), share, np.random.default_rng(0)

    def to_device(self, address: int, data: Array) -> Array:
        other = next(self._others, data)
        return _spliced(data, other, self._share, self._rng) if len(other) == len(data) else data


def _spliced(own: Array, other: Array, share: float, rng: np.random.Generator) -> Array:
    is_others = rng.random(len(own) // _WIDEST + 1) < share
    return np.where(np.repeat(is_others, _WIDEST)[: len(own)], other, own)


def _common(alike: Sequence[Download]) -> list[slice]:
    """The part that one download covers in all runs."""
    if alike[0].address not in ARENA:  # the host's own addresses differ from run to run
        return [slice(min(len(each.data) for each in alike))] * len(alike)
    # A kernel's changes to shared pages may begin and end within a number.
    first = max(each.address for each in alike)
    stop = min(each.address + len(each.data) for each in alike)
    first, stop = first + -first % _WIDEST, stop - stop % _WIDEST
    return [slice(first - each.address, max(first, stop) - each.address) for each in alike]
