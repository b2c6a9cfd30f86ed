"""`halolab run` replaces only what it wrote itself."""

import os
import shutil

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

pytest.importorskip("latex2mathml")
pytest.importorskip("mdit_py_plugins")

from halolab import HalolabError
from halolab.course.site.folder import Website

ADDRESSES = [
    "index.html",
    "01_a.html",
    "01_a.slides.html",
    "kernels/1d/é a.cu.html",
    "notebooks/notes.md.html",
    "files/notebooks/picture.png",
]


@pytest.fixture
def export(tmp_path, write):
    def run(version):
        for name in ("kernels/1d/é a.cu", "notebooks/notes.md", "notebooks/picture.png"):
            write(version, f"course/{name}")
        cell = new_markdown_cell(f"# {version}\n[notes](notes.md) ![picture](picture.png)")
        notebook, path = new_notebook(cells=[cell]), tmp_path / "course/notebooks/01_a.ipynb"
        nbformat.write(notebook, path)
        site = Website(tmp_path / "www", tmp_path / "course")
        site.add(notebook, path)
        site.finish()
        return site

    return run


def holding(folder, text):
    files = (path for path in folder.rglob("*") if path.is_file() and text in path.read_bytes())
    return sorted(path.relative_to(folder).as_posix() for path in files)


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("was_exported", [False, True])
def test_a_users_file_or_edit_stays(export, tmp_path, write, address, was_exported):
    if was_exported:
        export("version1")
    before = (tmp_path / "www" / address).read_bytes() if was_exported else b""
    file = write(before + b"mine", f"www/{address}")
    with pytest.raises(HalolabError, match="not written by halolab") as error:
        export("version2")
    assert str(file) in str(error.value) and file.read_bytes() == before + b"mine"
    file.unlink()
    export("version2")
    assert holding(tmp_path / "www", b"version2") == sorted(ADDRESSES)


def test_its_own_files_are_replaced_whatever_their_line_endings(export, tmp_path, write):
    export("version1")
    write((tmp_path / "www/01_a.html").read_bytes().replace(b"\n", b"\r\n"), "www/01_a.html")
    assert export("version2").output.set_aside is None
    assert holding(tmp_path / "www", b"version1") == []


def test_a_folder_with_no_record_is_updated_and_loses_nothing(export, tmp_path, write):
    export("version1")
    shutil.rmtree(tmp_path / "www/.halolab")
    write((tmp_path / "www/01_a.html").read_bytes() + b"my edit", "www/01_a.html")
    aside = export("version2").output.set_aside
    assert holding(tmp_path / "www", b"version2") == sorted(ADDRESSES)
    assert holding(aside, b"version1") == sorted(ADDRESSES)
    assert holding(aside, b"my edit") == ["01_a.html"]
    assert export("version3").output.set_aside is None


def test_a_page_of_another_notebook_does_not_stay_however_new_it_is(export, tmp_path):
    export("version1")
    path = tmp_path / "course/notebooks/01_a.ipynb"
    nbformat.write(new_notebook(cells=[new_markdown_cell("unanswered")]), path)
    os.utime(path, (0, 0))
    Website(tmp_path / "www", tmp_path / "course").finish()
    assert holding(tmp_path / "www", b"unanswered") == ["01_a.html", "01_a.slides.html"]
