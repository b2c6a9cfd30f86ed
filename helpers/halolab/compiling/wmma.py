"""Rewrite PTX's wmma instructions as the simpler ones that NVIDIA's assembler makes of them.

The simulator runs those, so it sees the loads and stores that an H100 makes. A form that is not
rewritten stays, and the simulator refuses it by name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from halolab.simulator.operands import elements, split_address

_SHAPE = r"\.m(?P<m>8|16|32)n(?P<n>8|16|32)k(?P<k>8|16)"
_TRANSFER = re.compile(
    rf"^\s*wmma\.(?P<verb>load|store)\.(?P<matrix>[a-d])\.sync\.aligned\.(?P<order>row|col){_SHAPE}"
    r"(?P<space>\.global|\.shared)?\.(?P<type>f16|bf16|tf32|f32)\s(?P<operands>[^;]*);",
    re.M,
)
_PRODUCT = re.compile(
    rf"^\s*wmma\.mma\.sync\.aligned\.(?:row|col)\.(?:row|col){_SHAPE}"
    r"\.(?P<sum>f16|f32)(?:\.(?P<type>bf16|tf32)\.(?P=type))?\.(?P=sum)\s(?P<operands>[^;]*);",
    re.M,
)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,]+")
_REGISTERS = (
    ".reg .b32 lane, group, member, word<3>; .reg .b64 base, pitch, down, across, at;"
    "mov.u32 lane, %laneid; shr.u32 group, lane, 2; and.b32 member, lane, 3;"
)
_WHOLE_WARP = "bar.warp.sync -1;"


class Block(NamedTuple):
    """Part of a fragment: a lane's group of four picks a line, and the lane a place along it."""

    line: int
    along: int


def lower(ptx: str, with_checks: bool) -> str:
    """`with_checks` shows the sanitizer each matrix's address and pitch."""
    if "wmma." not in ptx:
        return ptx
    ptx = _PRODUCT.sub(lambda found: "\n" + "".join(_product(found)), ptx)
    return _TRANSFER.sub(lambda found: "\n{" + "".join(_Transfer(found, with_checks)) + "}", ptx)


def _operands(found: re.Match[str]) -> list[str]:
    return _OPERAND.findall("".join(found["operands"].split()))


def _tiles(found: re.Match[str]) -> list[tuple[int, int]]:
    """Two products, each 16 tall and 8 wide. One that is only 8 tall is done transposed."""
    return [(0, 0), (0, 1) if found["m"] == found["n"] else (1, 0)]


def _product(found: re.Match[str]) -> Iterator[str]:
    new, a, b, old = map(elements, _operands(found))
    tall, thin = (b, a) if found["m"] == "8" else (a, b)
    kind, sums, count = found["type"] or "f16", found["sum"], len(new) // 2
    depth, steps = (4, 2) if kind == "tf32" else (16, 1)
    name = f"mma.sync.aligned.m16n8k{depth}.row.col.{sums}.{kind}.{kind}.{sums}"

    def part(registers: list[str], size: int, index: int) -> str:
        return "{" + ",".join(registers[index * size : (index + 1) * size]) + "}"

    for tile, (down, across) in enumerate(_tiles(found)):
        for step in range(steps):
            left = part(tall, 4 // steps, down * steps + step)
            right = part(thin, 2 // steps, across * steps + step)
            start = part(new if step else old, count, tile)
            yield f"{name} {part(new, count, tile)}, {left}, {right}, {start};"


class _Transfer:
    """The instructions that load or store one fragment."""

    def __init__(self, found: re.Match[str], with_checks: bool) -> None:
        self.found, self.with_checks = found, with_checks
        self.is_load, self.space = found["verb"] == "load", found["space"] or ""
        self.is_sum, is_transposed = found["matrix"] in "cd", found["m"] == "8"
        self.item = 2 if found["type"].endswith("16") else 4
        first, second, *pitch = _operands(found)
        registers, self.address = (first, second) if self.is_load else (second, first)
        self.registers = elements(registers)
        by_rows = found["order"] == "row"
        sides = {"a": "mk", "b": "kn"}.get(found["matrix"], "mn")
        self.pitch = pitch[0] if pitch else found[sides[by_rows]]
        lines_are_rows = not is_transposed if self.is_sum else found["matrix"] == "a"
        self.lines_are_stored = lines_are_rows == by_rows  # each in one run of memory
        self.blocks = self._blocks(is_tall=(found["matrix"] == "a") != is_transposed)

    def _blocks(self, is_tall: bool) -> list[Block]:
        """In the order of the fragment's registers."""
        tiles, halves = _tiles(self.found), (0, int(self.found["k"]) // 2)
        if self.is_sum:
            return [Block(16 * down + y, 8 * across) for down, across in tiles for y in (0, 8)]
        if is_tall:
            downs = dict.fromkeys(down for down, _ in tiles)
            return [Block(16 * down + y, k) for down in downs for k in halves for y in (0, 8)]
        return [
            Block(8 * across, k) for across in dict.fromkeys(x for _, x in tiles) for k in halves
        ]

    def __iter__(self) -> Iterator[str]:
        base, offset = split_address(self.address)
        widen = "cvt.s64.s32" if re.fullmatch(r"%r\d+", base) else "mov.u64"
        yield f"{_REGISTERS} {widen} base, {base}; add.s64 base, base, {offset};"
        yield f"cvt.u64.u32 pitch, {self.pitch};"
        if self.with_checks:
            yield "{.param .b64 p0; .param .b64 p1; .param .b64 p2; st.param.b64 [p0], base;"
            yield f"st.param.b64 [p1], pitch; st.param.b64 [p2], {self.item};"
            yield "call.uni halolab_matrix, (p0, p1, p2);}"
        yield f"mul.lo.s64 pitch, pitch, {self.item}; {_WHOLE_WARP}"
        if self.item == 4:
            yield from self._wide_items()
        elif self.space == ".shared" and not self.is_sum:
            yield from self._by_ldmatrix()
        else:
            yield from self._narrow_items()
        if self.item == 2:  # a fragment of halves has room for more than a lane's share
            for index, spare in list(enumerate(self.registers))[len(self.blocks) :]:
                yield f"mov.b32 {spare}, {self.registers[index % len(self.blocks)]};"
        yield _WHOLE_WARP

    def _start(self, runs: str, items: str, run_step: int, item_step: int) -> str:
        """Move `base` on to this lane's first item."""
        return (
            f"mul.wide.u32 down, {runs}, {run_step};"
            f"mul.wide.u32 across, {items}, {item_step * self.item};"
            "mad.lo.s64 base, down, pitch, base; add.s64 base, base, across;"
        )

    def _access(self, runs: int, items: int, registers: list[str]) -> str:
        kind = f"{self.space}{'.v2' if len(registers) == 2 else ''}.b32"
        place, value = f"[at+{items * self.item}]", "{" + ",".join(registers) + "}"
        access = f"ld{kind} {value}, {place};" if self.is_load else f"st{kind} {place}, {value};"
        return f"mad.lo.s64 at, pitch, {runs}, base; {access}"

    def _wide_items(self) -> Iterator[str]:
        each = 2 if self.is_sum else 1
        shares = [self.registers[i : i + each] for i in range(0, len(self.registers), each)]
        if self.lines_are_stored:
            yield self._start("group", "member", 1, each)
            for block, share in zip(self.blocks, shares, strict=True):
                yield self._access(block.line, block.along, share)
        else:
            yield self._start("member", "group", each, 1)
            for block, share in zip(self.blocks, shares, strict=True):
                for further, register in enumerate(share):
                    yield self._access(block.along + further, block.line, [register])

    def _narrow_items(self) -> Iterator[str]:
        """Pairs are moved as they lie in memory, and transposed among the lanes if need be."""
        yield self._start("group", "member", 1, 2)
        for block, register in zip(self.blocks, self.registers, strict=False):
            if self.lines_are_stored:
                yield self._access(block.line, block.along, [register])
            elif self.is_load:
                yield self._access(block.along, block.line, [register])
                yield _transposing(register, register)
            else:
                yield _transposing("word2", register)
                yield self._access(block.along, block.line, ["word2"])

    def _by_ldmatrix(self) -> Iterator[str]:
        """Lane 8 m + r gives the address of row r of block m."""
        for first in range(0, len(self.blocks), 4):
            blocks = self.blocks[first : first + 4]
            lines, alongs = (
                int.from_bytes(bytes(each), "little") for each in zip(*blocks, strict=True)
            )
            runs, items = (lines, alongs) if self.lines_are_stored else (alongs, lines)
            yield f"and.b32 word0, lane, 24; bfe.u32 word1, {runs}, word0, 8;"
            yield f"bfe.u32 word2, {items}, word0, 8; and.b32 word0, lane, 7;"
            yield "add.u32 word1, word1, word0; cvt.u64.u32 down, word1;"
            yield "mul.wide.u32 across, word2, 2; mad.lo.s64 at, down, pitch, base;"
            form = f"x{len(blocks)}{'' if self.lines_are_stored else '.trans'}"
            registers = ",".join(self.registers[first : first + len(blocks)])
            yield "add.s64 at, at, across;"
            yield f"ldmatrix.sync.aligned.m8n8.{form}.shared.b16 {{{registers}}}, [at];"


def _transposing(target: str, source: str) -> str:
    """An 8 x 8 block of 16-bit items, of which each lane has a pair."""
    return (
        "{.reg .b32 from, even, odd, halves;"
        "shr.u32 from, group, 1; mad.lo.u32 from, member, 8, from;"
        f"shfl.sync.idx.b32 even, {source}, from, 31, -1; add.u32 from, from, 4;"
        f"shfl.sync.idx.b32 odd, {source}, from, 31, -1; and.b32 halves, group, 1;"
        f"mad.lo.u32 halves, halves, 0x2222, 0x5410; prmt.b32 {target}, even, odd, halves;}}"
    )
