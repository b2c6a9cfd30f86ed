"""Measure the rates and delays in halolab/estimating/h100.py. Needs a GPU.

python -m tools.estimates.microbenchmarks tools/estimates/microbenchmarks.json
"""

import json
import statistics
import sys
from functools import cache
from itertools import product
from pathlib import Path

import cupy
import numpy as np

from halolab.compiling import nvrtc
from halolab.runtime import on_gpu, stopwatch

SOURCE = Path(__file__).with_suffix(".cu").read_text()
TYPES = {1: "unsigned char", 4: "int", 8: "int2", 16: "int4"}
MODES = ("read", "write", "copy", "update")
KB, MB = 1 << 10, 1 << 20
LANE = np.arange(32)
PROCESSORS = cupy.cuda.Device().attributes["MultiProcessorCount"]
FULL, WARPS = (8 * PROCESSORS, 256), 64  # a launch that fills every warp slot
DATA, OTHER = (cupy.random.randint(0, 1 << 30, 300 * MB, np.int32) for _ in range(2))
OUT = cupy.zeros(1, np.int64)


@cache
def kernel(name):
    module = cupy.RawModule(code=SOURCE, options=(nvrtc.LANGUAGE,), name_expressions=[name])
    return module.get_function(name)


def us(name, geometry, *args, shared_mem=0):
    grid, block = geometry
    args = tuple(np.int32(a) if type(a) is int else a for a in args)

    def enqueue():
        kernel(name)((grid,), (block,), args, shared_mem=shared_mem)

    return statistics.median(stopwatch.microseconds(enqueue, replays=3))


@cache
def clock():
    """Cycles in a microsecond."""
    return 2e6 / us("wait", (1, 32), np.int64(2e6), OUT)


def cycles(*launch, **options):
    return (us(*launch, **options) - 1) * clock()


def lanes(offsets):
    return cupy.asarray(offsets, np.int32)


def tile(columns, stride, pitch, shift=0):
    """Lanes in rows of `columns`, `stride` bytes apart."""
    return lanes(LANE // columns * pitch + LANE % columns * stride + shift)


def starting():
    yield "cycles in a microsecond", clock()
    for blocks, threads in product((1, 132, 1056, 132_000), (32, 128, 256, 512, 1024)):
        yield f"us for {blocks} empty blocks of {threads}", us("empty", (blocks, threads))
    for threads, resident in ((32, 32), (128, 16), (256, 8), (512, 4), (1024, 2)):
        for wait in (1000, 8000):
            taken = cycles("wait", (100 * resident * PROCESSORS, threads), np.int64(wait), OUT)
            name = f"cycles to replace a block of {threads} that waits {wait}"
            yield name, taken / 100 - int(OUT[0])


def latencies():
    def chain(step, table, threads, warm_up=256, steps=256):
        kernel(f"chain<{step}>")((1,), (threads,), (table, np.int32(warm_up), np.int32(steps), OUT))
        return int(OUT[0]) / steps

    for name, size in (("L1", 16 * KB), ("L2", 4 * MB), ("DRAM", 512 * MB)):
        lines = cupy.arange(size // 128)
        table = cupy.zeros(size // 4, np.uint32)
        table[lines * 32] = (lines + 37) % len(lines) * 32
        OTHER.fill(1)  # empties L2
        yield f"cycles of latency: {name}", chain(0, table, 1, len(lines) * (name != "DRAM"), 4096)
    zeros = cupy.zeros(64, np.uint32)
    for step, name in enumerate(("shared", "constant", "shuffle", "special", "atomic"), 1):
        yield f"cycles of latency: {name}", chain(step, zeros, 32)
    yield "cycles of latency: shared atomic", chain(7, zeros, 32)
    for threads in (32, 256, 1024):
        yield f"cycles of latency: barrier of {threads}", chain(6, zeros, threads)


def arithmetic():
    names = "float32", "integer", "multiply", "wide multiply", "float64", "special", "convert"
    for op, name in enumerate((*names, "shuffle")):
        taken = cycles(f"arithmetic<{op}>", FULL, OUT, 100, np.float32(0.5), 3)
        yield f"cycles a request: {name}", taken / (WARPS * 6400)


def tensor_cores():
    for name, is_tf32 in (("m16n8k16 in float16", "false"), ("m16n8k8 in TF32", "true")):
        operands = OUT, 1000, 0x3C003800, 0x38003400
        taken = cycles(f"tensor<{is_tf32}, 4>", FULL, *operands)
        yield f"cycles a request: {name}", taken / (WARPS * 4000)
        yield (
            f"cycles of latency: {name}",
            cycles(f"tensor<{is_tf32}, 1>", (1, 32), *operands) / 1000,
        )


def hits():
    def per_request(width, pattern, where="false"):
        taken = cycles(f"hits<{TYPES[width]}, {where}>", FULL, DATA, pattern, 100, 0, OUT)
        return taken / (WARPS * 800)

    for width in TYPES:
        for stride, shift in ((0, 0), (1, 0), (1, 1), (2, 0), (3, 0), (4, 0), (8, 0)):
            pattern = tile(32, stride * width, 0, shift * width)
            name = f"{width} bytes, stride {stride}, shift {shift}"
            yield f"cycles an L1 hit: {name}", per_request(width, pattern)
            yield f"cycles a shared load: {name}", per_request(width, pattern, "true")
    pitches = (128, 132, 160, 256, 512, 1024, 4000, 4096, 4100, 4128, 4224, 16384, 32768, 32772)
    for (columns, stride), pitch in product(((16, 4), (16, 0), (8, 4), (4, 4), (1, 4)), pitches):
        name = f"cycles an L1 hit: rows of {columns}, stride {stride}, pitch {pitch}"
        yield name, per_request(4, tile(columns, stride, pitch))
    for span in (256, KB, 4 * KB, 32 * KB):
        pattern = lanes(np.random.default_rng(0).integers(0, span // 4, 32) * 4)
        yield f"cycles an L1 hit: at random in {span} bytes", per_request(4, pattern)
    for stride, lines in product((32, 1000, 1024), (512, 1024, 1536, 2048, 3072, 4096)):
        if PROCESSORS * lines * stride <= DATA.size:
            taken = cycles("revisit", (PROCESSORS, 512), DATA, lines, stride, 200, OUT)
            yield f"cycles a line: revisiting {lines}, {4 * stride} apart", taken / (200 * lines)


def sweep(width, mode, pattern, tiles, across, steps, rounds=1, geometry=FULL):
    name = f"sweep<{TYPES[width]}, {MODES.index(mode)}>"
    bits = across.bit_length() - 1
    return us(name, geometry, DATA, OTHER, pattern, tiles, bits, *steps, rounds, OUT)


def streams():
    sizes = (4, 8, 16, 20, 24, 28, 32, 36, 40, 48, 56, 64, 80, 128, 512)
    for mode, size in product(MODES, sizes):
        tiles = size * MB // 512 // (2 if mode == "copy" else 1)
        yield f"us to {mode} {size} MB", sweep(16, mode, tile(32, 16, 0), tiles, 1, (0, 512))
    for mode, stride in product(MODES[:2], (4, 8, 16, 32, 64, 128, 256, 1024)):
        tiles = 1024 * MB // (32 * stride)
        taken = sweep(4, mode, tile(32, stride, 0), tiles, 1, (0, 32 * stride))
        yield f"us to {mode} one word in every {stride} bytes of 1024 MB", taken


def tiles():
    """Square matrices, of which the smaller stays in L2."""
    shapes = product(MODES[:2], (2048, 8192), (32, 16, 8, 4, 2, 1), (0, 8, 1), ("across", "down"))
    for mode, side, columns, padding, order in shapes:
        rows, pitch, rounds = 32 // columns, 4 * (side + padding), 4 if side == 2048 else 1
        steps = 4 * columns, rows * pitch
        across, steps = (
            (side // columns, steps) if order == "across" else (side // rows, steps[::-1])
        )
        count = side * side // 32
        taken = sweep(4, mode, tile(columns, 4, pitch), count, across, steps, rounds)
        name = f"cycles a {mode}: rows of {columns}, side {side}+{padding}, going {order}"
        yield name, (taken - 1) * clock() * PROCESSORS / (count * rounds)
    shapes = ((1, 1), (4, 4), (16, 16), (4, 8), (4, 12), (4, 32), (4, 64), (4, 128))
    for mode, blocks, (width, stride) in product(MODES[:2], (8, 2 * PROCESSORS), shapes):
        count = 8 * MB // (32 * stride)
        pattern, steps = tile(32, stride, 0), (0, 32 * stride)
        taken = sweep(width, mode, pattern, count, 1, steps, 16, (blocks, 1024))
        name = f"cycles a {mode} in L2: {width} bytes in every {stride}, {blocks} blocks"
        yield name, (taken - 1) * clock() * min(blocks, PROCESSORS) / (count * 16)


def constants():
    def per_request(by_lane, pattern, words, spread):
        taken = cycles(f"constants<{by_lane}>", FULL, pattern, words, 1024, spread, OUT)
        return taken / (WARPS * 8192)

    for distinct in (1, 2, 8, 32):
        pattern = lanes(LANE % distinct * 4)
        yield f"cycles a constant load: {distinct} addresses", per_request("true", pattern, 64, 0)
    for by_lane, words, spread in product(
        ("true", "false"), (8, 32, 64, 128, 256, 1024, 8192), (0, 72)
    ):
        name = f"cycles a constant load: {4 * words} bytes, indexed {by_lane}, spread {spread}"
        yield name, per_request(by_lane, lanes(0 * LANE), words, spread)


def stores():
    for each, gap in product((1, 2, 4, 8, 16), (0, 1)):
        taken = cycles(f"runs<{each}>", FULL, DATA, 4 * MB // each, 8, gap)
        how = "with loads between" if gap else "back to back"
        yield f"cycles a sector: {each} words a thread, {how}", taken * PROCESSORS / (4 * MB)


def atomics():
    rng = np.random.default_rng(0)
    patterns = {
        "one lane": np.where(LANE == 0, 0, -1),
        "one address": 0 * LANE,
        "one line": 4 * LANE,
        "32 sectors": 32 * LANE,
        "32 lines": 128 * LANE,
        "256 bins": 4 * rng.integers(0, 256, 32),
        "8 bins": 4 * (LANE % 8),
    }
    for kind, (name, pattern) in product(("int", "float"), patterns.items()):
        for places, step in ((1, 0), (8, 128), (8, 4096), (64, 4096), (1024, 4096)):
            taken = cycles(f"global_atomics<{kind}>", FULL, DATA, lanes(pattern), places, step, 8)
            where = f"{name}, in {places} places {step} apart"
            yield f"cycles a global {kind} atomic, whole GPU: {where}", taken / (8 * FULL[0] * 8)
    del patterns["one lane"]
    kinds = ("int, true", "int, false", "float, false")
    for kind, (name, pattern), step in product(kinds, patterns.items(), (0, 32)):
        taken = cycles(f"shared_atomics<{kind}>", FULL, lanes(pattern), step, 64, OUT)
        yield f"cycles a shared atomic <{kind}>: {name}, warps {step} apart", taken / (WARPS * 64)


if __name__ == "__main__":
    results = {}
    groups = starting, latencies, arithmetic, hits, streams, tiles, stores, constants, atomics
    for group in (*groups, tensor_cores):
        results |= {name: round(value, 2) for name, value in group()}
        report = {"format": 1, "gpu": on_gpu.device_name(), "results": results}
        Path(sys.argv[1]).write_text(json.dumps(report, indent=1) + "\n")
