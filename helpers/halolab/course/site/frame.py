"""What goes round every page. Its style and script are inside it, so it can be sent on alone."""

import html
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import quote

from halolab.course.site import prose

MARK = '<meta name="generator" content="halolab">'
_STEPS = (
    '<span id="more"></span>'
    '<button id="back" aria-label="Previous slide">‹</button><span id="place"></span>'
    '<button id="forward" aria-label="Next slide">›</button>'
)


@cache
def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@cache
def _style() -> str:
    return _asset("page.css") + prose.colours()


def link(text: str, page: str) -> str:
    return f'<a href="{quote(page)}">{html.escape(text)}</a>'


def _document(title: str, style: str, body: str) -> str:
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{MARK}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,"><title>{html.escape(title)}</title>\n'
        f"<style>{style}</style></head>\n<body>{body}</body></html>\n"
    )


def page(title: str, body: str, links: Mapping[str, str]) -> str:
    menu = " ".join(link(text, target) for text, target in links.items())
    return _document(title, _style(), f"<nav>{menu}</nav>\n<main>{body}</main>")


def slides(title: str, body: str, links: Mapping[str, str]) -> str:
    menu = " ".join(link(text, target) for text, target in links.items())
    script = f"<script>{_asset('slides.js')}</script>"
    whole = f"<main>{body}</main>\n<nav>{menu}{_STEPS}</nav>{script}"
    return _document(title, _style() + _asset("slides.css"), whole)
