"""Redo the benchmark's tables and the pictures from the recording: python -m tools.draw_figures"""

import base64
from dataclasses import replace
from pathlib import Path

import nbformat

from halolab import draw
from halolab.measuring import bench
from halolab.measuring.workloads import FLOAT32_LAYERS, GROUPS
from tools import project_table

DOCS = Path(__file__).parents[1] / "docs"
END = "<!-- end -->"
DEFAULTS = bench.OURS, bench.CUDNN, "halolab, TF32, NCHW", "cuDNN, TF32, NCHW"

page = DOCS / "benchmarks.md"
for begin, table in {
    "<!-- halolab bench --recorded -->": bench.table(bench.race(list(GROUPS), recorded=True)),
    "<!-- python -m tools.draw_figures -->": project_table.table(project_table.times()),
}.items():
    before, rest = page.read_text(encoding="utf-8").split(begin)
    page.write_text(f"{before}{begin}\n\n{table}\n\n{rest[rest.index(END) :]}", encoding="utf-8")

layers = bench.race(FLOAT32_LAYERS, recorded=True)
shown = replace(layers, series={s: layers.series[s] for s in DEFAULTS if s in layers.series})
draw.race(shown, "halolab and cuDNN, in float32 and in TF32").save(DOCS / "layers.png")

lesson = nbformat.read(DOCS.parent / "notebooks/10d_winograd.ipynb", 4)
(ladder,) = (cell for cell in lesson.cells if "lab.time(road" in cell.source)
(DOCS / "ladder.png").write_bytes(base64.b64decode(ladder.outputs[0].data["image/png"]))
