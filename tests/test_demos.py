"""Each demo in docs/teaching.md: its edit must make the promised difference."""

import re

import pytest

from halolab import HalolabError, material
from halolab.course import workspace

GUIDE = (material.shipped() / "docs/teaching.md").read_text(encoding="utf-8")
DEMO = re.compile(
    r"### (\d\d[a-z]?) .*?```diff\n--- (\S+)\n- (.*?)\n\+(.*?)\n```\s+```python\n(.*?)```\s+Before: `(.*?)`\.\s+After: `(.*?)`",
    re.S,
)
DEMOS = {lesson: rest for lesson, *rest in DEMO.findall(GUIDE)}


def test_every_lesson_has_one():
    assert list(DEMOS) == [
        path.name.partition("_")[0] for path in sorted(material.shipped().glob("notebooks/*.ipynb"))
    ]


@pytest.mark.parametrize("lesson", DEMOS)
def test_demo(lesson, tmp_path, monkeypatch, capsys):
    file, old, new, code, before, after = DEMOS[lesson]
    workspace.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")

    def printed():
        try:
            exec(f"import halolab\nfrom halolab import lab\n{code}", {})
        except HalolabError as error:
            print(error)
        return capsys.readouterr().out

    original = printed()
    text = (tmp_path / file).read_text()
    assert text.count(old) == 1
    (tmp_path / file).write_text(text.replace(old, new.strip()))
    edited = printed()
    assert before in original and original != edited
    assert after in edited and after not in original.split()
