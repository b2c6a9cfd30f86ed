"""A student's folder: laying it out, updating it, and resetting a file."""

import io
import json
import os
import posixpath
import re
import subprocess
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from halolab import HalolabError
from halolab.base import material
from halolab.course import manifest, workspace
from halolab.course.workspace import Layout, lay_out

KERNEL, LESSON = "kernels/1d/é a.cu", "notebooks/01_a.ipynb"


def notebook(source, printed=None, more=()):
    outputs = [new_output("stream", text=printed)] if printed else []
    cells = [new_code_cell(source, outputs=outputs), *map(new_code_cell, more)]
    return nbformat.writes(new_notebook(cells=cells)).encode()


@pytest.mark.parametrize(
    ("saved", "given", "group", "expected"),
    [
        (b"one\n", b"one\n", None, b"one\n"),
        (b"one\n", b"two\n", "updated", b"two\n"),
        (b"one\r\n", b"two\n", "updated", b"two\n"),
        ("one\n".encode("utf-16"), b"two\n", "updated", b"two\n"),
        (b"mine\n", b"one\n", "kept", b"mine\n"),
        (b"one // mine\n", b"two\n", "kept_though_old", b"one // mine\n"),
        (b"", b"two\n", "kept_though_old", b""),
        (b"two\n", b"two\n", None, b"two\n"),
        (None, b"two\n", "restored", b"two\n"),
    ],
)
def test_a_second_start(tmp_path, saved, given, group, expected):
    lay_out(tmp_path, {KERNEL: b"one\n"})
    file = tmp_path / KERNEL
    file.unlink()
    if saved is not None:
        file.write_bytes(saved)
    layout = lay_out(tmp_path, {KERNEL: given})
    assert layout == (Layout(**{group: [KERNEL]}) if group else Layout())
    assert file.read_bytes() == expected
    assert (KERNEL in "".join(workspace.describe(layout))) == bool(group)


def test_a_file_that_was_kept_is_updated_once_its_change_is_undone(tmp_path):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / KERNEL).write_bytes(b"mine")
    for _ in range(2):
        assert lay_out(tmp_path, {KERNEL: b"two"}).kept_though_old == [KERNEL]
    (tmp_path / KERNEL).write_bytes(b"one")
    assert lay_out(tmp_path, {KERNEL: b"three"}).updated == [KERNEL]


def test_a_notebook_that_was_only_run(tmp_path):
    lay_out(tmp_path, {LESSON: notebook("1")})
    (tmp_path / LESSON).write_bytes(run := notebook("1", "my GPU's times", more=[""]))
    assert lay_out(tmp_path, {LESSON: notebook("1", "other outputs")}) == Layout()
    assert (tmp_path / LESSON).read_bytes() == run
    assert lay_out(tmp_path, {LESSON: (newer := notebook("2"))}).only_run == [LESSON]
    assert (tmp_path / LESSON).read_bytes() == newer
    assert [path.read_bytes() for path in (tmp_path / workspace.RUNS).iterdir()] == [run]


@pytest.mark.parametrize("saved", [notebook("1", more=["# a note"]), b"{damaged", b'{"cells": 3}'])
def test_a_notebook_with_anything_else_in_it_is_kept(tmp_path, saved):
    lay_out(tmp_path, {LESSON: notebook("1")})
    (tmp_path / LESSON).write_bytes(saved)
    assert lay_out(tmp_path, {LESSON: notebook("2")}).kept_though_old == [LESSON]
    assert (tmp_path / LESSON).read_bytes() == saved


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "files": {"a": 3}}', '{"format": "1"}'])
def test_with_a_damaged_manifest_nothing_is_replaced(tmp_path, text):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / manifest.PATH).write_text(text)
    assert lay_out(tmp_path, {KERNEL: b"two"}).kept == [KERNEL]


def test_a_manifest_from_the_future_is_refused(tmp_path, write):
    write(json.dumps({"format": manifest.FORMAT + 1}), manifest.PATH)
    with pytest.raises(HalolabError, match="newer halolab"):
        lay_out(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_nothing_is_written_through_a_link(tmp_path, write):
    lay_out(tmp_path, {KERNEL: b"one"})
    (tmp_path / KERNEL).unlink()
    (tmp_path / KERNEL).symlink_to(elsewhere := write("one"))
    assert lay_out(tmp_path, {KERNEL: b"two"}).kept == [KERNEL]
    assert elsewhere.read_text() == "one"


def test_a_file_is_no_folder(write):
    with pytest.raises(HalolabError, match="Cannot write"):
        lay_out(write("text"))


def test_a_handout_gets_nothing_from_the_package(tmp_path, write):
    write("{}", material.HANDOUT)
    lay_out(tmp_path, {"kernels/1d/basic.cu": b"the instructor's"})
    lay_out(tmp_path)
    assert workspace.files_of(tmp_path) == {"kernels/1d/basic.cu": b"the instructor's"}


def test_every_reset_keeps_the_old_file(tmp_path):
    lay_out(tmp_path, {KERNEL: b"skeleton"})
    kept = []
    for attempt in (b"first", b"second"):
        (tmp_path / KERNEL).write_bytes(attempt)
        kept.append(workspace.reset(tmp_path, KERNEL, b"skeleton"))
    assert [path.read_bytes() for path in kept] == [b"first", b"second"]
    assert workspace.reset(tmp_path, KERNEL, b"skeleton") is None
    assert workspace.files_of(tmp_path) == {KERNEL: b"skeleton"}


def test_a_folder_from_before_manifests(tmp_path):
    command = ["git", "archive", "--format=zip", "0a2982b", "notebooks", "kernels"]
    try:
        archive = subprocess.check_output(command, cwd=material.shipped())
    except (OSError, subprocess.CalledProcessError):
        if os.environ.get("HALOLAB_REQUIRE_HISTORY"):
            raise
        pytest.skip("needs git, and a clone with the first release in its history")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    mine = {"kernels/exercises/02_tile.cu": b"mine", "notebooks/03_tiling_2d.ipynb": notebook("1")}
    for name, data in mine.items():
        (tmp_path / name).write_bytes(data)
    layout = lay_out(tmp_path)
    assert sorted(layout.kept + layout.kept_though_old) == sorted(mine)
    expected = workspace.shipped_files(tmp_path) | mine
    assert expected.items() <= workspace.files_of(tmp_path).items()


def test_the_lessons_link_only_to_what_a_student_is_given():
    given = workspace.shipped_files(material.shipped())
    for name in (name for name in given if name.endswith((".ipynb", ".md"))):
        for target in re.findall(r"\]\(([\w./]+\.\w+)(?:#[\w-]+)?\)", given[name].decode()):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
            assert path in given, f"{name} links to {target}"
