"""Matrix products by wmma, for the simulator and the stand-in mma.h to be held to a GPU's.

`python -m tools.hardware.wmma` runs them on a GPU, and rewrites wmma.json with a digest of each
answer and with the cells that the first lanes hold of each fragment.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import halolab

ANSWERS = Path(__file__).with_suffix(".json")
ROWS, COLS, TERMS = 96, 64, 48
GEMM = """#include <mma.h>
using namespace nvcuda::wmma;
extern "C" __global__ void k(const STORED* a, const STORED* b, SUM* c, int rows, int cols, int terms) {
  int row = (blockIdx.y * blockDim.y + threadIdx.y) * M, col = blockIdx.x * N;
  if (row >= rows) return;
  fragment<matrix_a, M, N, K, TYPE, A_ORDER> left;
  fragment<matrix_b, M, N, K, TYPE, B_ORDER> right;
  fragment<accumulator, M, N, K, SUM> sums, old;
  fill_fragment(sums, 0.0f);
  for (int t = 0; t < terms; t += K) {
    load_matrix_sync(left, a + (A_ROWS ? row * terms + t : t * rows + row), A_ROWS ? terms : rows);
    load_matrix_sync(right, b + (B_ROWS ? t * cols + col : col * terms + t), B_ROWS ? cols : terms);
    mma_sync(sums, left, right, sums);
  }
  SUM* tile = c + (C_ROWS ? row * cols + col : col * rows + row);
  load_matrix_sync(old, tile, C_ROWS ? cols : rows, C_ROWS ? mem_row_major : mem_col_major);
  for (int i = 0; i < sums.num_elements; ++i) sums.x[i] += old.x[i];
  store_matrix_sync(tile, sums, C_ROWS ? cols : rows, C_ROWS ? mem_row_major : mem_col_major);
}"""
CELLS = """#include <mma.h>
using namespace nvcuda::wmma;
template <class F> __device__ void show(float*& out, const F& f, int count) {
  for (int i = 0; i < count; ++i, out += 32) out[threadIdx.x] = f.x[i];
}
extern "C" __global__ void k(const STORED* a, const SUM* c, float* out) {
  __shared__ __align__(32) STORED b[256];
  for (int i = threadIdx.x; i < 256; i += 32) b[i] = a[i];
  __syncthreads();
  fragment<matrix_a, M, N, K, TYPE, A_ORDER> left;
  fragment<matrix_b, M, N, K, TYPE, B_ORDER> right;
  fragment<accumulator, M, N, K, SUM> sums;
  load_matrix_sync(left, a, A_ROWS ? K : M);
  load_matrix_sync(right, N == 32 ? a : b, B_ROWS ? N : K);
  load_matrix_sync(sums, c, C_ROWS ? N : M, C_ROWS ? mem_row_major : mem_col_major);
  show(out, left, M * K / 32), show(out, right, N * K / 32), show(out, sums, 8);
}"""
DTYPES = {"half": np.float16, "float": np.float32}


class Product(NamedTuple):
    shape: tuple[int, int, int]
    kind: str
    sums: str
    by_rows: tuple[int, int, int]  # whether each of a, b and c is stored so

    def __str__(self):
        return " ".join(map(str, self))

    @property
    def stored(self):
        return "half" if self.kind == "half" else "float"

    def source(self, text=GEMM):
        names = dict(zip("MNK", self.shape, strict=True))
        names |= {"TYPE": self.kind, "STORED": self.stored, "SUM": self.sums}
        for matrix, by_rows in zip("ABC", self.by_rows, strict=True):
            names[f"{matrix}_ROWS"] = by_rows
            names[f"{matrix}_ORDER"] = "row_major" if by_rows else "col_major"
        defines = "".join(f"#define {name} {value}\n" for name, value in names.items())
        return text.replace("extern", defines + "extern")

    def launch(self, to_device=np.asarray):
        types = DTYPES[self.stored], DTYPES[self.stored], DTYPES[self.sums]
        arrays = [
            to_device(np.array(matrix if by_rows else matrix.T, dtype, order="C"))
            for matrix, by_rows, dtype in zip(matrices(), self.by_rows, types, strict=True)
        ]
        grid = COLS // self.shape[1], -(-ROWS // self.shape[0] // 2)
        return grid, (32, 2), (*arrays, *np.int32([ROWS, COLS, TERMS]))


PRODUCTS = [
    Product((16, 16, 16), "half", "float", (1, 0, 1)),
    Product((16, 16, 16), "half", "float", (0, 1, 0)),
    Product((16, 16, 16), "half", "half", (1, 1, 1)),
    Product((32, 8, 16), "half", "float", (1, 1, 0)),
    Product((8, 32, 16), "half", "float", (1, 0, 1)),
    Product((8, 32, 16), "half", "half", (0, 1, 0)),
    Product((16, 16, 8), "precision::tf32", "float", (1, 1, 1)),
    Product((16, 16, 8), "precision::tf32", "float", (0, 0, 0)),
]


def matrices():
    rng, shapes = np.random.default_rng(0), [(ROWS, TERMS), (TERMS, COLS), (ROWS, COLS)]
    return [rng.standard_normal(shape).astype(np.float16) for shape in shapes]


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:24]


def cells(product, kernel):
    """For each element of the three fragments, the cell that lanes 0, 1 and 4 hold."""
    (m, n, k), types = product.shape, (DTYPES[product.stored], DTYPES[product.sums])
    out = np.zeros(((m + n) * k // 32 + 8, 32), np.float32)
    kernel(1, 32, (*(np.arange(512).astype(dtype) for dtype in types), out))
    return [" ".join(map(str, lane)) for lane in out.T[[0, 1, 4]].astype(int)]


def on_gpu(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "wmma.cu")).write_text(text)
        return halolab.load(path, backend="gpu").get_function("k")


def answer(product):
    on_gpu(product.source())(*(launch := product.launch()))
    return launch[2][2]


def take(path):
    import cupy

    saved = {
        "format": 1,
        "gpu": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "nvrtc": ".".join(map(str, cupy.cuda.nvrtc.getVersion())),
        "digests": {str(product): digest(answer(product)) for product in PRODUCTS},
        "cells": {str(each): cells(each, on_gpu(each.source(CELLS))) for each in PRODUCTS},
    }
    Path(path).write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    take(sys.argv[1] if len(sys.argv) > 1 else ANSWERS)
