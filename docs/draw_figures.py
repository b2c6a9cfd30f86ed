"""Redraw the pictures in docs/ from the recording: python docs/draw_figures.py"""

import base64
from pathlib import Path

import nbformat

from halolab import draw, lab

DOCS = Path(__file__).parent

race = lab.race(list(lab.LAYERS), recorded=True)
draw.times(race, "Eight layers against cuDNN").save(DOCS / "layers.png")

lesson = nbformat.read(DOCS.parent / "notebooks/10_racing_cudnn.ipynb", 4)
(ladder,) = (cell for cell in lesson.cells if "lab.time(ladder | peers)" in cell.source)
(DOCS / "ladder.png").write_bytes(base64.b64decode(ladder.outputs[0].data["image/png"]))
