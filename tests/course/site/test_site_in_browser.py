"""The exported folder in Chromium, with no network, on a laptop and on a phone."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from browsing import LAPTOP, PHONE, expect, new_page, widths_of_letters
from halolab import draw, lab
from halolab.base import material

pytestmark = pytest.mark.xdist_group("site")
LESSONS = sorted(path.stem for path in material.shipped().glob("notebooks/*.ipynb"))
# Opens every answer and presses Space to the end. Gives the slides that have a line or a figure
# which was never wholly on the screen, or a figure at under 70% of the room that there is.
CUT_OFF = """() => {
    for (const answer of document.querySelectorAll('details:not(.source)')) answer.open = true;
    const faulty = [];
    slides.forEach((slide, index) => {
        show(index);
        const unseen = new Set(slide.querySelectorAll('img, p, tr, .halolab pre > span'));
        for (let presses = 0; presses < 50 && current === index; ++presses) {
            const room = slide.getBoundingClientRect();
            for (const each of unseen) {
                const box = each.getBoundingClientRect();
                const isIn = box.top >= room.top - 1 && box.bottom <= room.bottom + 1 && box.right <= room.right;
                const isSmall = each.matches('img') && box.height < 0.7 * Math.min(room.height, box.width * each.naturalHeight / each.naturalWidth);
                if (isIn && !isSmall && getComputedStyle(each).visibility === 'visible') unseen.delete(each);
            }
            document.body.dispatchEvent(new KeyboardEvent('keydown', {key: ' ', bubbles: true}));
        }
        if (unseen.size) faulty.push(index + 1);
    });
    return faulty;
}"""
TOO_WIDE = """[...document.querySelectorAll('math')].filter(math => {
    const box = math.getBoundingClientRect();
    return box.left < 0 || box.right > document.querySelector('main').clientWidth - 13;
}).map(math => math.textContent)"""


@pytest.fixture(scope="module")
def page():
    with new_page(offline=True) as page:
        yield page


@pytest.fixture
def visit(page, site):
    def go(name, viewport=LAPTOP):
        page.set_viewport_size(viewport)
        page.goto((site / name).as_uri())
        return page

    return go


@pytest.fixture(scope="module")
def own(site, tmp_path_factory):
    """Export a notebook of these cells, and give its page."""
    from halolab.course.site.folder import Website

    def export(cells):
        folder = tmp_path_factory.mktemp("sample")
        nbformat.write(notebook := new_notebook(cells=cells), folder / "sample.ipynb")
        return Website(folder, folder).add(notebook, folder / "sample.ipynb")

    return export


@pytest.fixture(scope="module")
def sample(own):
    shown = [
        draw.annotated(lab.plan("1d/basic.cu", lab.Signal(64, 1)).profile()),
        draw.reveal(draw.signals({"x": [0, 1]}, "It rises")),
    ]
    outputs = [new_output("display_data", {"text/html": each.html}) for each in shown]
    hidden = {"jupyter": {"source_hidden": True}}
    return own([new_code_cell("# It rises", outputs=outputs, metadata=hidden)])


def test_from_the_index_to_a_lesson_its_formula_and_a_kernel(visit):
    page = visit("index.html")
    page.locator('a[href="01_conv1d.html"]').click()
    expect(page.locator("math").first).to_be_visible()
    page.locator('a[href$="01_convolve.cu.html"]').first.click()
    expect(page.locator("pre")).to_contain_text("__global__")


def test_slides_come_one_at_a_time(visit):
    page = visit("03_tiling_2d.slides.html")
    first = page.locator("section:visible").inner_text()
    page.keyboard.press("ArrowRight")
    assert page.locator("section:visible").inner_text() != first
    page.get_by_label("Previous slide").click()
    assert page.locator("section:visible").inner_text() == first


@pytest.mark.sweep(keep=4)
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_fits_a_projector_and_a_phone(visit, name):
    assert visit(f"{name}.slides.html").evaluate(CUT_OFF) == []
    page = visit(f"{name}.html", PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(TOO_WIDE) == []
    assert page.evaluate("[...document.images].filter(image => !image.alt).length") == 0


def test_a_long_slide_is_paged_through_in_both_directions(visit, own):
    cells = [
        new_markdown_cell("\n\n".join(f"Line {n}" for n in range(32))),
        new_markdown_cell("End"),
    ]
    page = visit(own(cells).with_suffix(".slides.html"))
    first, last = (page.get_by_text(f"Line {n}", exact=True) for n in (0, 31))
    expect(last).not_to_be_in_viewport()
    expect(page.locator("#more")).to_have_text("more ↓")
    for key, seen in (("PageDown", last), ("PageUp", first), ("Space", last)):
        page.keyboard.press(key)
        expect(seen).to_be_in_viewport(ratio=1)
    expect(page.locator("#more")).to_be_empty()
    page.keyboard.press("Space")
    expect(page.get_by_text("End")).to_be_visible()


def test_the_steps_on_a_slide_take_typing_and_keys(visit):
    page = visit("01_conv1d.slides.html")
    page.evaluate("show(slides.findIndex(slide => slide.querySelector('[data-film]')))")
    page.evaluate("document.querySelectorAll('.fragment').forEach(e => e.classList.add('shown'))")
    view, place = page.locator("[data-film]"), page.locator("#place").inner_text()
    view.get_by_label("Go to line").click()
    page.keyboard.type("7\n")
    expect(view.locator("#status")).to_contain_text("Step 3 ")
    view.get_by_role("button", name="Step", exact=True).click()
    page.keyboard.press("ArrowRight")
    expect(view.locator("#status")).to_contain_text("Step 5 ")
    for _ in range(6):
        page.keyboard.press("PageDown")
    assert page.locator("#place").inner_text() != place


def test_space_goes_on_after_a_click(visit, own):
    answer = "<details><summary>Answer</summary>\n\nSo\n\n</details>"
    page = visit(
        own([new_markdown_cell(answer), new_markdown_cell("End")]).with_suffix(".slides.html")
    )
    for pressed in (page.get_by_text("Answer"), page.get_by_label("Previous slide")):
        pressed.click()
        page.keyboard.press("Space")
        expect(page.get_by_text("End")).to_be_visible()
    page.keyboard.press("Home")
    page.get_by_text("Answer").press("Space")  # with the keyboard alone, it still presses
    expect(page.get_by_text("So", exact=True)).to_be_hidden()


def test_an_opened_answer_shows_its_whole_figure_at_full_size(visit):
    page = visit("13_tensor_cores.slides.html")
    page.evaluate("show(slides.findIndex(slide => slide.querySelector('.halolab-answer img')))")
    page.locator(".current").get_by_text("Show the answer").click()
    figure = page.locator(".current img")
    expect(figure).to_be_in_viewport(ratio=0.99)
    assert figure.bounding_box()["height"] > 0.8 * LAPTOP["height"]


def test_each_bracket_is_as_tall_as_its_own_matrix(visit, own):
    tex = r"$$\begin{pmatrix} 1 \\ 2 \\ 3 \\ 4 \end{pmatrix} \begin{bmatrix} 1 \\ 2 \end{bmatrix}$$"
    tables = visit(own([new_markdown_cell(tex)])).locator("mtable")
    shares = tables.evaluate_all(
        "all => all.map(each => each.previousSibling.clientHeight / each.clientHeight)"
    )
    assert shares == pytest.approx([1, 1], abs=0.25)


def test_the_glossary_has_the_width_of_a_phone(visit):
    for viewport, has_columns in ((PHONE, False), (LAPTOP, True)):
        page = visit("docs/glossary.md.html", viewport)
        term, meaning = (page.locator("td").nth(index).bounding_box() for index in (0, 1))
        assert meaning["width"] > 340 and (term["y"] == meaning["y"]) == has_columns


def test_a_cuda_cell_shows_the_line_numbers_that_messages_use(visit, own):
    page = visit(own([new_code_cell("%%cuda\nint a;\n\nint b;")]))
    expect(page.locator(".line").nth(3)).to_have_text("int b;")
    assert (
        page.evaluate("getComputedStyle(document.querySelector('.line'), ':before').content")
        == "counter(line)"
    )


def test_a_listing_keeps_its_columns_and_scrolls_on_a_phone(visit, sample):
    listing = visit(sample, PHONE).locator(".halolab")
    assert len(set(widths_of_letters(listing.locator("pre")))) == 1
    assert listing.evaluate("box => { box.scrollLeft = 200; return box.scrollLeft }") == 200


@pytest.mark.parametrize("ending", [".html", ".slides.html"])
def test_an_answer_is_hidden_until_asked_for(visit, sample, ending):
    page = visit(sample.with_suffix(ending))
    expect(page.get_by_text("# It rises")).to_be_hidden()
    expect(page.get_by_alt_text("It rises")).to_be_hidden()
    page.get_by_text("Show the answer").click()
    expect(page.get_by_alt_text("It rises")).to_be_visible()
