"""Take a kernel's machine code out of a cubin, with the PTX line that each instruction came from.

A cubin is an ELF file. Compiled with -lineinfo, it holds its PTX and a DWARF line table into it.
"""

import io
from collections.abc import Iterator
from typing import Any

from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

INSTRUCTION_BYTES = 16


class Cubin:
    def __init__(self, image: bytes) -> None:
        sections = ELFFile(io.BytesIO(image)).iter_sections()
        self._sections: dict[str, Any] = {section.name: section for section in sections}

    def instructions(self, kernel: str) -> list[int]:
        """Each instruction of a kernel and of the functions it calls, as a 128-bit number."""
        code = self._sections[f".text.{kernel}"].data()
        starts = range(0, len(code), INSTRUCTION_BYTES)
        return [int.from_bytes(code[at : at + INSTRUCTION_BYTES], "little") for at in starts]

    def routines(self, kernel: str) -> dict[str, range]:
        """Which of those instructions belong to each function that the kernel calls."""
        symbols = list(self._sections[".symtab"].iter_symbols())
        section = next(symbol["st_shndx"] for symbol in symbols if symbol.name == kernel)
        routines = {}
        for symbol in symbols:
            first, count = (symbol[key] // INSTRUCTION_BYTES for key in ("st_value", "st_size"))
            if symbol["st_shndx"] == section and first and count:
                routines[symbol.name] = range(first, first + count)
        return routines

    def ptx_lines(self) -> list[str]:
        name = next(name for name in self._sections if name.startswith(".nv_debug_ptx_txt"))
        text: str = self._sections[name].data().decode(errors="replace")
        return text.split("\0")

    def line_tables(self) -> Iterator[dict[int, int]]:
        """For each kernel, the PTX line that begins at each of some instructions."""
        data = self._sections[".nv_debug_line_sass"].data()
        structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
        stream, start = io.BytesIO(data), 0
        while start < len(data):
            stream.seek(start)
            header = structs.Dwarf_lineprog_header.parse_stream(stream)
            start += structs.initial_length_field_size() + header["unit_length"]
            table: dict[int, int] = {}
            for entry in LineProgram(header, stream, structs, stream.tell(), start).get_entries():
                if entry.state and entry.state.end_sequence:
                    yield table
                    table = {}
                elif entry.state:
                    table[entry.state.address // INSTRUCTION_BYTES] = entry.state.line
