"""Take a kernel's machine code out of a cubin, with the PTX line that each instruction came from.

A cubin is an ELF file. Compiled with -lineinfo, it holds its PTX and a DWARF line table into it.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

INSTRUCTION_BYTES = 16


class Section(NamedTuple):
    number: int
    data: bytes


class Cubin:
    def __init__(self, image: bytes) -> None:
        (table,) = struct.unpack_from("<Q", image, 0x28)
        entry_size, count, names_number = struct.unpack_from("<3H", image, 0x3A)
        headers = [
            struct.unpack_from("<I20xQQ", image, table + i * entry_size) for i in range(count)
        ]
        contents = [image[start : start + size] for _, start, size in headers]
        self.sections = {
            _string(contents[names_number], name): Section(number, contents[number])
            for number, (name, _, _) in enumerate(headers)
        }

    def instructions(self, kernel: str) -> list[int]:
        """Each instruction of a kernel and of the functions it calls, as a 128-bit number."""
        code = self.sections[f".text.{kernel}"].data
        starts = range(0, len(code), INSTRUCTION_BYTES)
        return [int.from_bytes(code[at : at + INSTRUCTION_BYTES], "little") for at in starts]

    def routines(self, kernel: str) -> dict[str, range]:
        """Which of those instructions belong to each function that the kernel calls."""
        section, names = self.sections[f".text.{kernel}"], self.sections[".strtab"].data
        symbols = struct.iter_unpack("<IBxHQQ", self.sections[".symtab"].data)
        return {
            _string(names, name): range(at // INSTRUCTION_BYTES, (at + size) // INSTRUCTION_BYTES)
            for name, _, number, at, size in symbols
            if number == section.number and at and size
        }

    def ptx_lines(self) -> list[str]:
        data = next(s.data for n, s in self.sections.items() if n.startswith(".nv_debug_ptx_txt"))
        return data.decode(errors="replace").split("\0")

    def line_tables(self) -> Iterator[dict[int, int]]:
        """For each kernel, the PTX line that begins at each of some instructions."""
        data, start = self.sections[".nv_debug_line_sass"].data, 0
        while start < len(data):
            (length,) = struct.unpack_from("<I", data, start)
            yield from _line_tables(data[start : start + 4 + length])
            start += 4 + length


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(b"\0", start)].decode(errors="replace")


def _line_tables(unit: bytes) -> Iterator[dict[int, int]]:
    """Run a DWARF 2 line program."""
    header, step, _, line_base, line_range, first_special = struct.unpack_from("<6xIBBbBB", unit)
    operand_counts = unit[15 : 14 + first_special]
    stream = iter(unit[10 + header :])
    table: dict[int, int] = {}
    address, line = 0, 1
    for opcode in stream:
        if opcode >= first_special:
            advance, lines = divmod(opcode - first_special, line_range)
            address, line = address + advance * step, line + line_base + lines
            table[address // INSTRUCTION_BYTES] = line
        elif opcode == 0:
            extended = bytes(next(stream) for _ in range(_number(stream)))
            if extended[0] == 1:  # the end of a sequence
                yield table
                table, address, line = {}, 0, 1
        elif opcode == 1:
            table[address // INSTRUCTION_BYTES] = line
        elif opcode == 2:
            address += _number(stream) * step
        elif opcode == 3:
            line += _number(stream, signed=True)
        else:
            for _ in range(operand_counts[opcode - 1]):
                _number(stream)


def _number(stream: Iterator[int], signed: bool = False) -> int:
    """A LEB128 number: seven bits to a byte, lowest first."""
    value = bits = 0
    for byte in stream:
        value |= (byte & 0x7F) << bits
        bits += 7
        if byte < 0x80:
            break
    return value - (1 << bits) if signed and value >> bits - 1 else value
