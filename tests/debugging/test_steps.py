"""The steps of one thread. Each expectation holds under both compilers."""

import numpy as np
import pytest
from typer.testing import CliRunner

import halolab
from halolab import HalolabError, cli, lab
from halolab.compiling import source
from halolab.debugging import recording
from halolab.display.stepping import view
from halolab.loading.modules import Module
from halolab.programs import command
from halolab.runtime import backend, on_gpu

LANGUAGE = """#include <cuda_fp16.h>
#define DECLARE(name, value) int name = value
namespace ns { __constant__ int table[2][2] = {{1, 2}, {3, 4}}; }
struct Base { int id; };
struct Vec : Base { float x, y;
  __device__ float norm() const { return x * x + y * y; }
};
struct Bits { unsigned a : 3; int b : 5; };
__device__ int factorial(int n) {
  if (n < 2) return 1;
  int below = factorial(n - 1);
  return n * below;
}
__device__ __forceinline__ void bump(float& target, bool twice) {
  target += twice ? 2 : 1;
}
template <int N, class T>
__global__ void k(const T* __restrict__ in,
                  float4* out, int n)
{
  DECLARE(hidden, threadIdx.x + 1);
  auto t = threadIdx.x;
  const bool inside = t > 0 &&
                      t < n;
  float sum = inside
      ? in[t]
      : 0.0f;
  for (int i = 0; i < 2; ++i) {
    float fresh;
    int t = 10 * i;
    fresh = t;
  }
  int list[3];
  list[1] = ns::table[1][0];
  float spoilt = list[0] + 1;
  for (auto q = 0; q < 2; ++q) sum += q;
  Vec v; v.id = 4;
  v.x = 3; v.y = 4;
  sum += v.norm();
  Bits bits = {5, -3};
  __half2 pair = __floats2half2_rn(1.5f, -2);
  int six = factorial(N);
  bump(sum, true);
  auto add = [&](int more) {
    sum += more;
  };
  add(six);
  const T* row = in + 4; int* item = &list[1]; Vec* whole = &v; float* none = nullptr;
  float4 quad = make_float4(sum, hidden, six, N);
  out[t] = quad;
  list[t + 1] = in[(int)t - 3];
}"""
TILED = """
extern "C" __global__ void k(const float* in, float* out, int* count) {
  __shared__ float tile[2][20];
  extern __shared__ int spare[];
  const int x = threadIdx.x, y = threadIdx.y;
  float mine = in[(blockIdx.x * 2 + y) * 20 + x];
  if (x % 4 != 3)
    tile[y][x] = mine;
  __syncthreads();
  float other = tile[1 - y][x];
  float swapped = __shfl_xor_sync(__activemask(), mine, 1);
  int ticket = atomicAdd(count, 2);
  out[(blockIdx.x * 2 + y) * 20 + x] = other;
}"""
PROGRAM = """#include <cassert>
__global__ void fill(int* data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = 3 * i;
}
__global__ void add(int* data, int amount) {
  int old = data[threadIdx.x];
  assert(amount > 0);
  data[threadIdx.x] = old + amount;
}
int main() {
  int* data;
  cudaMalloc(&data, 8 * sizeof(int));
  fill<<<2, 4>>>(data);
  add<<<1, 8>>>(data, 100);
  add<<<1, 8>>>(data, 0);
}"""
CELL = PROGRAM.replace("  add<<<1, 8>>>(data, 0);\n", "")


def kernel_of(text, name="k", on="sim"):
    return Module(source.from_text(text, "test.cu"), on).get_function(name)


def at(steps, code):
    """The steps on the line that has this code."""
    found = [step for step in steps if code in step.code]
    assert found, code
    return found


@pytest.fixture(scope="module")
def language():
    arrays = np.arange(12, dtype=np.float32).reshape(3, 4) / 2, np.zeros((4, 4), np.float32)
    return kernel_of(LANGUAGE, "k<3, float>").steps(1, 4, (*arrays, 3), thread=2)


@pytest.fixture(scope="module")
def image():
    return np.random.default_rng(0).random((6, 20), np.float32)


def tiled(image, **where):
    arrays = image, np.zeros_like(image), np.zeros(1, np.int32)
    return kernel_of(TILED).steps(3, (20, 2), arrays, 8, **where)


def test_each_line_that_ran_is_a_step(language):
    in_kernel = [step.line for step in language if step.function.startswith("k<")]
    loop, rest = [28, 29, 30, 31], [33, 34, 35, 36, 36, 36, 37, 38, 39, 39, 40, 41, 42, 42, 43, 43]
    assert in_kernel == [18, 21, 22, 23, 25, *loop, *loop, 28, *rest, 44, 47, 47, 48, 49, 50, 51]
    recursion = [step.line for step in language if step.function == "factorial"]
    assert recursion == [9, 10, 11, 9, 10, 11, 9, 10, 11, 12, 11, 12]


def test_a_variable_is_in_scope_from_its_declaration_to_the_end_of_its_block(language):
    outer = {"in": "&in[0, 0]", "out": "&out[0, 0]", "n": 3, "hidden": 3, "t": 2}
    assert at(language, "auto t")[0].variables == outer
    outer |= {"inside": True, "sum": 1.0}
    assert [step.variables for step in at(language, "int t = 10")] == [
        outer | {"i": i, "fresh": "unset", "t": 10 * i} for i in range(2)
    ]
    assert at(language, "int list")[0].variables == outer | {"list": ["unset"] * 3}


def test_values_have_their_types(language):
    last = language[-1].variables
    assert last["v"] == {"id": 4, "x": 3, "y": 4}
    assert last["bits"] == {"a": 5, "b": -3}
    assert last["pair"] == {"x": 1.5, "y": -2}
    assert last["quad"] == {"x": 35, "y": 3, "z": 6, "w": 3}
    pointers = [last[name] for name in ("row", "item", "whole", "none")]
    assert pointers == ["&in[1, 0]", "&list[1]", "&v", "nullptr"]


def test_what_is_unset_stays_so_until_it_is_given_a_value(language):
    assert at(language, "Vec v;")[0].variables["v"] == {"id": 4, "x": "unset", "y": "unset"}
    assert language[-1].variables["list"] == ["unset", 3, "unset"]
    assert language[-1].variables["spoilt"] == "unset"


def test_a_function_has_its_own_variables(language):
    assert [step.variables for step in at(language, "return n * below")] == [
        {"n": 2, "below": 1},
        {"n": 3, "below": 2},
    ]
    assert "below" not in at(language, "int below")[0].variables
    assert at(language, "norm() const")[0].variables == {"id": 4, "x": 3, "y": 4, "this": "&v"}
    assert at(language, "target +=")[0].variables == {"target": 29, "twice": True}
    assert [step.variables["sum"] for step in at(language, "bump(sum")] == [27, 29]
    assert at(language, "sum += more")[0].variables["sum"] == 35


def test_a_struct_by_value_and_an_array_of_zeros():
    text = """struct Pair { int a, b; };
    __device__ int second(Pair pair) { return pair.b; }
    __global__ void k(int* out) {
      int zeros[8][8] = {};
      *out = second({zeros[1][1], 7});
    }"""
    steps = kernel_of(text).steps(1, 1, (np.zeros(1, np.int32),))
    assert [step.line for step in steps] == [3, 4, 5, 2, 5]
    assert steps[3].variables == {"pair": {"a": 0, "b": 7}}


def test_a_loop_on_one_line_has_a_step_for_each_turn(language):
    assert [step.variables["sum"] for step in at(language, "auto q")] == [1, 2, 2]


def test_accesses_are_named_as_in_the_source(language):
    assert repr(at(language, "ns::table")[0].loads) == "[loads ns::table[1][0] = 3]"
    stores = [(each.array, each.index, each.value) for each in at(language, "out[t]")[0].stores]
    assert stores == [("out", (2, i), value) for i, value in enumerate([35, 3, 6, 3])]
    assert list(map(repr, language[-1].accesses)) == [
        "loads in[-1, 3] (outside the array)",
        "stores list[3] (outside the array)",
    ]


def test_steps_can_be_read_in_any_order(image):
    forwards = [step.variables for step in tiled(image, thread=5)]
    steps = tiled(image, thread=5)
    assert [step.variables for step in reversed(steps)][::-1] == forwards
    assert [step.number for step in steps[2:7][1:-1]] == [3, 4, 5]
    with pytest.raises(IndexError, match="There is no step 99"):
        steps[99]


def test_the_tile_fills_and_another_thread_reads_it(image):
    steps = tiled(image, block_index=2, thread=(5, 1))
    assert steps[0].shared == {"tile": [["unset"] * 20] * 2, "spare": ["unset"] * 2}
    (barrier,) = (step for step in steps if step.is_barrier)
    assert barrier.line == 9
    assert barrier.shared["tile"] == [
        ["unset" if x % 4 == 3 else value for x, value in enumerate(row)] for row in image[4:]
    ]
    (load,) = steps.on_line(10)[0].loads
    assert (load.place, load.value) == ("tile[0][5]", image[4, 5])
    assert steps[-1].variables["swapped"] == image[5, 4]
    assert steps[-1].variables["ticket"] == 2 * (2 * 40 + 25)
    assert repr(steps.on_line(12)[0].stores) == "[atomically updates count[0] with 2]"


def test_a_cell_that_no_thread_wrote_is_loaded_and_stored_as_unset(image):
    steps = tiled(image, thread=3)
    assert not steps.on_line(8)
    assert steps[-1].variables["other"] == steps[-1].stores[0].value == "unset"


@pytest.mark.parametrize("kind", ["float", "int"])
def test_dynamic_shared_bytes_are_shown_as_what_they_are_cast_to(kind):
    kernel = kernel_of(f"""__global__ void k() {{
        extern __shared__ unsigned char raw[];
        {kind}* cells = reinterpret_cast<{kind}*>(raw);
        cells[2] = 0;
        cells[threadIdx.x] = -3 - (int)threadIdx.x;
    }}""")
    last = kernel.steps(1, 2, (), shared_mem=16, thread=1)[-1]
    assert repr(last.stores) == f"[stores (({kind}*)raw)[1] = -4]"
    assert last.shared == {f"(({kind}*)raw)": [-3, -4, 0, "unset"]}


def test_a_variable_across_a_whole_and_a_partial_warp(image):
    store = tiled(image, thread=0).on_line(8)[0]
    assert store.across_warp("x") == [None if n % 4 == 3 else n % 20 for n in range(32)]
    assert tiled(image, thread=(19, 1))[-1].across_warp("mine") == list(image[1, 12:])
    with pytest.raises(HalolabError, match=r"No variable 'other' is in scope on line 8.*mine"):
        store.across_warp("other")


def test_the_text_says_what_each_line_changed():
    text = str(tiled(np.arange(120, dtype=np.float32).reshape(6, 20), thread=(1, 1))[2:5])
    assert text.splitlines() == [
        "Thread (1, 1) of block 0 in k:",
        "step  line",
        "   2     6  float mine = in[(blockIdx.x * 2 + y) * 20 + x];",
        "              -> loads in[1, 1] = 21; mine = 21",
        "   3     7  if (x % 4 != 3)",
        "   4     8  tile[y][x] = mine;",
        "              -> stores tile[1][1] = 21",
    ]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"thread": (2, 20)}, r"thread \(2, 20\) does not exist.*the last is \(19, 1\)"),
        ({"thread": -1}, "thread -1 does not exist"),
        ({"block_index": 3}, "block_index 3 does not exist: the grid of k is 3"),
        ({"thread": 1.5}, "thread must be x"),
        ({"block_index": "one"}, "block_index must be x"),
    ],
)
def test_what_does_not_exist_is_refused(image, where, message):
    with pytest.raises(HalolabError, match=message):
        tiled(image, **where)


def test_an_endless_history_is_cut(monkeypatch):
    monkeypatch.setattr(recording, "MAX_STEPS", 200)
    text = "__global__ void k(int* x) {\nfor (int i = 0; i != 7; i += 2)\n*x += i;\n}"
    x = np.zeros(1, np.int32)
    steps = kernel_of(text).steps(1, 1, (x,))
    assert len(steps) == 200
    assert steps[-1].variables["i"] == 198
    assert "cut after 200 steps" in repr(steps)
    assert len(repr(steps)) < len(str(steps)) / 2
    assert x == 0


def test_later_steps_are_recorded_when_needed_from_the_arrays_as_they_were(monkeypatch):
    monkeypatch.setattr(recording, "FIRST_STEPS", 70)
    text = "__global__ void k(int* x) {\nfor (int i = 0; i < 50; ++i)\n*x += i;\n}"
    x = np.array([5], np.int32)
    steps = kernel_of(text).steps(1, 1, (x,))
    x[0] = 1000
    assert "Over 10 more steps follow" in view.as_html(steps)
    first = str(steps.so_far)
    assert len(steps.so_far) == 70
    assert steps.on_line(3)[-1].stores[0].value == 5 + sum(range(50))
    assert str(steps[:70]) == first
    assert "\n42 more steps follow" in repr(steps)


def test_one_block_of_a_grid_that_is_too_large_to_simulate():
    text = "__global__ void k(int* x) {\nint b = blockIdx.y;\nint first = atomicAdd(x, 1);\n}"
    steps = kernel_of(text).steps((9000, 9000), 64, (np.zeros(1, np.int32),), block_index=(5, 8999))
    assert steps[-1].variables == {"x": "&x[0]", "b": 8999, "first": 0}
    assert "this block ran first" in steps.note


def test_a_kernel_that_is_loaded_for_a_gpu_is_stepped_on_the_simulator(monkeypatch, image):
    monkeypatch.setattr(backend, "choose", lambda name=None: "gpu")
    monkeypatch.setattr(on_gpu, "current_device", lambda: 0)
    arrays = image, np.zeros_like(image), np.zeros(1, np.int32)
    assert kernel_of(TILED, on="gpu").steps(3, (20, 2), arrays)[-1].variables["mine"] == image[0, 0]


def test_a_plans_launch_sees_what_the_earlier_ones_wrote():
    double = kernel_of("__global__ void k(const float* a, float* b) {\nb[0] = 2 * a[0];\n}")

    def run(x, weights):
        first, second = np.zeros_like(x), np.zeros_like(x)
        double(1, 1, (x, first))
        double(1, 1, (first, second))
        return second

    plan = lab.plan(run, lab.Signal(5, 1))
    start = plan.problem.random_inputs()[0][0]
    assert [plan.steps(launch=n)[-1].stores[0].value for n in (0, 1)] == [2 * start, 4 * start]
    with pytest.raises(HalolabError, match="numbered 0 to 1"):
        plan.steps(launch=2)


def test_a_lessons_kernel_arrives_at_the_reference():
    problem = lab.Image(21, 37, 1)
    steps = lab.plan("2d/tiled.cu", problem, TILE=16).steps((2, 1), (4, 3))
    expected = problem.reference(*problem.random_inputs())[19, 36]
    assert steps[-1].stores[0].index == (19, 36)
    assert steps[-1].variables["sum"] == pytest.approx(expected, abs=1e-5)


@pytest.fixture
def program(tmp_path):
    (tmp_path / "p.cu").write_text(PROGRAM)
    return tmp_path / "p.cu"


def test_a_programs_launches_even_one_that_crashes(program):
    fill, add, crash = halolab.run_program(program).launches
    assert repr(fill.steps(1, 2, shapes={"data": (2, 4)})[-1].stores) == "[stores data[1, 2] = 18]"
    assert add.steps(thread=5)[-1].variables["old"] == 15
    steps = crash.steps(thread=5)
    assert (steps[-1].line, steps[-1].variables["old"]) == (8, 115)
    assert "assert(amount > 0) failed" in steps.note


def test_exec_prints_steps_and_an_origin(program):
    def execute(*options):
        return CliRunner().invoke(cli.app, ["exec", str(program), *options])

    said = execute("--thread", "5", "--launch", "1", "--origin", "data[5]").stderr
    assert "Thread 5 of block 0 in add:" in said
    assert "stores data[5] = 115" in said
    assert "data[5]" in said.partition("stores data[5] = 115")[2]
    refused = execute("--thread", "x")
    assert refused.exit_code == 125
    assert "--thread needs an index such as 3 or 3,2" in refused.stderr


def test_a_stages_verdict_opens_the_source_and_data_that_failed(tmp_path):
    answer = tmp_path / "mine.cu"
    answer.write_text(
        """__global__ void k(const float* in, float* out, int n) {
          int i = blockIdx.x * 64 + threadIdx.x;
          if (i < n) out[i] = in[i];
        }
        extern "C" void solve(const float* in, const float* filter, float* out, int n, int radius) {
          k<<<(n + 63) / 64, 64>>>(in, out, n);
        }"""
    )
    verdict = lab.exercise("01_filter", answer)
    line = repr(verdict).splitlines()[-1].strip()
    answer.write_text("")
    (store,) = eval(line.removeprefix("import halolab; "), {"halolab": halolab})[-1].stores
    trial = verdict.report.account.trial
    assert trial.wrong[store.index]
    assert store.value == trial.output[store.index]
    with pytest.raises(HalolabError, match="Run the check or the exercise again"):
        halolab.failure("unknown")


def test_a_programs_cell_takes_the_same_options():
    steps, origin = command.run_cell(["--thread=1", "--block", "1", "--origin", "data[5]"], CELL)
    assert (steps[-1].line, steps[-1].variables["i"]) == (5, 5)  # %%cuda is line 1
    assert origin.value == 115
