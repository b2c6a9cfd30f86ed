"""The H100's rates and delays. Cycles are those of one multiprocessor."""

from halolab.estimating.operations import Kind

MULTIPROCESSORS = 132
CYCLES_PER_US = 1980
LAUNCH_US = 1.1
BLOCK_START_CYCLES = 158
BLOCK_TURNOVER_CYCLES = 300

DRAM_BYTES_PER_US = 2.9e6
DRAM_PIECE_BYTES = 64
L2_KEEPS_BYTES = (24e6, 52e6)
L2_LOAD_CYCLES = (0.5, 1.0)
L2_STORE_CYCLES = (1.0, 2.0)
L2_ATOMIC_CYCLES = 2.0
L1_AND_SHARED_BYTES = 256 * 1024
LINES_PER_CYCLE = 1
CONSTANT_CYCLES = 2
CONSTANT_CACHE_BYTES = 2048
CONSTANT_MISS_CYCLES = 10

PIPES: dict[str, dict[Kind, float]] = {
    "float32": {Kind.FLOAT: 0.25, Kind.MULTIPLY: 0.25, Kind.WIDE_MULTIPLY: 0.5},
    "integer": {Kind.INTEGER: 0.5},
    "integer multiply": {Kind.MULTIPLY: 0.5, Kind.WIDE_MULTIPLY: 1},
    "float64": {Kind.DOUBLE: 0.5},
    "special function": {Kind.SPECIAL: 2},
}
LATENCY = {
    Kind.LOAD: 33,
    Kind.ATOMIC: 300,
    Kind.SHARED: 23,
    Kind.SHARED_RETRY: 50,
    Kind.SHUFFLE: 24,
    Kind.CONSTANT: 30,
    Kind.INDEX: 25,
    Kind.SPECIAL: 20,
    Kind.BARRIER: 20,
    Kind.BRANCH: 8,
}
OTHER_LATENCY = 15
L2_LATENCY = 270
DRAM_LATENCY = 600
OVERLAP = 3
