"""docs/your-kernel.md works as it is printed."""

import re

from paths import ROOT


def test_the_page_runs_from_top_to_bottom(monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    page = (ROOT / "docs/your-kernel.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names := {})
    assert names["report"].passed
    assert not names["times"]["lesson 03"].estimated
