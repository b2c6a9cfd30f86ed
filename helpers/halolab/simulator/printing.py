"""C's formats, for printf in a kernel. Python's differ from them in many small ways."""

import math
import re
import struct
from collections.abc import Callable

Read = Callable[[int, int], bytes]  # from an address and a length; shorter at an array's end
_PIECE = 256
_CONVERSION = re.compile(
    r"%([-+ #0]*)(\d+|\*)?(?:\.(\*|\d*))?(hh?|ll?|z|j|t)?([diuoxXcspfFeEgGaA%])"
)
_MOST_ARGUMENTS = 32
_BITS = {None: 32, "h": 16, "hh": 8}


def string(read: Read, address: int) -> bytes:
    pieces = [read(address, _PIECE)]
    while len(pieces[-1]) == _PIECE and 0 not in pieces[-1]:
        pieces.append(read(address + len(pieces) * _PIECE, _PIECE))
    return b"".join(pieces).partition(b"\0")[0]


class PrintfCall:
    """One thread's call. Text is held as Latin-1, since C's widths count bytes."""

    def __init__(self, read: Read, template: int, arguments: int) -> None:
        self._read, self._start, self._used = read, arguments, 0
        self.taken: list[tuple[int, int]] = []  # the address and size of each value
        self.unsupported = ""  # the first conversion that C has and a GPU lacks
        text = _CONVERSION.sub(self._convert, string(read, template).decode("latin-1"))
        self.text = text.encode("latin-1")
        self.result = len(self.taken) if template else -1  # C's would count characters

    def _take(self, size: int) -> bytes:
        self._used += -self._used % size + size
        self.taken.append((self._start + self._used - size, size))
        return self._read(*self.taken[-1]).ljust(size, b"\0")

    def _integer(self, bits: int, signed: bool) -> int:
        return int.from_bytes(self._take(max(4, bits // 8))[: bits // 8], "little", signed=signed)

    def _convert(self, match: re.Match[str]) -> str:
        flags, width_text, precision_text, length, letter = match.groups()
        if letter == "%":
            return "%"
        is_lacking = length in ("hh", "z", "j", "t") or precision_text == "*"
        if is_lacking or len(self.taken) >= _MOST_ARGUMENTS:
            lacked = match[0] if is_lacking else f"more than {_MOST_ARGUMENTS} arguments"
            self.unsupported = self.unsupported or lacked
        width = self._integer(32, True) if width_text == "*" else int(width_text or 0)
        precision = -1  # none is given
        if precision_text is not None:
            is_passed = precision_text == "*"
            precision = max(-1, self._integer(32, True)) if is_passed else int(precision_text or 0)
        prefix, digits, takes_zeros = self._value(flags, precision, length, letter)
        if "-" in flags or width < 0:
            return (prefix + digits).ljust(abs(width))
        if "0" in flags and takes_zeros:
            return prefix + digits.rjust(width - len(prefix), "0")
        return (prefix + digits).rjust(width)

    def _value(
        self, flags: str, precision: int, length: str | None, letter: str
    ) -> tuple[str, str, bool]:
        """The sign or 0x, what follows it, and whether zeros may pad between the two."""
        plus = "+" if "+" in flags else " " if " " in flags else ""
        if letter == "c":
            return "", chr(self._integer(8, False)), False
        if letter in "sp":
            address = self._integer(64, False)
            if letter == "p":
                return (plus, hex(address), False) if address else ("", "(nil)", False)
            text = string(self._read, address).decode("latin-1") if address else "(null)"
            return "", text if precision < 0 else text[:precision], False
        if letter in "diuoxX":
            number = self._integer(_BITS.get(length, 64), letter in "di")
            digits = format(abs(number), letter if letter in "oxX" else "d").lstrip("0")
            digits = digits.rjust(abs(precision), "0")
            if "#" in flags and letter == "o" and not digits.startswith("0"):
                digits = "0" + digits
            prefix = f"0{letter}" if "#" in flags and letter in "xX" and number else ""
            return "-" if number < 0 else plus if letter in "di" else prefix, digits, precision < 0
        (value,) = struct.unpack("d", self._take(8))
        sign, value = "-" if math.copysign(1, value) < 0 else plus, abs(value)
        if not math.isfinite(value):
            text = str(value)
        elif letter in "aA":
            sign, text = sign + "0x", _hexadecimal(value, precision, "#" in flags)
        else:
            alternative = "#" if "#" in flags else ""
            text = format(value, f"{alternative}.{6 if precision < 0 else precision}{letter}")
        if letter.isupper():
            sign, text = sign.upper(), text.upper()
        return sign, text, math.isfinite(value)


def _hexadecimal(value: float, precision: int, needs_point: bool) -> str:
    mantissa, exponent = value.hex().removeprefix("0x").split("p")
    first, fraction = mantissa.split(".")
    fraction = fraction.rstrip("0").ljust(precision, "0")
    if 0 <= precision < len(fraction):
        kept = round(int(first + fraction, 16) / 16 ** (len(fraction) - precision))
        digits = f"{kept:0{precision + 1}x}"
        first, fraction = digits[0], digits[1:]
    return f"{first}{'.' if fraction or needs_point else ''}{fraction}p{exponent}"
