"""TeX as MathML. Browsers never break a formula, so it is cut into pieces that wrap like words."""

import html
import re
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

_BREAK_BEFORE = frozenset("=≈≠<>≤≥←→+−×·")
_OPENING, _CLOSING = frozenset("([{⌊⌈⟨"), frozenset(")]}⌋⌉⟩")
_GAPS = ("1em", "2em")  # \quad and \qquad, which part one equation from the next


def _sign(node: Element) -> str:
    return html.unescape(node.text or "") if node.tag == "mo" else ""


def _group_matrices(row: Element) -> None:
    """A bracket grows to the tallest thing in its row, so each matrix gets a row of its own."""
    for at in range(len(row) - 2, 0, -1):
        three = row[at - 1 : at + 2]
        if [node.tag for node in three] == ["mo", "mtable", "mo"]:
            (group := Element("mrow")).extend(three)
            row[at - 1 : at + 2] = [group]


def _equations(row: Element) -> list[list[list[Element]]]:
    """Each equation as its pieces, cut before the signs that are not within brackets."""
    equations: list[list[list[Element]]] = [[[]]]
    depth = 0
    for node in row:
        piece, sign = equations[-1][-1], _sign(node)
        if depth <= 0 and node.tag == "mspace" and node.get("width") in _GAPS:
            equations.append([[]])
            continue
        follows_a_value = piece and (piece[-1].tag != "mo" or _sign(piece[-1]) in _CLOSING)
        if depth <= 0 and sign in _BREAK_BEFORE and follows_a_value:
            node.set("form", "infix")  # or it is spaced as the minus of -1
            equations[-1].append(piece := [])
        piece.append(node)
        depth += (sign in _OPENING) - (sign in _CLOSING)
    return [pieces for pieces in equations if pieces[0]]


def _piece(nodes: list[Element], is_display: bool) -> str:
    (math := Element("math", displaystyle=str(is_display).lower())).extend(nodes)
    return tostring(math, encoding="unicode").replace("&amp;#x", "&#x")  # the converter's entities


def as_html(tex: str, is_display: bool) -> str:
    # The converter knows these environments only under their other name.
    aligned = re.sub(r"(\\(?:begin|end))\{(?:aligned|split)\}", r"\1{align*}", tex)
    plain = re.sub(r"\\(?:begin|end)\{equation\*?\}", "", aligned)
    try:
        row = convert_to_element(plain, display="block" if is_display else "inline")[0]
    except Exception:  # its errors share no base class
        return f"<code>{html.escape(tex)}</code>"
    _group_matrices(row)
    equations = "".join(
        f'<span class="equation">{"".join(_piece(each, is_display) for each in pieces)}</span>'
        for pieces in _equations(row)
    )
    return f'<span class="{"formula" if is_display else "inline"}">{equations}</span>'
