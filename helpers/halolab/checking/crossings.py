"""Give a program's host and its device different data, to see whose work the result is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halolab.programs.boundary import Boundary
from halolab.programs.heap import ARENA
from halolab.simulator.values import Array

_WORD = 4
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


class Blindfold(Boundary):
    """The host sees `allowed` bytes, and then noise. What it hands back untouched is restored."""

    def __init__(self, allowed: int) -> None:
        self.allowed = allowed
        self._rng = np.random.default_rng(0)
        self._given: list[tuple[Download, Array]] = []  # and the true bytes

    def decoy(self, address: int, data: Array) -> Array:
        return self._rng.integers(0, 256, len(data), np.uint8)

    def to_host(self, address: int, data: Array) -> Array:
        is_allowed = len(data) <= self.allowed
        self.allowed -= len(data) * is_allowed
        true = data.copy()
        shown = true if is_allowed else self.decoy(address, data)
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


class SplicedDownloads(Blindfold):
    """Past what is allowed, the host sees pieces of another run's downloads among its own."""

    def __init__(self, allowed: int, others: Sequence[Download]) -> None:
        super().__init__(allowed)
        self._others = others

    def decoy(self, address: int, data: Array) -> Array:
        if len(self._given) >= len(self._others):
            return data
        start, other = self._others[len(self._given)]
        if address not in ARENA:  # the host's own addresses differ from run to run
            address = start = 0
        first, stop = max(start, address), min(start + len(other), address + len(data))
        if address:  # a kernel's changes to shared pages may begin and end within a number
            first, stop = first + -first % _WIDEST, stop - stop % _WIDEST
        places = np.arange(first, max(first, stop))
        places = places[(self._rng.random(len(places) + 1) < 0.5)[(places - first) // _WIDEST]]
        spliced = data.copy()
        spliced[places - address] = other[places - start]
        return spliced


class SwappedUploads(Boundary):
    """The host has the first of three inputs, and the device gets the third.

    Each element of the third is the first's or the second's. So a byte that only depends on one
    element, in whatever type or layout, is the first's or the second's too. Only those are swapped:
    what the host works out from several elements stays as it is, for the wrong input.
    """

    def __init__(self, first: Crossings, second: Crossings, mixed: Crossings) -> None:
        self._uploads = zip(first.uploads, second.uploads, mixed.uploads, strict=False)

    def to_device(self, address: int, data: Array) -> Array:
        first, second, mixed = next(self._uploads, (data, data, data))
        if not len(data) == len(first) == len(second) == len(mixed):
            return data
        return np.where((data == first) & (mixed == second), mixed, data)
