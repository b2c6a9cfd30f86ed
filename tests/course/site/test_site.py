"""The folder that `halolab run` writes, here from the lessons' saved outputs."""

import re
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

pytest.importorskip("latex2mathml")
pytest.importorskip("mdit_py_plugins")

from halolab import HalolabError
from halolab.base import material
from halolab.course import lessons
from halolab.course.site import cells, prose
from halolab.course.site.folder import Website
from halolab.display.widgets import WIDGET

pytestmark = pytest.mark.xdist_group("site")
LESSONS = sorted(path.stem for path in material.shipped().glob("notebooks/*.ipynb"))


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


def test_every_link_leads_to_a_file_in_the_folder(site):
    for page in site.rglob("*.html"):
        for tag, attributes in Tags(page).found:
            assert tag != "a" or "href" in attributes, f"{page.name} has a link to nothing"
            address = urlsplit(attributes.get("href") or attributes.get("src") or "")
            if address.scheme not in ("", "data"):
                assert tag == "a", f"{page.name} fetches {address.geturl()}"
            elif address.path and not address.scheme:
                target = (page.parent / unquote(address.path)).resolve()
                assert target.is_file() and target.is_relative_to(site), (page.name, address.path)


def test_the_index_has_everything_but_solutions(site):
    listed = {attributes.get("href") for _, attributes in Tags(site / "index.html").found}
    assert {f"{name}{end}" for name in LESSONS for end in (".html", ".slides.html")} <= listed
    assert {"docs/glossary.md.html", "kernels/exercises/02_tile.cu.html"} <= listed
    assert not (site / "kernels/solutions").exists()


@pytest.mark.parametrize("name", LESSONS)
def test_formulas_are_converted(site, name):
    page = (site / f"{name}.html").read_text(encoding="utf-8")
    outside_code = re.sub(r"<pre.*?</pre>", "", page, flags=re.S)
    assert not re.findall(r"\$\$|<m[io]>\\\w+|<code>[^<]*\\(?:sum|frac|text)", outside_code)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        (r"$a_i < b_i$", "<msub>"),
        (r"so $$\sum_{i=0}^n x$$ then", 'displaystyle="true"'),
        (r"$\text{<b>} < 1$", "&lt;b&gt;"),
        (r"$f(a + b) - c$", "&#x00029;</mo></math><math"),
        ("$$\n\\begin{aligned} a &= 1 \\\\ b &= 2 \\end{aligned}\n$$", "<mtable"),
        (r"$x^$", "<code>x^</code>"),
        ("`$HOME/$x`", "<code>$HOME/$x</code>"),
        ("## Why, then?", 'id="why-then"'),
        ("<details><summary>A</summary>\n\n*so*\n\n</details>", "<em>so</em>"),
    ],
)
def test_markdown(markdown, expected):
    assert expected in prose.as_html(markdown)


def test_a_saved_slider_leaves_nothing_on_a_page():
    saved = new_output("display_data", {WIDGET: {}, "text/html": "Run it again"})
    assert "again" not in cells.as_page([new_code_cell("f()", outputs=[saved])])


def test_printed_text_and_code_stay_text():
    cell = new_code_cell("'<b>'", outputs=[new_output("stream", text="<script>")])
    page = cells.as_page([cell])
    assert "&lt;script&gt;" in page and "<b>" not in page


def test_slide_types():
    kinds = ["slide", "-", "skip", "notes", "subslide", "fragment"]
    made = [
        new_markdown_cell(f"a {kind}", metadata={"slideshow": {"slide_type": kind}})
        for kind in kinds
    ]
    first, second = re.findall("<section>.*?</section>", cells.as_slides(made), re.S)
    assert "a -" in first and "skip" not in first and "notes" not in first
    assert "cell fragment" in second


@pytest.fixture
def course(tmp_path, write):
    write("// <b>", "course/kernels/1d/a b.cu")
    write("secret", "outside.txt")
    write("secret", "course/.token")
    write(b"\x89PNG", "course/notebooks/é.png")
    links = (
        "[a](<../kernels/1d/a b.cu>) ![b](é.png) [c](../../outside.txt) [d](../.token) [e](no.cu)"
    )
    notebook = new_notebook(cells=[new_markdown_cell(f"# A <first> & last\n{links}")])
    nbformat.write(notebook, tmp_path / "course/notebooks/01_a.ipynb")
    return tmp_path / "course"


def test_only_the_courses_own_files_are_taken_along(course, tmp_path):
    Website(out := tmp_path / "out", course).finish()
    written = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    pages = {"index.html", "01_a.html", "01_a.slides.html", "kernels/1d/a b.cu.html"}
    assert written == {*pages, "files/notebooks/é.png", ".halolab/pages.json"}
    targets = [a.get("href") for tag, a in Tags(out / "01_a.html").found if tag == "a"]
    assert targets[-4:] == ["kernels/1d/a%20b.cu.html", None, None, None]
    assert "A &lt;first&gt; &amp; last" in (out / "index.html").read_text(encoding="utf-8")


def test_a_page_from_an_earlier_run_stays(course, tmp_path):
    path = course / "notebooks/01_a.ipynb"
    notebook = lessons.read(path)
    notebook.cells.append(new_markdown_cell("freshly run"))
    page = Website(tmp_path / "out", course).add(notebook, path)
    shutil.copyfile(path, path.with_name("02_b.ipynb"))
    Website(tmp_path / "out", course).finish()
    assert "freshly run" in page.read_text(encoding="utf-8")


def test_somebody_elses_index_is_not_replaced(course, write):
    index = write("my home page", "www/index.html")
    with pytest.raises(HalolabError, match="not written by halolab"):
        Website(index.parent, course)
    assert index.read_text() == "my home page"
