"""CUDA as learners write it. Each case also runs on a GPU where there is one."""

import numpy as np
import pytest

import halolab


def ints(*shape):
    return np.zeros(shape, np.int32)


def test_indices_of_a_three_dimensional_launch_with_partial_warps(build):
    kernel = build("""__global__ void k(int* out) {
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out[block * blockDim.x * blockDim.y * blockDim.z + thread] = block * 1000 + thread + warpSize;
    }""")
    out = ints(24, 105)
    kernel((2, 3, 4), (7, 5, 3), (out,))
    np.testing.assert_array_equal(out, np.arange(24)[:, None] * 1000 + np.arange(105) + 32)


def test_divergent_loops_breaks_and_switches(build):
    kernel = build("""__global__ void k(int* out) {
      int n = blockIdx.x * blockDim.x + threadIdx.x + 1, i = n - 1, score = 0;
      while (true) {
        if (n == 1) break;
        if (n % 2 == 0) { n /= 2; ++score; continue; }
        for (int j = 0; j < n % 5; ++j)
          switch ((n + j) % 7) {
            case 0: score += 10; break;
            case 1: score ^= 3;
            case 2: score += j; break;
            case 3: score -= 2; break;
            case 5: if (n > 900) { out[i] = -score; return; }
            default: score += 100;
          }
        n = 3 * n + 1;
      }
      out[i] = score;
    }""")

    def expected(n):
        score = 0
        while n != 1:
            if n % 2 == 0:
                n, score = n // 2, score + 1
                continue
            for j in range(n % 5):
                case = (n + j) % 7
                if case == 5 and n > 900:
                    return -score
                score = (score ^ 3 if case == 1 else score) + {0: 10, 1: j, 2: j, 3: -2}.get(
                    case, 100
                )
            n = 3 * n + 1
        return score

    out = ints(150)
    kernel(3, 50, (out,))
    assert out.tolist() == [expected(n) for n in range(1, 151)]


def test_static_and_dynamic_shared_memory_with_barriers_in_a_loop(build):
    kernel = build("""__global__ void k(const int* in, int* out) {
      extern __shared__ int sums[];
      __shared__ unsigned char flags[64];
      int t = threadIdx.x;
      sums[t] = in[blockIdx.x * 64 + t];
      flags[63 - t] = t;
      for (int half = 32; half >= 1 << blockIdx.x; half /= 2) {
        __syncthreads();
        if (t < half) sums[t] += sums[t + half];
      }
      if (t == 0) out[blockIdx.x] = sums[0] + flags[0];
    }""")
    data, out = np.random.default_rng(0).integers(0, 99, (3, 64), np.int32), ints(3)
    kernel(3, 64, (data, out), shared_mem=256)
    assert out.tolist() == [data[b, :: 1 << b].sum() + 63 for b in range(3)]


def test_voting_barriers(build):
    kernel = build("""__global__ void k(int* out) {
      bool yes = threadIdx.x < blockIdx.x * 25;
      int count = __syncthreads_count(yes), all = __syncthreads_and(yes), any = __syncthreads_or(yes);
      out[blockIdx.x] = 100 * count + 10 * !!all + !!any;
    }""")
    out = ints(3)
    kernel(3, 50, (out,))
    assert out.tolist() == [0, 2501, 5011]


def test_local_arrays(build):
    kernel = build("""__global__ void k(float* rows, int n) {
      float mine[9];
      for (int i = 0; i < n; ++i) {
        float value = rows[threadIdx.x * n + i];
        int j = i;
        for (; j > 0 && mine[j - 1] > value; --j) mine[j] = mine[j - 1];
        mine[j] = value;
      }
      for (int i = 0; i < n; ++i) rows[threadIdx.x * n + i] = mine[i];
    }""")
    rows = np.random.default_rng(0).standard_normal((40, 9), np.float32)
    expected = np.sort(rows, axis=1)
    kernel(1, 40, (rows, 9))
    np.testing.assert_array_equal(rows, expected)


def test_vector_types_and_structs(build):
    kernel = build("""struct Scale { double by; int add; };
    __global__ void k(const float4* a, const uchar4* b, double2* out, Scale s, int2 shift) {
      float4 x = a[threadIdx.x];
      uchar4 y = b[threadIdx.x];
      out[threadIdx.x] = make_double2((x.x + x.w + y.y) * s.by + shift.x, x.y - x.z + y.w + s.add + shift.y);
    }""")
    a, b = (
        np.arange(40, dtype=np.float32).reshape(10, 4),
        np.arange(200, 240, dtype=np.uint8).reshape(10, 4),
    )
    scale = np.array((0.5, 7), np.dtype([("by", "f8"), ("add", "i4")], align=True))
    out = np.zeros((10, 2))
    kernel(1, 10, (a, b, out, scale, (1, 2)))
    np.testing.assert_array_equal(out[:, 0], (a[:, 0] + a[:, 3] + b[:, 1]) / 2 + 1)
    np.testing.assert_array_equal(out[:, 1], a[:, 1] - a[:, 2] + b[:, 3] + 9)


def test_device_functions_recursion_and_generic_pointers(build):
    kernel = build("""struct Pair { int a; char b; float c; };
    __device__ __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    __device__ __noinline__ Pair swap(Pair p) { if (p.a & 1) return {p.b, 1, -p.c}; return p; }
    __device__ __noinline__ int read(const int* p) { __syncthreads(); return *p; }
    __global__ void k(const int* in, int* out) {
      __shared__ int tile[12];
      int t = threadIdx.x, own = 7;
      tile[11 - t] = t;
      Pair p = swap({t, 5, 2.0f});
      out[t] = fib(t);
      out[12 + t] = p.a * 100 + p.b * 10 + p.c;
      out[24 + t] = read(t % 3 == 0 ? &in[t] : t % 3 == 1 ? &tile[t] : &own);
    }""")
    out = ints(3, 12)
    kernel(1, 12, (np.arange(100, 112, dtype=np.int32), out))
    assert out[0].tolist() == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]
    assert out[1].tolist() == [508 if t % 2 else t * 100 + 52 for t in range(12)]
    assert out[2].tolist() == [(100 + t, 11 - t, 7)[t % 3] for t in range(12)]


def test_templates_namespaces_and_variables(write, backend):
    text = """namespace lab {
      __constant__ float table[3] = {1, 2, 3};
      __device__ int calls = 10;
      template <class T, int N> __global__ void scale(T* out) { out[0] = table[N] * ++calls; }
    }"""
    module = halolab.load(write(text), backend=backend)
    single, double = np.zeros(1, np.float32), np.zeros(1)
    module.get_function("lab::scale<float, 1>")(1, 1, (single,))
    module.set_constant("lab::table", [0, 0, 0.5])
    module.get_function("lab::scale<double, 2>")(1, 1, (double,))
    assert (single[0], double[0]) == (22, 6)


def test_atomics(build):
    kernel = build("""__global__ void k(const int* in, int* bins, int* tickets, float* total, int* misc) {
      __shared__ int local[8];
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (threadIdx.x < 8) local[threadIdx.x] = 0;
      __syncthreads();
      atomicAdd(&local[in[i] % 8], 1);
      __syncthreads();
      if (threadIdx.x < 8) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
      tickets[i] = atomicAdd(&misc[0], 1);
      atomicAdd(total, in[i] * 0.5f);
      atomicMax(&misc[1], in[i]);
      atomicMin(&misc[2], -in[i]);
      atomicOr(&misc[3], 1 << in[i] % 5);
      atomicInc((unsigned*)&misc[4], 6);
    }""")
    data = np.random.default_rng(0).integers(0, 999, 300, np.int32)
    bins, tickets, total, misc = ints(8), ints(300), np.zeros(1, np.float32), ints(5)
    kernel(3, 100, (data, bins, tickets, total, misc))
    assert bins.tolist() == np.bincount(data % 8).tolist()
    assert sorted(tickets) == list(range(300))
    assert total[0] == data.sum() / 2
    assert misc.tolist() == [300, data.max(), -data.max(), 31, 300 % 7]


def test_compare_and_swap_loop(build):
    kernel = build("""__global__ void k(int* sum) {
      int seen = *sum, assumed;
      do { assumed = seen; seen = atomicCAS(sum, assumed, assumed + threadIdx.x); } while (seen != assumed);
    }""")
    total = ints(1)
    kernel(2, 40, (total,))
    assert total[0] == 2 * sum(range(40))


def test_spin_lock_makes_progress(simulate):
    kernel = simulate("""__global__ void k(int* lock, volatile int* count) {
      while (atomicCAS(lock, 0, 1) != 0) {}
      *count = *count + 1;
      __threadfence();
      atomicExch(lock, 0);
    }""")
    count = ints(1)
    kernel(2, 20, (ints(1), count))
    assert count[0] == 40


def test_shuffles_and_votes(build):
    kernel = build("""__global__ void k(int* out, double* wide) {
      int t = threadIdx.x, sum = t;
      for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
      out[t] = sum;
      out[64 + t] = __shfl_down_sync(~0u, t, 3, 8);
      out[128 + t] = __shfl_up_sync(~0u, t, 2);
      out[192 + t] = __shfl_sync(~0u, t, 5, 16);
      out[256 + t] = __popc(__ballot_sync(~0u, t % 3 == 0));
      out[320 + t] = __any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t < 40);
      __syncwarp();
      wide[t] = __shfl_xor_sync(~0u, t * 0.1, 1);
    }""")
    out, wide, t = ints(6, 64), np.zeros(64), np.arange(64)
    kernel(1, 64, (out, wide))
    expected = [
        np.where(t < 32, 496, 1520),
        np.where(t % 8 < 5, t + 3, t),
        np.where(t % 32 >= 2, t - 2, t),
        t // 16 * 16 + 5,
        np.full(64, 11),
        np.where(t < 32, 2, 1),
    ]
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(wide, (t ^ 1) * 0.1)


def test_printf(build, capsys):
    kernel = build(r"""__global__ void k(long long big) {
      if (threadIdx.x == 1) printf("%d|%5.2f|%-3s|%c|%#x|%lld|%u|100%%\n", -7, 1.5f, "ab", 'z', 255, big, ~0u);
    }""")
    kernel(1, 4, (2**40,))
    assert capsys.readouterr().out == "-7| 1.50|ab |z|0xff|1099511627776|4294967295|100%\n"


def test_inline_ptx_with_scopes_and_guards(build):
    kernel = build("""__global__ void k(int* out) {
      int value = 5;
      for (int bound = 2; bound < 4; ++bound)
        asm("{ .reg .pred p; setp.lt.s32 p, %1, %2; @p add.s32 %0, %0, 10; }" : "+r"(value) : "r"(threadIdx.x), "r"(bound));
      out[threadIdx.x] = value;
    }""")
    out = ints(4)
    kernel(1, 4, (out,))
    assert out.tolist() == [25, 25, 15, 5]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("out[0] = clock();", "%clock"),
        ("out[0] = (long long)malloc(4);", "malloc"),
        ('asm("pmevent 1;");', "pmevent"),
    ],
)
def test_what_is_unsupported_is_named_with_its_line(simulate, line, named):
    kernel = simulate(f"__global__ void k(int* out) {{\n  out[1] = 1;\n  {line}\n}}")
    with pytest.raises(halolab.HalolabError, match=f"line 3.*{named}"):
        kernel(1, 1, (ints(2),))


def test_failed_assertion(simulate):
    kernel = simulate("__global__ void k(int n) {\n  assert(threadIdx.x < n);\n}")
    with pytest.raises(
        halolab.HalolabError, match=r"line 2: assert\(threadIdx.x < n\).*\(3, 0, 0\)"
    ):
        kernel(1, 8, (3,))


def test_a_warp_reconverges_after_a_ragged_loop_that_calls_a_function(build):
    kernel = build("""__device__ __noinline__ int bound(int n) { return n + threadIdx.x % 2; }
    __global__ void k(int* out, int n) {
      int sum = 0;
      #pragma unroll 1
      for (int i = 0; i < bound(n + i) - i; ++i) sum += i;
      out[threadIdx.x] = __shfl_xor_sync(~0u, 2 * sum, 1);
    }""")
    for n in range(13, 19):
        kernel(1, 32, (out := ints(32), n))
        assert out[:2].tolist() == [n * (n + 1), n * (n - 1)]
