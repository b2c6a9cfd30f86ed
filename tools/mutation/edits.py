"""Every one-line edit of a solution that a fixed set of rules gives."""

import random
import re
from itertools import combinations
from typing import NamedTuple

from halolab.base import material

OPERAND = r"[\w.]+(?: [*+] [\w.]+)*"
COMPARISON = rf"{OPERAND} (?:<|>=) {OPERAND}"
CONFUSED = (("height", "width"), ("H", "W"), ("P", "Q"), ("C", "K"))
IN_HALO = "({0} < RADIUS || {0} >= TILE + RADIUS)"
HALO_ROW, HALO_COL = IN_HALO.format("tile_row"), IN_HALO.format("tile_col")
FILL = r"(?<=tile\[tile_row\]\[tile_col\] = )inside"

# Each rule is a pattern and its replacement, applied to one match at a time.
RULES = {
    "bound": [
        (r" < ", " <= "),
        (r" <= ", " < "),
        (r" >= ", " > "),
        (rf"(?<=&& ){COMPARISON}|{COMPARISON}(?= &&| \?)", "true"),
        (rf"(?<=\|\| ){COMPARISON}|{COMPARISON}(?= \|\|)", "false"),
        (r"if \(.*\) (return|continue);", ""),
        (r"continue;", "break;"),
        (r" - 1\)", ")"),
    ],
    "index": [
        (r"Idx\.x", "Idx.y"),
        (r"Idx\.y", "Idx.x"),
        (r"Idx\.z", "Idx.y"),
        *((rf"(?<=[*%/<=] ){a}\b", b) for pair in CONFUSED for a, b in (pair, pair[::-1])),
        (r" - (RADIUS|radius|pad|1)\b(?!\))", ""),
        (r" - (RADIUS|radius|pad)\b", r" + \1"),
        (r" \* stride", ""),
        (r"\(n \* \w \+ (\w+)\)", r"(\1)"),
        (r"\(k \* C \+ c\)", "(c)"),
        (r"\(n \* C \+ c\)", "(n * C)"),
        (r"\b(in|out|d_in|d_out|filter)\[([^][]+)\]", r"\1[\2 + 1]"),
        (r"r \* TAPS \+ s", "s * TAPS + r"),
        (r"r \* TAPS \+ s", "TAPS * TAPS - 1 - r * TAPS - s"),
        (r"\+ r\) \* R \+ s", "+ s) * R + r"),
        (r"\+ r\) \* R \+ s", "+ R - 1 - r) * R + s"),
        (r"filter\[tap\]", "filter[2 * RADIUS - tap]"),
        (r"c_filter\[r\]\[s\]", "c_filter[s][r]"),
        (r"(?<=\w) % (?=\w)", " / "),
    ],
    "barrier": [
        (r"__syncthreads\(\);", ""),
        (r"__syncthreads\(\);", "if (threadIdx.x < 4) __syncthreads();"),
        (r"(?=__shared__.*RADIUS\];)", "if (out_i >= n) return; "),
        (
            r"(?=__shared__ float tile\[IN_TILE\]\[IN_TILE\](\[3\])?;)",
            "if (out_col >= width) return; ",
        ),
        (r"(?=__shared__ float weights)", "if (pixel >= pixels) return; "),
        (r"__shared__ ", ""),
    ],
    "initial value": [
        (r"sum = 0\.0f", "sum"),
        (r"0\.0f", "1.0f"),
        (r"sum \+=", "sum ="),
        (r"(?<=for \(int )(\w+) = 0", r"\1 = 1"),
    ],
    "host code": [
        (r"\((\w[\w *]*) \+ \w+ - 1\) /", r"(\1) /"),
        (r"sizeof\(float\) \* | \* sizeof\(float\)", ""),
        (r"cudaMem(set|cpyToSymbol)\(.*\);", ";"),
        (r"\b(height|H), (width|W)\b(?=.*\);$)", r"\2, \1"),
    ],
    "technique": [
        (r"(?<=\w)\.y\b(?<!Idx\.y)(?<!Dim\.y)", ".z"),
        (r"\b4 \* | \* 4\b", ""),
        (r"\b1 - (?=\w)| \^ 1\b", ""),
        (r"(?<=\]) - (?=\w+\[)", " + "),
        (r"0\.5f", "1.0f"),
        (r"atomicAdd\(&(.*\]), (.*)\);", r"\1 += \2;"),
        (r"stride = 16", "stride = 8"),
        (r"stride > 0", "stride > 1"),
        (r"\.trans", ""),
        (r"lane % 16", "lane % 8"),
        (r"__pipeline_(commit|wait_prior)\(\d?\);", ""),
        (r"wait_prior\(0\)", "wait_prior(1)"),
    ],
    "halo": [
        (r"< IN_TILE\b", "< TILE"),
        (r"\+ 2( \* RADIUS)?(?=[])])", "+ 1"),
        (r"(?<=^    )tile\[.*\] = (left|right).*;", ";"),
        (r"(left >= 0|right < n) \? in\[\w+\] : ", ""),
        (FILL, f"inside && !{HALO_ROW}"),
        (FILL, f"inside && !{HALO_COL}"),
        (FILL, f"inside && !({HALO_ROW} && {HALO_COL})"),
        (r"(?=tile\[tile_row\]\[tile_col\](\[colour\])? =)", f"if (!({HALO_ROW} && {HALO_COL})) "),
    ],
}


class Mutant(NamedTuple):
    exercise: str
    kind: str
    line: int
    code: str  # that line, after the edit
    text: str  # the whole file
    first: "Mutant | None" = None  # an edit of an earlier line, if there are two

    @property
    def lines(self):
        return {self.line, *(self.first.lines if self.first else ())}

    def __str__(self):
        start = f"{self.first}; and" if self.first else f"{self.exercise},"
        return f"{start} line {self.line} ({self.kind}): {self.code.strip() or 'deleted'}"


def solution(exercise):
    return (material.shipped() / f"kernels/solutions/{exercise}.cu").read_text(encoding="utf-8")


def mutants(exercise):
    lines, found = solution(exercise).split("\n"), {}
    for number, line in enumerate(lines, 1):
        for kind, code in _edits(line.partition("//")[0]):
            text = "\n".join([*lines[: number - 1], code, *lines[number:]])
            found.setdefault(text, Mutant(exercise, kind, number, code, text))
    return list(found.values())


def sample(exercise, size, seed=""):
    """Seeded, and taken from each kind in turn."""
    every = mutants(exercise)
    random.Random(exercise + seed).shuffle(every)
    earlier = [[each.kind for each in every[:i]].count(m.kind) for i, m in enumerate(every)]
    return [every[i] for i in sorted(range(len(every)), key=earlier.__getitem__)[:size]]


def with_two_edits(exercise, size, seed=""):
    """Seeded. Any two edits of different lines are as likely as any others."""
    pairs = [(a, b) for a, b in combinations(mutants(exercise), 2) if a.line < b.line]
    found = []
    for a, b in random.Random(f"{exercise}{seed} twice").sample(
        pairs, min(size or len(pairs), len(pairs))
    ):
        lines = a.text.split("\n")
        lines[b.line - 1] = b.code
        found.append(b._replace(text="\n".join(lines), first=a))
    return found


def _edits(code):
    for kind, rules in RULES.items():
        for pattern, replacement in rules:
            for match in re.finditer(pattern, code):
                yield kind, code[: match.start()] + match.expand(replacement) + code[match.end() :]
