"""Seeded random function bodies that mean the same in C++ and in CUDA.

They avoid undefined behaviour: sums wrap in unsigned types, divisors are never zero, shifts and
indices are masked, and loops are bounded. No float product feeds a sum, so fusing changes nothing.
Tiny floats become zero, since kernels flush subnormal ones and the host does not.
"""

import random

INTEGERS = [
    "int8_t",
    "uint8_t",
    "int16_t",
    "uint16_t",
    "int32_t",
    "uint32_t",
    "int64_t",
    "uint64_t",
]
REALS = ["float", "double"]
RESULTS = 12  # 64-bit words that a body writes

HELPERS = """
#include <stdint.h>
#include <string.h>
#include <math.h>
struct Record { int8_t small; uint32_t word; double real; int16_t pair[2]; };
BOTH uint64_t bits(double x) { uint64_t b; memcpy(&b, &x, 8); return x == x ? b : 1; }
template <class T> BOTH T tame(T x) { return x > -1e-15f && x < 1e-15f ? 0 : x; }
BOTH int32_t whole(double x) { return x > -2e9 && x < 2e9 ? (int32_t)x : 7; }
BOTH APART void stir(uint64_t& state, uint32_t by) { if (by & 1) state = state * 31 + by; else state ^= state >> 7; }
BOTH APART Record turn(Record r, int32_t by) {
  r.pair[by & 1] = r.small; r.word += by; r.real = -r.real; return r; }
BOTH APART void descend(uint32_t n, uint32_t* total) {
  uint32_t below[2] = {n, n * n}; if (n) descend(n - 1, below + (n & 1)); *total += below[0] * 3 + below[1]; }
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.integers = {f"i{n}": self.rng.choice(INTEGERS) for n in range(6)}
        self.reals = {f"r{n}": self.rng.choice(REALS) for n in range(3)}
        self.counters = []

    def pick(self, *options):
        return self.rng.choice(options)()

    def integer(self, depth=3):
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            names = [*self.integers, *self.integers, *self.counters, "record.word", "record.small"]
            return rng.choice([*names, str(rng.choice([0, 1, 3, 8, 255, rng.getrandbits(31)]))])

        def sub():
            return self.integer(depth - 1)

        width = rng.choice([32, 32, 64])
        unsigned, either = f"(uint{width}_t)", f"({rng.choice(['', 'u'])}int{width}_t)"
        return self.pick(
            lambda: f"({unsigned}{sub()} {rng.choice('+-*')} {unsigned}{sub()})",
            lambda: f"({sub()} {rng.choice('&|^')} {sub()})",
            lambda: f"({either}{sub()} {rng.choice('/%')} {either}(({sub()} & 1023) + 1))",
            lambda: f"({either}{sub()} {rng.choice('/%')} {rng.choice([2, 3, 7, 16, -5, 1000])})",
            lambda: f"({unsigned}{sub()} << ({sub()} & {width - 1}))",
            lambda: f"({either}{sub()} >> ({sub()} & {width - 1}))",
            lambda: f"(({rng.choice(INTEGERS)}){sub()})",
            lambda: f"(~{sub()})",
            lambda: f"({self.test(depth - 1)} ? {sub()} : {sub()})",
            lambda: f"table[{sub()} & 7]",
            lambda: f"record.pair[{sub()} & 1]",
            lambda: f"whole({self.real(depth - 1)})",
        )

    def real(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            return rng.choice([*self.reals, *self.reals, "record.real", "0.5f", "3.0", "1e-3f"])

        def sub():
            return self.real(depth - 1)

        kind = rng.choice(REALS)
        f = "f" if kind == "float" else ""
        return self.pick(
            lambda: f"({sub()} {rng.choice('+-')} {sub()})",
            lambda: f"tame({sub()} / ({sub()} + 0.25f))",
            lambda: f"fabs{f}(({kind})tame({sub()} * {sub()}))",
            lambda: f"tame(fma{f}(({kind}){sub()}, ({kind}){sub()}, ({kind}){sub()}))",
            lambda: f"sqrt{f}(fabs{f}(({kind}){sub()}))",
            lambda: f"{rng.choice(['floor', 'ceil', 'trunc', 'rint'])}{f}(({kind}){sub()})",
            lambda: f"(({kind}){self.integer(depth - 1)})",
            lambda: f"({self.test(depth - 1)} ? {sub()} : {sub()})",
        )

    def test(self, depth=2):
        relation = self.rng.choice(["<", "<=", "==", "!=", ">", ">="])
        options = [
            lambda: f"({self.integer(depth)} {relation} {self.integer(depth)})",
            lambda: f"(({self.integer(depth)} & {self.rng.choice([1, 2, 6])}) != 0)",
            lambda: f"({self.real(min(depth, 1))} {relation} {self.real(0)})",
        ]
        if depth:
            joint = self.rng.choice(["&&", "||", "&& !"])
            options.append(lambda: f"({self.test(depth - 1)} {joint} {self.test(depth - 1)})")
        return self.pick(*options)

    def statement(self, depth):
        rng = self.rng
        options = [
            lambda: f"{rng.choice(list(self.integers))} = {self.integer()};",
            lambda: f"{rng.choice(list(self.integers))} ^= {self.integer()};",
            lambda: f"{rng.choice(list(self.reals))} = {self.real()};",
            lambda: f"table[{self.integer(1)} & 7] = {self.integer(2)};",
            lambda: f"stir(state, {self.integer(2)});",
            lambda: f"record = turn(record, {self.integer(1)});",
            lambda: f"descend({self.integer(1)} & 3, &record.word);",
            lambda: f"if ({self.test()} && state % 7 == 0) {{ out[0] = state; return; }}",
        ]
        if self.counters:
            options.append(lambda: f"if ({self.test()}) {rng.choice(['break', 'continue'])};")
        if depth:
            options += 2 * [
                lambda: f"if ({self.test()}) {self.block(depth - 1)} else {self.block(depth - 1)}",
                lambda: self.loop(depth - 1),
            ]
            options.append(lambda: self.switch(depth - 1))
        return self.pick(*options)

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.rng.randint(1, 3))) + "}"

    def loop(self, depth):
        n, trips = f"n{len(self.counters)}", f"(int)({self.integer(1)} & 3)"
        self.counters.append(n)
        body = self.block(depth)
        self.counters.pop()
        return self.pick(
            lambda: f"for (int {n} = 0; {n} <= {trips}; ++{n}) {body}",
            lambda: f"{{ int {n} = {trips}; do {body} while ({n}-- > 0); }}",
        )

    def switch(self, depth):
        arms = [
            f"{label}: {self.block(depth)} {self.rng.choice(['break;', 'break;', ''])}"
            for label in ("case 0", "case 1", "case 3", "default")
        ]
        return f"switch ((int)({self.integer(1)} & 3)) {{ {' '.join(arms)} }}"


def body(seed):
    """The function `body<seed>(in, out)`, which reads 9 words and writes RESULTS."""
    writer = _Writer(seed)
    lines = [f"BOTH void body{seed}(const uint64_t* in, uint64_t* out) {{"]
    for n, (name, kind) in enumerate(writer.integers.items()):
        lines.append(f"{kind} {name} = ({kind})in[{n}];")
    for n, (name, kind) in enumerate(writer.reals.items(), 6):
        lines.append(f"{kind} {name} = (int32_t)in[{n}] / ({kind})1234567;")
    lines += [
        "uint64_t state = in[0]; int32_t table[8] = {3, -1, (int32_t)in[1], 9};",
        "Record record = {(int8_t)in[2], (uint32_t)in[3], 1.5, {1, 2}};",
        *(writer.statement(2) for _ in range(8)),
        "for (int n = 0; n < 8; ++n) state = state * 131 + table[n];",
    ]
    results = [*writer.integers, *(f"bits({name})" for name in writer.reals), "state"]
    results += ["record.word + record.pair[0] * 3ull + record.pair[1]", "bits(record.real)"]
    lines += [f"out[{n}] = {result};" for n, result in enumerate(results)]
    return "\n".join([*lines, "}"])
