"""The rules of docs/architecture.md that `lint-imports` cannot check."""

import ast
import re
from collections import Counter

from paths import ROOT

PACKAGE = ROOT / "helpers/halolab"
MODULES = sorted(PACKAGE.rglob("*.py"))


def test_only_public_names_are_at_the_top():
    public = {"__init__", "__main__", "cli", "draw", "lab", "launching", "specifying"}
    assert {path.stem for path in PACKAGE.glob("*.py")} == public


def test_a_class_name_is_used_once():
    nodes = (node for path in MODULES for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


def test_the_page_names_only_modules_that_exist():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+\.py)`", page)
    assert named
    assert [name for name in named if not any(path.match(name) for path in MODULES)] == []
