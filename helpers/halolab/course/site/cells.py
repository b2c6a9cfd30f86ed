"""A notebook's cells as HTML, one after another or grouped into slides."""

import html
import re
from typing import Any
from urllib.parse import quote

from halolab.course.lessons import COLOUR_CODE
from halolab.course.site import prose
from halolab.display.widgets import WIDGET

_IMAGES = ("image/png", "image/jpeg", "image/gif")
_CUDA_CELL = re.compile(r"\s*%%(cuda|cu)\b")


def _text(text: str) -> str:
    return f'<pre class="printed">{html.escape(COLOUR_CODE.sub("", text).rstrip())}</pre>'


def _image(output: Any, kind: str) -> str:
    alt = output.metadata.get(kind, {}).get("alt") or output.data.get("text/plain", "A figure")
    data = html.escape("".join(output.data[kind].split()))
    return f'<img src="data:{kind};base64,{data}" alt="{html.escape(alt)}">'


def _output(output: Any) -> str:
    if output.output_type == "stream":
        return _text(output.text)
    if output.output_type == "error":
        return _text(f"{output.ename}: {output.evalue}")
    data = output.data
    if WIDGET in data:  # it needs a running kernel
        return ""
    if kind := next((kind for kind in _IMAGES if kind in data), None):
        return _image(output, kind)
    if markup := data.get("text/html") or data.get("image/svg+xml"):
        return markup
    if text := data.get("text/markdown") or data.get("text/latex"):
        return prose.as_html(text)
    return _text(data["text/plain"]) if "text/plain" in data else ""


def _code(cell: Any) -> str:
    if _CUDA_CELL.match(cell.source):
        source = prose.numbered(cell.source, "cuda")
    else:
        source = f"<pre>{prose.coloured(cell.source, 'python')}</pre>"
    is_folded = cell.metadata.get("jupyter", {}).get("source_hidden")
    state = 'class="source folded"' if is_folded else 'class="source" open'
    outputs = "".join(f'<div class="output">{_output(each)}</div>' for each in cell.outputs)
    return f"<details {state}><summary>Show the code</summary>{source}</details>{outputs}"


def _markdown(cell: Any) -> str:
    page = prose.as_html(cell.source)
    for name, bundle in cell.get("attachments", {}).items():
        for kind, data in bundle.items():
            for spelling in (name, quote(name)):
                page = page.replace(f'"attachment:{spelling}"', f'"data:{kind};base64,{data}"')
    return page


def _cell(cell: Any, classes: str = "cell") -> str:
    if cell.cell_type == "raw" or not cell.source.strip():
        return ""
    body = _code(cell) if cell.cell_type == "code" else _markdown(cell)
    return f'<div class="{classes}">{body}</div>\n'


def as_page(cells: list[Any]) -> str:
    return "".join(map(_cell, cells))


def as_slides(cells: list[Any]) -> str:
    """By the slide types of Jupyter. A notebook that has none gets a slide for each cell."""
    kinds = [cell.metadata.get("slideshow", {}).get("slide_type", "-") for cell in cells]
    if not {"slide", "subslide"} & set(kinds):
        kinds = ["slide" if kind == "-" else kind for kind in kinds]
    slides = [""]
    for cell, kind in zip(cells, kinds, strict=True):
        if kind in ("slide", "subslide"):
            slides.append("")
        if kind not in ("skip", "notes"):
            slides[-1] += _cell(cell, "cell fragment" if kind == "fragment" else "cell")
    return "".join(f"<section>{slide}</section>\n" for slide in slides if slide)
