"""What an H100's tensor cores compute, and what Nsight Compute counts. To take it again:

python -m tools.hardware.tensor_cores
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from halolab.compiling import source
from halolab.loading.modules import Module

READINGS = Path(__file__).with_suffix(".npz")
WARPS = 48
FORMS = [  # the operands' type, K, and the sums' type
    *(("f16", depth, sums) for depth in (8, 16) for sums in ("f32", "f16")),
    *(("bf16", depth, "f32") for depth in (8, 16)),
    *(("tf32", depth, "f32") for depth in (4, 8)),
]
METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
}


def kernel_of(text, backend):
    return Module(source.from_text(text, "tensor.cu"), backend).get_function("k")


def random_words(rng, kind, words):
    """Each sixth of the warps has its own sort of data, from ordinary numbers to any bits at all."""
    per_word, parts = (1 if kind in ("f32", "tf32") else 2), []
    shape, tiny = (WARPS // 6 * 32, words * per_word), -20 if kind == "f16" else -70
    for low, high in ((0, 1), (-3, 4), (-7, 7), (tiny - 3, tiny + 8), (0, 1)):
        parts.append(np.ldexp(rng.standard_normal(shape), rng.integers(low, high, shape)))
    parts[-1] = np.where(rng.random(shape) < 0.8, parts[-1] * 0, np.rint(parts[-1]))
    values = np.concatenate(parts).astype(np.float32)
    if per_word == 2:
        values = (
            values.astype(np.float16)
            if kind == "f16"
            else (values.view(np.uint32) >> 16).astype(np.uint16)
        )
    return np.concatenate(
        [values.view(np.uint32), rng.integers(0, 2**32, (shape[0], words), np.uint32)]
    )


def product(kind, depth, sums, backend):
    per_word = 1 if kind == "tf32" else 2
    counts = {
        "a": depth // 2 // per_word,
        "b": depth // 4 // per_word,
        "c": 4 if sums == "f32" else 2,
    }
    lists, first = [], 0
    for count in (counts["c"], *counts.values()):
        lists.append("{" + ",".join(f"%{first + i}" for i in range(count)) + "}")
        first += count
    results = ", ".join(f'"=r"(d[i * {counts["c"]} + {j}])' for j in range(counts["c"]))
    operands = ", ".join(f'"r"({x}[i * {n} + {j}])' for x, n in counts.items() for j in range(n))
    text = f"""__global__ void k(const unsigned* a, const unsigned* b, const unsigned* c, unsigned* d) {{
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      asm("mma.sync.aligned.m16n8k{depth}.row.col.{sums}.{kind}.{kind}.{sums} {", ".join(lists)};" : {results} : {operands}); }}"""
    rng = np.random.default_rng(depth)
    inputs = [random_words(rng, sums if x == "c" else kind, n) for x, n in counts.items()]
    inputs[2][: 4 * 32] = 0
    out = np.zeros_like(inputs[2])
    kernel_of(text, backend)(WARPS // 3, 96, (*inputs, out))
    return out


def rounded_to_tf32(mode, backend):
    x = np.random.default_rng(0).integers(0, 2**32, 1024, np.uint32)
    x[:512] &= 0xFFFFF000  # ties
    x[:6] = 0x7F800000, 0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF, 0x1FFF, 0x80000000
    text = f"""__global__ void k(unsigned* x) {{
      asm("cvt.{mode}.tf32.f32 %0, %1;" : "=r"(x[threadIdx.x]) : "f"(__uint_as_float(x[threadIdx.x]))); }}"""
    kernel_of(text, backend)(1, 1024, (x,))
    return x


ROWS = {  # the 16-byte row that each lane names
    "in order": np.arange(32),
    **{f"every {n}": np.arange(32) * n for n in (2, 3, 4, 8, 9)},
    "swizzled": np.arange(32) * 8 + np.arange(32) % 8,
    "in pairs": np.arange(32) // 2,
    "all one": np.zeros(32, int),
    "random": np.random.default_rng(0).integers(0, 320, 32),
}
LOADS = [
    (rows, count, trans)
    for rows in ROWS
    for count, trans in ((1, ""), (2, ".trans"), (4, ""), (4, ".trans"))
]


def matrix_load(rows, count, trans, backend):
    """A kernel, its launch and its output. The tile is filled by asynchronous copies."""
    names = ",".join(f"%{i}" for i in range(count))
    results = ", ".join(f'"=r"(out[threadIdx.x * {count} + {i}])' for i in range(count))
    text = f"""#include <cuda_pipeline.h>
    __global__ void k(const uint4* in, const int* rows, unsigned* out) {{
      __shared__ uint4 tile[320];
      for (int i = threadIdx.x; i < 320; i += 32) __pipeline_memcpy_async(tile + i, in + i, 16);
      __pipeline_commit(); __pipeline_wait_prior(0); __syncwarp();
      unsigned row = __cvta_generic_to_shared(tile + rows[threadIdx.x]);
      asm volatile("ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{names}}}, [%{count}];" : {results} : "r"(row) : "memory"); }}"""
    cells, out = (
        np.arange(320 * 8, dtype=np.uint16).view(np.uint32),
        np.zeros(32 * count, np.uint32),
    )
    return kernel_of(text, backend), (1, 32, (cells, ROWS[rows].astype(np.int32), out)), out


def name_of(*case):
    return " ".join(map(str, case)).strip()


def launch_loads():
    outputs = {}
    for case in LOADS:
        kernel, launch, outputs[name_of(*case)] = matrix_load(*case, "gpu")
        kernel(*launch)
    return outputs


def counts():
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        options = [
            "--csv",
            "--page=raw",
            "--print-units=base",
            "--clock-control=none",
            "--kernel-name=k",
        ]
        options += [f"--metrics={','.join(METRICS.values())}", f"--log-file={log}"]
        subprocess.run(["ncu", *options, sys.executable, __file__, "loads"], check=True)
        table = csv.DictReader(line for line in log.read_text().splitlines() if line[:1] == '"')
        return [
            [round(float(row[m].replace(",", ""))) for m in METRICS.values()]
            for row in table
            if row["ID"]
        ]


def main():
    from halolab.runtime.on_gpu import device_name

    readings = {name_of(*form): product(*form, "gpu") for form in FORMS}
    readings |= {mode: rounded_to_tf32(mode, "gpu") for mode in ("rna", "rn", "rz")}
    np.savez_compressed(
        READINGS, format=1, gpu=device_name(), counts=counts(), **readings, **launch_loads()
    )


if __name__ == "__main__":
    launch_loads() if sys.argv[1:] else main()
