"""What the driver is handed for a launch, seen through a mock of its one call."""

import ctypes
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np

from halolab.runtime import on_gpu
from halolab.runtime.enqueuing import Enqueuer

TEXT = """
struct View { int n; float* cells; };
__global__ void k(float* a, short m, View view, float* again) { a[m] = view.cells[view.n] + *again; }
"""


def test_each_call_and_each_thread_passes_its_own_addresses(simulate, monkeypatch):
    a, b = np.zeros(4, "f4"), np.zeros(4, "f4")
    launch = simulate(TEXT)._prepare((2, 3), 32, (a, 3, (2, b), a), 64)
    seen, tables = [], set()

    def launch_kernel(*shape_and_stream_and_table):
        *shape, stream, table, _ = shape_and_stream_and_table
        places = (ctypes.c_void_p * 4).from_address(table)
        values = [
            struct.unpack(form, ctypes.string_at(place, struct.calcsize(form)))
            for form, place in zip(["Q", "h", "iQ", "Q"], places, strict=True)
        ]
        seen.append((shape, stream, values))
        tables.add(table)

    monkeypatch.setitem(
        sys.modules, "cupy", MagicMock(**{"cuda.driver.launchKernel": launch_kernel})
    )
    function = SimpleNamespace(
        kernel=SimpleNamespace(ptr=99), num_regs=32, max_dynamic_shared_size_bytes=64
    )
    monkeypatch.setattr(on_gpu, "_load", lambda launch: (None, function))
    loaded = on_gpu.LoadedLaunch(launch)
    both = Enqueuer([(loaded, [0, 1]), (loaded, [2, 0])], arrays=3)
    both.enqueue([100, 200, 300], stream=7)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(both.enqueue, [400, 500, 600], 8).result()
    shape = [99, 2, 3, 1, 32, 1, 1, 64]
    assert seen == [
        (shape, stream, [(first,), (3,), (2, second), (first,)])
        for stream, first, second in [(7, 100, 200), (7, 300, 100), (8, 400, 500), (8, 600, 400)]
    ]
    assert len(tables) == 4
