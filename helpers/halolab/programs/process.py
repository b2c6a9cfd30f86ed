"""The running program, as seen from the simulator. host/runtime.cpp is the other end."""

import socket
import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from halolab.simulator.values import Array

UNKNOWN = 2**64 - 1
_HEAD = struct.Struct("7Q")


def signed(word: int) -> int:
    return word - 2**64 if 2**63 <= word < 2**64 else word


class Command(IntEnum):
    RETURN = 0
    READ = 1
    WRITE = 2
    MAP = 3
    UNMAP = 4
    GUARD = 5  # the host's next access there becomes a "fault" request
    UNGUARD = 6
    PRINT = 7
    MEASURE = 8
    STOP = 9


class Request(NamedTuple):
    site: int
    rooms: tuple[int, int]  # the sizes of the first two arguments' arrays, or UNKNOWN
    thread: int
    name: str
    words: tuple[int, ...]
    parts: list[bytes]


class EndedError(Exception):
    """The program has gone."""


class Process:
    """Commands can be given only between a request and its reply."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._incoming = channel.makefile("rb")

    def close(self) -> None:
        self._incoming.close()
        self._channel.close()

    def _receive(self, size: int) -> bytes:
        try:
            data = self._incoming.read(size)
        except ConnectionError:
            raise EndedError from None
        if len(data) < size:
            raise EndedError
        return data

    def _word(self) -> int:
        return int.from_bytes(self._receive(8), "little")

    def _send(self, command: Command, first: int, size: int = 0, data: bytes = b"") -> None:
        try:
            self._channel.sendall(struct.pack("3Q", command, first, size) + data)
        except ConnectionError:
            raise EndedError from None

    def next_request(self) -> Request:
        site, first, second, thread, letters, count, parts = _HEAD.unpack(self._receive(_HEAD.size))
        name = self._receive(letters).decode()
        words = struct.unpack(f"{count}Q", self._receive(8 * count))
        data = [self._receive(self._word()) for _ in range(parts)]
        return Request(site, (first, second), thread, name, words, data)

    def reply(self, result: int) -> None:
        self._send(Command.RETURN, result)

    def order(self, command: Command, address: int, size: int = 0, data: bytes = b"") -> int:
        self._send(command, address, size, data)
        return self._word()

    def read(self, address: int, size: int) -> Array | None:
        """None if the program does not have all of that memory."""
        self._send(Command.READ, address, size)
        data = np.frombuffer(self._receive(size), np.uint8)
        return data if self._word() else None

    def write(self, address: int, data: bytes) -> bool:
        return bool(self.order(Command.WRITE, address, len(data), data))

    def print(self, text: str) -> None:
        """Through the program's own stdout, so that it falls in order with the rest."""
        data = text.encode()
        self.order(Command.PRINT, 0, len(data), data)

    def block_size(self, address: int) -> int | None:
        """The size of the block from malloc or new that starts here, if that is known."""
        size = self.order(Command.MEASURE, address)
        return None if size == UNKNOWN else size

    def stop(self) -> None:
        """End the program, letting out what it has printed."""
        self._send(Command.STOP, 0)
