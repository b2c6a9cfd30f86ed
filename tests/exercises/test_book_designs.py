"""Budgets over all the launches of a `solve`: the book's designs pass, and the naive ones do not."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from halolab.checking.traffic import KnownArray, Traffic
from halolab.exercises import budgets
from halolab.exercises.catalogue import Catalog
from halolab.programs import building, running
from halolab.programs.console import Transcript
from halolab.programs.project import File, Project
from paths import ROOT, SAMPLES

ROOM = 0.85  # a design that passes uses no more than this share of a limit
MAIN = """#include <cstdio>
#include <cstring>
%(designs)s
int main(int, char** words) {
  %(type)s *in, *out;
  static char data[%(bytes)d];
  cudaMalloc(&in, sizeof data), cudaMalloc(&out, %(out_bytes)d);
  cudaMemcpy(in, data, fread(data, 1, sizeof data, stdin), cudaMemcpyHostToDevice);
  %(calls)s
  cudaMemcpy(data, out, %(out_bytes)d, cudaMemcpyDeviceToHost);
  fwrite(data, 1, %(out_bytes)d, fopen(words[2], "wb"));
  printf("%%zu %%zu", (size_t)in, (size_t)out);
}
"""


class Assignment(NamedTuple):
    type: str
    sizes: str
    data: np.ndarray
    expected: np.ndarray
    budgets: list


def assignment(name, kind):
    exercise = Catalog(ROOT / "examples/assignments")[name]
    (data,) = exercise.counted_on.random_inputs()
    expected = np.asarray(exercise.counted_on.reference(data), data.dtype)
    sizes = ", ".join(map(str, exercise.counted_on.sizes))
    limits = [budget for group in exercise.groups for budget in group.budgets]
    return Assignment(kind, sizes, data, expected, limits)


TYPES = {"sum": "float", "equalize": "unsigned char", "heat": "float"}
ASSIGNMENTS = {name: assignment(name, kind) for name, kind in TYPES.items()}
TEXTS = {name: (SAMPLES / f"designs/{name}.cu").read_text() for name in ASSIGNMENTS}
DESIGNS = {name: re.findall(r"^DESIGN\((\w+)", text, re.M) for name, text in TEXTS.items()}
OVER = {  # with a word of the budget that each exceeds
    "one_thread": "instructions",
    "one_thread_by_fours": "instructions",
    "one_thread_in_many_launches": "instructions",
    "an_atomic_a_number": "atomics",
    "a_shared_atomic_a_number": "atomics",
    "an_atomic_a_pixel": "atomics",
    "copies_in_global_memory": "atomics",
    "no_tile": "loads",
    "registers_alone": "loads",
}


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    """Run a design, which must be right, and measure its launches."""

    @cache
    def built(name):
        task, folder = ASSIGNMENTS[name], tmp_path_factory.mktemp(name)
        call = 'if (!strcmp(words[1], "{0}")) {0}(in, out, {1});'.format
        text = MAIN % {
            "designs": TEXTS[name],
            "type": task.type,
            "bytes": task.data.nbytes,
            "out_bytes": task.expected.nbytes,
            "calls": "\n".join(call(design, task.sizes) for design in DESIGNS[name]),
        }
        return building.build(Project((File("main.cu", folder, "cuda", text),)), folder)

    @cache
    def measured(name, design):
        task, launches = ASSIGNMENTS[name], []
        console, result = Transcript(task.data.tobytes()), tmp_path_factory.mktemp("run") / "out"
        keep = lambda launch, site: launches.append(launch)  # noqa: E731
        ended = running.simulate(built(name), [design, str(result)], console, False, keep)
        assert ended.status == 0, console.messages
        output = np.fromfile(result, task.expected.dtype)
        np.testing.assert_allclose(output, task.expected.ravel(), atol=1e-5)
        source, target = map(int, console.stdout.split())
        arrays = [
            KnownArray("in", task.data, True, False, source),
            KnownArray("out", np.zeros_like(task.expected), False, True, target),
        ]
        return Traffic(launches, None, arrays)

    return measured


@pytest.mark.sweep(keep="name")
@pytest.mark.parametrize(("name", "design"), [(n, d) for n in DESIGNS for d in DESIGNS[n]])
def test_only_a_naive_design_is_over_an_assignments_budgets(traffic, name, design):
    for budget in ASSIGNMENTS[name].budgets:
        share = budget.measure(traffic(name, design)) / budget.limit
        is_over = OVER.get(design) in budget.what.split()
        assert share > 1 / ROOM if is_over else share < ROOM, budget.what


def exceeded(traffic):
    return [budget for budget in budgets.TILED if budget.measure(traffic) > budget.limit]


@pytest.mark.sweep(keep="name")
@pytest.mark.parametrize(
    ("name", "design"),
    [
        *(("sum", each) for each in ("shared_tree", "coarsened_tree", "one_small_block")),
        *(("sum", each) for each in ("shuffles", "several_passes", "a_last_pass_in_one_thread")),
        *(("equalize", each) for each in ("privatised", "aggregated")),
        *(("heat", each) for each in DESIGNS["heat"] if each not in OVER),
    ],
)
def test_a_design_in_shared_memory_is_tiled(traffic, name, design):
    assert not exceeded(traffic(name, design))


@pytest.mark.sweep(keep=2)
@pytest.mark.parametrize(
    ("name", "design", "more"),
    [
        ("sum", "convergent_tree", []),
        ("sum", "an_atomic_a_warp", []),
        ("sum", "one_thread_by_fours", [budgets.LOADED_TOGETHER]),
        ("heat", "registers_alone", []),
    ],
)
def test_a_design_with_no_shared_memory_is_not_tiled(traffic, name, design, more):
    assert exceeded(traffic(name, design)) == [budgets.THROUGH_THE_TILE, *more]


def test_divergence_tells_an_interleaved_tree_from_a_convergent_one(traffic):
    """Of a block's 8 warps, all diverge at 5 levels and 4, 2 and 1 at the rest; or 1 at 5."""
    interleaved, convergent = (traffic("sum", f"{d}_tree") for d in ("interleaved", "convergent"))
    per_block = [each.profile.divergent_branches / 16 for each in (interleaved, convergent)]
    assert per_block == [5 * 8 + 4 + 2 + 1 + 1, 5 + 1]  # and one for the atomic
    assert budgets.divergent_branches(1).measure(convergent) == 6 / 16


def test_counts_add_up_over_launches(traffic):
    passes = traffic("sum", "several_passes")
    assert budgets.barriers(0).measure(passes) == 2 * 8
    assert passes.profile.barriers == (32 + 1) * 8
    assert passes.profile.longest_chain == passes.longest_chain
    assert budgets.global_loads(0).measure(passes) == 8192 + 32


def test_only_the_budget_leaves_out_atomics_that_add_zero(traffic):
    privatised = traffic("equalize", "privatised")
    assert privatised.profile.global_atomics == 64 * 128
    assert budgets.global_atomics(0).measure(privatised) == 8 / 256
    assert budgets.atomics(0).measure(privatised) == 1 + 8 / 256
