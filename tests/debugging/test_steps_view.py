"""The view of a thread's steps, on a page of its own. JupyterLab has its turn in test_browser.py."""

import numpy as np
import pytest

from browsing import expect, new_page
from halolab.compiling import source
from halolab.display.stepping import view
from halolab.loading.modules import Module

KERNEL = """__global__ void k(const float* in, float* out, int turns) {  // </script><i id="mine">
  __shared__ float tile[4][16];
  const int x = threadIdx.x, y = threadIdx.y;
  float2 pair; pair.y = 1;
  pair.x = in[y * 16 + x];
  if (x % 2)
    tile[y][x] = pair.x;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < turns; ++i)
    sum = 0.9f * sum + tile[3 - y][x | 1] * pair.x;
  out[y * 16 + x] = sum;
}"""
IMAGE = np.arange(64, dtype=np.float32).reshape(4, 16) + 100


def steps_of(turns, thread=(3, 2), image=IMAGE):
    kernel = Module(source.from_text(KERNEL, "k.cu"), "sim").get_function("k")
    return kernel.steps(1, (16, 4), (image, np.zeros_like(image), turns), thread=thread)


@pytest.fixture(scope="module")
def page():
    with new_page() as page:
        page.on("pageerror", lambda error: pytest.fail(str(error)))
        yield page


def opened(page, steps):
    page.set_content(view.as_html(steps))
    page.locator("main").focus()
    return page.locator("#status")


def test_every_step_of_another_thread_is_what_python_gives(page):
    status = opened(page, steps_of(2, thread=(4, 0)))
    page.get_by_label("y", exact=True).select_text()
    page.keyboard.type("3")
    page.get_by_label("y", exact=True).press("Enter")
    page.locator("main").press("ArrowDown")
    expect(page.locator("#title")).to_have_text("Thread (5, 3) of block 0 in k")
    for step in steps_of(2, thread=(5, 3)):
        assert f"line {step.line}," in status.inner_text()
        shown = [*page.locator("#did span").all_inner_texts()]
        shown += page.locator("#variables div").all_inner_texts()
        assert shown == [line.strip() for line in repr(step).splitlines()[1:]]
        page.keyboard.press("ArrowRight")
    assert page.locator("#mine").count() == 0


def test_jumps_the_tile_and_the_lanes(page):
    status = opened(page, steps_of(2))
    cell = page.locator("td").nth(16 + 3)
    expect(cell).to_have_text("?")
    page.keyboard.press("b")
    expect(status).to_contain_text("line 8,")
    expect(cell).to_have_text("119")
    page.get_by_label("Go to line").press_sequentially("11")
    page.keyboard.press("Enter")
    expect(page.locator("td.load")).to_have_attribute("title", "tile[1][3] = 119")
    page.locator("#source div", has_text="tile[y][x] =").click()
    page.get_by_label("Across the warp").select_option("pair.x")
    lanes = [text.split("\n")[1] for text in page.locator("#lanes div").all_inner_texts()]
    assert lanes == [str(132 + n) if n % 2 else "idle" for n in range(32)]
    page.locator("main").press("ArrowLeft")
    expect(status).to_contain_text("line 6,")
    page.locator("#source div", has_text="__shared__").click()
    expect(status).to_contain_text("no step on line 2")


def test_a_long_history_is_saved_small_and_a_slice_shows_the_rest(page, monkeypatch):
    monkeypatch.setattr(view, "MOST_BYTES", 8000)
    steps = steps_of(100, image=np.random.default_rng(0).random((4, 16), np.float32))
    opened(page, steps)
    assert len(page.locator("[data-film]").get_attribute("data-film")) <= 8000
    expect(page.locator("#note")).to_contain_text("Only this warp fits")
    expect(page.locator("#note")).to_contain_text("For more, show steps[")
    status = opened(page, steps[200:])
    expect(status).to_contain_text(f"Step 200 of {len(steps) - 1}")
    expect(page.locator("#variables")).to_contain_text(f"sum = {steps[200].variables['sum']:.6g}")
