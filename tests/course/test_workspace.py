"""A student's folder: laying it out, updating it, and resetting a file."""

import json
import os
import posixpath
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import releases
from halolab import HalolabError
from halolab.base import material
from halolab.course import files, manifest, workspace
from halolab.course.student import commands as student
from halolab.course.workspace import Fate, lay_out

KERNEL, LESSON = "kernels/1d/é a.cu", "notebooks/01_a.ipynb"
GIVEN = {n: d for n, d in files.of_course(material.shipped()).items() if "solutions/" not in n}


def notebook(source, printed=None, more=()):
    outputs = [new_output("stream", text=printed)] if printed else []
    cells = [new_code_cell(source, outputs=outputs), *map(new_code_cell, more)]
    return nbformat.writes(new_notebook(cells=cells)).encode()


@pytest.mark.parametrize(
    ("saved", "given", "group", "expected"),
    [
        (b"one\n", b"one\n", None, b"one\n"),
        (b"one\n", b"two\n", Fate.UPDATED, b"two\n"),
        (b"one\r\n", b"two\n", Fate.UPDATED, b"two\n"),
        ("one\n".encode("utf-16"), b"two\n", Fate.UPDATED, b"two\n"),
        (b"mine\n", b"one\n", Fate.KEPT, b"mine\n"),
        (b"one // mine\n", b"two\n", Fate.KEPT_THOUGH_OLD, b"one // mine\n"),
        (b"", b"two\n", Fate.KEPT_THOUGH_OLD, b""),
        (b"two\n", b"two\n", None, b"two\n"),
        (None, b"two\n", Fate.RESTORED, b"two\n"),
    ],
)
def test_a_second_start(tmp_path, saved, given, group, expected):
    lay_out(tmp_path, {KERNEL: b"one\n"})
    file = tmp_path / KERNEL
    file.unlink()
    if saved is not None:
        file.write_bytes(saved)
    changes = lay_out(tmp_path, {KERNEL: given})
    assert changes == ({group: [KERNEL]} if group else {})
    assert file.read_bytes() == expected
    assert (KERNEL in "".join(workspace.describe(changes))) == bool(group)


def test_a_file_that_was_kept_is_updated_once_its_change_is_undone(tmp_path):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / KERNEL).write_bytes(b"mine")
    for _ in range(2):
        assert lay_out(tmp_path, {KERNEL: b"two"})[Fate.KEPT_THOUGH_OLD] == [KERNEL]
    (tmp_path / KERNEL).write_bytes(b"one")
    assert lay_out(tmp_path, {KERNEL: b"three"})[Fate.UPDATED] == [KERNEL]


def test_a_notebook_that_was_only_run(tmp_path):
    lay_out(tmp_path, {LESSON: notebook("1")})
    (tmp_path / LESSON).write_bytes(run := notebook("1", "my GPU's times", more=[""]))
    assert lay_out(tmp_path, {LESSON: notebook("1", "other outputs")}) == {}
    assert (tmp_path / LESSON).read_bytes() == run
    assert lay_out(tmp_path, {LESSON: (newer := notebook("2"))})[Fate.ONLY_RUN] == [LESSON]
    assert (tmp_path / LESSON).read_bytes() == newer
    assert [path.read_bytes() for path in (tmp_path / workspace.RUNS).iterdir()] == [run]


@pytest.mark.parametrize("saved", [notebook("1", more=["# a note"]), b"{damaged", b'{"cells": 3}'])
def test_a_notebook_with_anything_else_in_it_is_kept(tmp_path, saved):
    lay_out(tmp_path, {LESSON: notebook("1")})
    (tmp_path / LESSON).write_bytes(saved)
    assert lay_out(tmp_path, {LESSON: notebook("2")})[Fate.KEPT_THOUGH_OLD] == [LESSON]
    assert (tmp_path / LESSON).read_bytes() == saved


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "files": {"a": 3}}', '{"format": "1"}'])
def test_with_a_damaged_manifest_nothing_is_replaced(tmp_path, text):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / manifest.PATH).write_text(text)
    assert lay_out(tmp_path, {KERNEL: b"two"})[Fate.KEPT] == [KERNEL]


def test_a_manifest_from_the_future_is_refused(tmp_path, write):
    write(json.dumps({"format": manifest.FORMAT + 1}), manifest.PATH)
    with pytest.raises(HalolabError, match="newer halolab"):
        lay_out(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_nothing_is_written_through_a_link(tmp_path, write):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / KERNEL).unlink()
    (tmp_path / KERNEL).symlink_to(elsewhere := write("one"))
    assert lay_out(tmp_path, {KERNEL: b"two"})[Fate.KEPT] == [KERNEL]
    assert elsewhere.read_text() == "one"


def test_a_file_is_no_folder(write):
    with pytest.raises(HalolabError, match="Cannot write"):
        lay_out(write("text"))


def test_a_handout_gets_nothing_from_the_package(tmp_path, write):
    write("{}", material.HANDOUT)
    lay_out(tmp_path, {"kernels/1d/basic.cu": b"the instructor's"})
    student.prepare(tmp_path, print)
    assert files.of_course(tmp_path) == {"kernels/1d/basic.cu": b"the instructor's"}


def test_every_reset_keeps_the_old_file(tmp_path):
    lay_out(tmp_path, {KERNEL: b"skeleton"})
    kept = []
    for attempt in (b"first", b"second"):
        (tmp_path / KERNEL).write_bytes(attempt)
        kept.append(workspace.reset(tmp_path, KERNEL, b"skeleton"))
    assert [(tmp_path / name).read_bytes() for name in kept] == [b"first", b"second"]
    assert workspace.reset(tmp_path, KERNEL, b"skeleton") is None
    assert files.of_course(tmp_path).keys() == {KERNEL, *kept}
    assert (tmp_path / KERNEL).read_bytes() == b"skeleton"


def test_a_folder_from_before_manifests(tmp_path):
    releases.unpack(releases.FIRST, tmp_path, "notebooks", "kernels")
    mine = {"kernels/exercises/02_tile.cu": b"mine", "notebooks/03_tiling_2d.ipynb": notebook("1")}
    for name, data in mine.items():
        (tmp_path / name).write_bytes(data)
    changes = lay_out(tmp_path)
    assert sorted(changes[Fate.KEPT] + changes[Fate.KEPT_THOUGH_OLD]) == sorted(mine)
    expected = GIVEN | mine
    assert expected.items() <= files.of_course(tmp_path).items()


def test_the_lessons_link_only_to_what_a_student_is_given():
    for name in (name for name in GIVEN if name.endswith((".ipynb", ".md"))):
        for target in re.findall(r"\]\(([\w./]+\.\w+)(?:#[\w-]+)?\)", GIVEN[name].decode()):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
            assert path in GIVEN, f"{name} links to {target}"
