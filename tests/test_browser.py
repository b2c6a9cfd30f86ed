"""JupyterLab in a real browser, started the way a student starts it."""

import os
import queue
import re
import shutil
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
if os.environ.get("HALOLAB_REQUIRE_BROWSER"):
    from playwright import sync_api
else:
    sync_api = pytest.importorskip("playwright.sync_api")
    pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def server(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    config = tmp_path / "config"
    config.mkdir()
    (config / "jupyter_lab_config.py").write_text(
        "c.LabApp.news_url = None\nc.LabApp.extension_manager = 'readonly'\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'\n"
        "c.LabApp.expose_app_in_browser = True\n"
    )
    env = os.environ | {
        "JUPYTER_CONFIG_DIR": str(config),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
    }
    command = [
        sys.executable,
        "-m",
        "halolab",
        "start",
        str(tmp_path / "course"),
        "--no-browser",
        f"--port={port}",
    ]
    process = psutil.Popen(command, env=env, stderr=subprocess.PIPE, text=True)
    lines = queue.Queue()
    threading.Thread(
        target=lambda: [lines.put(line) for line in process.stderr], daemon=True
    ).start()
    try:
        while not (
            found := re.search(r"(http://127\.0\.0\.1:\d+)\S*token=(\w+)", lines.get(timeout=120))
        ):
            pass
        for _ in range(1200):  # the address is printed just before the server listens
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield found.groups()
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


def test_run_a_lesson_and_move_a_slider(server):
    address, token = server
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)
        page.goto(f"{address}/lab/tree/notebooks/02_tiling_1d.ipynb?token={token}")
        panel = "window.jupyterapp?.shell.currentWidget"
        page.wait_for_function(f"{panel}?.sessionContext?.session?.kernel?.status === 'idle'")
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        cells = page.evaluate(f"{panel}.content.model.toJSON().cells")
        assert not [
            o for cell in cells for o in cell.get("outputs", ()) if o["output_type"] == "error"
        ]

        index = next(i for i, cell in enumerate(cells) if "draw.explore" in cell["source"])
        page.evaluate(f"{panel}.content.scrollToItem({index + 1}, 'end')")
        cell = page.locator(".jp-Cell", has=page.locator(".noUi-handle"))
        picture = cell.locator(".jp-RenderedImage img")
        before = picture.get_attribute("src")
        cell.locator(".noUi-handle").first.press("ArrowLeft")
        sync_api.expect(cell.locator(".widget-readout").first).to_have_text("3", timeout=120_000)
        sync_api.expect(picture).not_to_have_attribute("src", before, timeout=120_000)
        assert picture.get_attribute("src").startswith("data:image/png")
        assert playwright.request.new_context().get(f"{address}/api/contents").status == 403
        browser.close()
