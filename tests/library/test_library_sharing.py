"""No call's result depends on the calls before it, or on those that run beside it."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from halolab import conv2d, correlate
from halolab.problems.layer import Layer

pytestmark = pytest.mark.gpu
SIDE, CALLS = 1024, 6


def flat_filters(cupy, count, size):
    return [cupy.full(size, value + 1, "float32") for value in range(count)]


def check_sums(outputs, filters):
    for out, weights in zip(outputs, filters, strict=True):
        assert (out[8:-8, 8:-8] == weights.sum()).all()


@pytest.mark.parametrize("size", [(15, 15), (8, 12)], ids=str)
def test_graphs_and_plain_calls_keep_their_own_filters(size):
    import cupy

    x, filters = cupy.ones((SIDE, SIDE), "float32"), flat_filters(cupy, 3, size)
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in filters]
    correlate(x, filters[0])
    cupy.cuda.Device().synchronize()
    graphs, outputs = [], []
    for weights in filters[:2]:
        with streams[0]:
            streams[0].begin_capture()
            outputs.append([correlate(x, weights) for _ in range(CALLS)])
            graphs.append(streams[0].end_capture())
    for _ in range(10):
        for graph, stream in zip(graphs, streams, strict=False):
            graph.launch(stream)
        with streams[2]:
            plain = [correlate(x, filters[2]) for _ in range(CALLS)]
        cupy.cuda.Device().synchronize()
        for each in zip(*outputs, plain, strict=True):
            check_sums(each, filters)


def test_the_branches_of_one_graph_keep_their_own_filters():
    torch = pytest.importorskip("torch")
    x = torch.ones(SIDE, SIDE, device="cuda")
    filters = [torch.full((15, 15), value, device="cuda") for value in (1.0, 2.0)]
    correlate(x, filters[0])
    graph, branch = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        branch.wait_stream(torch.cuda.current_stream())
        firsts = [correlate(x, filters[0]) for _ in range(CALLS)]
        with torch.cuda.stream(branch):
            seconds = [correlate(x, filters[1]) for _ in range(CALLS)]
        torch.cuda.current_stream().wait_stream(branch)
    for _ in range(10):
        graph.replay()
        for outputs in zip(firsts, seconds, strict=True):
            check_sums(outputs, filters)


def test_threads_on_their_default_streams_keep_their_own_filters():
    import cupy

    x, filters = cupy.ones((2 * SIDE, 2 * SIDE), "float32"), flat_filters(cupy, 3, (15, 15))
    correlate(x, filters[0])
    cupy.cuda.Device().synchronize()

    def work(weights):
        with cupy.cuda.Stream.ptds:
            return [correlate(x, weights) for _ in range(5 * CALLS)]

    with ThreadPoolExecutor(len(filters)) as threads:
        outputs = list(threads.map(work, filters))
    cupy.cuda.Device().synchronize()
    for each in zip(*outputs, strict=True):
        check_sums(each, filters)


@pytest.mark.parametrize("call", ["scratch", "converted", "cut to size"])
def test_a_replay_writes_to_no_array_made_since(monkeypatch, call):
    import cupy

    monkeypatch.setenv("HALOLAB_AUTOTUNE", "0")
    layer = Layer(4, 256, 128, 14, 14, 3, 3)
    x, weights = map(cupy.asarray, layer.random_inputs())
    function, *given = {
        "scratch": (conv2d, x, weights),
        "converted": (conv2d, x[:, :2], weights[:, :2].astype(float)),
        "cut to size": (correlate, x[0, 0].astype(float), weights[0, 0, :2].astype(float)),
    }[call]
    right, pool = function(*given).get(), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc), cupy.cuda.Stream() as stream:
        stream.begin_capture()
        out = function(*given)
        graph = stream.end_capture()
        later = [cupy.zeros(512, "uint8") for _ in range(64)]
        graph.launch(stream)
        assert not any(array.any() for array in later)
        np.testing.assert_array_equal(out.get(), right)
        del out, later
        assert pool.used_bytes() == 0


def test_an_earlier_call_of_the_same_shape_is_not_mistaken_for_this_one():
    import cupy

    layer = Layer(2, 8, 8, 8, 8, 3, 3, padding=1)
    x, weights = layer.random_inputs()
    right = layer.reference(x, weights)
    forms = [("f4", "float16", 1e-3), ("f4", "tf32", 1e-3), ("f4", None, 1e-6), ("f8", None, 1e-14)]
    for _, (dtype, precision, error), order in itertools.product(range(2), forms, "CF"):
        given = (cupy.asarray(array, dtype, order) for array in (x, weights))
        out = conv2d(*given, padding=1, precision=precision).get()
        assert np.linalg.norm(out - right) < error * np.linalg.norm(right)
