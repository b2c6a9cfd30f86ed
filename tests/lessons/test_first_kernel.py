"""The kernel that lesson 01 has students type: wrong as given, and right with its two lines."""

import re

import nbformat

import halolab
from halolab.base import material

CELLS = [c.source for c in nbformat.read(material.shipped() / "notebooks/01_conv1d.ipynb", 4).cells]


def cell_with(words):
    (source,) = (source for source in CELLS if words in source)
    return source


def report(write, lines):
    kernel = cell_with("__global__ void three_taps").removeprefix("%%cuda mine")
    path = write(kernel.replace("  out[i] = sum;", f"{lines}  out[i] = sum;"))
    names = {"mine": halolab.load(path)}
    exec(f"import numpy as np, halolab\n{cell_with('def run_mine')}", names)
    return halolab.check(names["run_mine"], "1d", filter_sizes=3)


def test_the_folded_lines_complete_it(write):
    lines = re.search(r"```c\n(.*?)```", cell_with("The two lines"), re.S)[1]
    assert not report(write, "").passed
    assert report(write, lines).passed
    unguarded = report(write, lines.replace("if (i > 0) ", ""))
    assert [finding.kind for finding in unguarded.findings] == ["out-of-bounds"]
