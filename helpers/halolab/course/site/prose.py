"""Markdown as HTML, with coloured code, and with formulas as MathML, which browsers draw."""

import html
import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from halolab.course.site import formulas
from halolab.display.listings import STYLE_NAME

_WORDY = 60  # characters in a cell of a table


def coloured(code: str, language: str) -> str:
    """The inside of a <pre>."""
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return html.escape(code)
    return highlight(code, lexer, HtmlFormatter(nowrap=True))


def numbered(code: str, language: str) -> str:
    """A <pre> with the numbers by which messages name its lines."""
    lines = coloured(code, language).rstrip("\n").split("\n")
    body = "".join(f'<span class="line">{line}</span>\n' for line in lines)
    return f'<pre class="file">{body}</pre>'


def colours() -> str:
    """The CSS for `coloured`."""
    return "\n".join(HtmlFormatter(style=STYLE_NAME).get_token_style_defs("pre"))


def _label_wordy_tables(state: Any) -> None:
    """A phone shows such a table row under row, so each cell carries its column's heading."""
    for token, following in zip(state.tokens, state.tokens[1:], strict=False):
        if token.type == "table_open":
            table, headings, cells = token, [], []
        elif token.type == "th_open":
            headings.append("".join(child.content for child in following.children))
        elif token.type == "td_open":
            cells.append(token)
            if heading := headings[(len(cells) - 1) % len(headings)]:
                token.attrSet("data-heading", heading)
            if sum(len(child.content) for child in following.children) > _WORDY:
                table.attrSet("class", "wordy")


def _add_anchors(state: Any) -> None:
    """Headings answer to JupyterLab's name for them, and to the lower-case one of git hosts."""
    for opening, inline in zip(state.tokens, state.tokens[1:], strict=False):
        if opening.type == "heading_open":
            name = "".join(child.content for child in inline.children).replace(" ", "-")
            opening.attrSet("id", name)
            if (lower := re.sub(r"[^\w-]", "", name).lower()) != name:
                anchor = f'<span id="{lower}"></span>'
                inline.children.insert(0, inline.copy(type="html_inline", content=anchor))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"highlight": lambda code, name, _: coloured(code, name)})
    parser.enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, double_inline=True, allow_labels=False)
    parser.use(amsmath_plugin, renderer=lambda tex: formulas.as_html(tex, is_display=True))
    for kind in ("math_inline", "math_inline_double", "math_block"):
        parser.add_render_rule(kind, _render_formula)
    parser.core.ruler.push("anchors", _add_anchors)
    parser.core.ruler.push("wordy", _label_wordy_tables)
    return parser


def _render_formula(_: Any, tokens: Any, index: int, *__: Any) -> str:
    return formulas.as_html(tokens[index].content, tokens[index].type != "math_inline")


def as_html(markdown: str) -> str:
    return _parser().render(markdown)
