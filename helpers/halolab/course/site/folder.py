"""Write the folder: lessons as pages and slides, every file that they link to, and an index."""

import html
import itertools
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling.text import decode
from halolab.course import files, lessons, syllabus
from halolab.course.site import cells, frame, links, prose
from halolab.course.site.output import COPIES, INDEX, PageFolder

_GLOSSARY = "docs/glossary.md"
_CUDA = (".cu", ".cuh", ".h", ".hpp", ".c", ".cpp")
_LANGUAGES = dict.fromkeys(_CUDA, "cuda") | {".py": "python", ".txt": "text"}


def publish(
    paths: Sequence[Path], folder: Path, slides: bool, say: lessons.Say, complain: lessons.Say
) -> bool:
    """Run these lessons, and write the whole course. True if none failed."""
    site = Website(folder, material.course_folder())
    all_ran = lessons.each(
        paths, lambda path: site.add(lessons.execute(path), path, slides), say, complain
    )
    say(f"Open {site.finish()}. Any lesson that was not run just now shows earlier outputs.")
    if site.output.set_aside:
        say(
            "An earlier halolab wrote this folder, and kept no record of it. In case you had "
            f"edited a file, those that were replaced are in {site.output.set_aside}."
        )
    return all_ran


class Website:
    """Lessons that are not added are written from their saved outputs, so that links work."""

    def __init__(self, folder: Path, course: Path) -> None:
        self.folder, self.course = folder, course.resolve()
        self._titles: dict[str, str] = {}  # by the name of the lesson
        self._wanted: dict[str, Path] = {}  # files that pages link to, by their addresses
        self.output = PageFolder(folder)
        stems = [path.stem for path in files.lessons_in(self.course)]
        kernels = (f"{path.relative_to(self.course).as_posix()}.html" for path in self._kernels())
        pages = (f"{stem}{end}" for stem in stems for end in (".html", ".slides.html"))
        self.output.require_free([INDEX, *pages, *kernels])  # before any lesson is run

    def add(self, notebook: Any, path: Path, slides: bool = False) -> Path:
        """Write a lesson's page and slides. Returns the one that was asked for."""
        name = path.stem
        title = self._titles[name] = syllabus.title_of(notebook.cells, name)
        page, deck = f"{name}.html", f"{name}.slides.html"
        body = self._linked(cells.as_page(notebook.cells), path, page)
        self.output.write(page, frame.page(title, body, {"Contents": INDEX, "Slides": deck}), path)
        body = self._linked(cells.as_slides(notebook.cells), path, deck)
        self.output.write(deck, frame.slides(title, body, {"Contents": INDEX, "Page": page}), path)
        return self.folder / (deck if slides else page)

    def finish(self) -> Path:
        """Write everything else. Returns the index."""
        for path in (*files.lessons_in(self.course), self.course / _GLOSSARY, *self._kernels()):
            self._want(path, self.course)
        done: set[str] = set()
        while left := sorted(self._wanted.keys() - done):
            for address in left:
                self._export(self._wanted[address], address)
            done.update(left)
        self.output.write(INDEX, frame.page("Contents", self._index(), {}))
        return self.folder / INDEX

    def _kernels(self) -> list[Path]:
        paths = sorted(self.course.glob("kernels/*/**/*"))
        code = (path for path in paths if path.suffix in _CUDA or path.name == "launches.py")
        return [path for path in code if not files.is_withheld(path, self.course)]

    def _want(self, target: Path, root: Path) -> str | None:
        """Where a file will be. Hidden files, solutions and those outside `root` stay out."""
        path = Path(os.path.normpath(target))
        if not (path.is_relative_to(root) and os.path.isfile(path)):
            return None
        name = path.relative_to(root).as_posix()
        if files.is_hidden(name) or files.is_withheld(path, root):
            return None
        if path.suffix == ".ipynb":
            address = f"{path.stem}.html"
        elif path.suffix == ".md" or path.suffix in _LANGUAGES:
            address = f"{name}.html"
        else:
            address = f"{COPIES}/{name}"
        self._wanted.setdefault(address, path)
        return address

    def _linked(self, body: str, source: Path, address: str) -> str:
        home = source.parent.resolve()
        root = next(filter(material.is_course, (home, *home.parents)), home)

        def address_of(target: Path) -> str | None:
            found = self._want(target, root)
            return found and _relative(found, address)

        return links.rewritten(body, home, address_of)

    def _export(self, path: Path, address: str) -> None:
        if path.suffix == ".ipynb":
            self._export_as_saved(path)
            return
        if path.suffix != ".md" and path.suffix not in _LANGUAGES:
            self.output.write(address, path.read_bytes())
            return
        name, text = address.removesuffix(".html"), decode(path.read_bytes())
        if path.suffix == ".md":
            body = self._linked(prose.as_html(text), path, address)
        else:
            body = _listing(name, text, _LANGUAGES[path.suffix])
        self.output.write(address, frame.page(name, body, {"Contents": _relative(INDEX, address)}))

    def _export_as_saved(self, path: Path) -> None:
        """A page from an earlier run stays, if it is of this very notebook."""
        if path.stem in self._titles:
            return
        try:
            notebook = lessons.read(path)
        except HalolabError as error:
            self._titles[path.stem] = path.stem
            body = f"<p>{html.escape(str(error).replace(str(path), path.name))}</p>"
            for address in (f"{path.stem}.html", f"{path.stem}.slides.html"):
                self.output.write(address, frame.page(path.stem, body, {"Contents": INDEX}))
            return
        page, deck = f"{path.stem}.html", f"{path.stem}.slides.html"
        if self.output.is_made_from(page, path) and self.output.is_made_from(deck, path):
            self._titles[path.stem] = syllabus.title_of(notebook.cells, path.stem)
            self._linked(cells.as_page(notebook.cells), path, page)  # its files may be newer
        else:
            self.add(notebook, path)

    def _index(self) -> str:
        rows = [
            f"<li>{frame.link(title, f'{name}.html')} · "
            f"{frame.link('slides', f'{name}.slides.html')}</li>"
            for name, title in sorted(self._titles.items())
        ]
        parts = ["<h1>Contents</h1>", f'<ul class="lessons">{"".join(rows)}</ul>']
        if (glossary := f"{_GLOSSARY}.html") in self._wanted:
            parts.append(f"<p>{frame.link('Glossary', glossary)}</p>")
        kernels = sorted(address for address in self._wanted if address.startswith("kernels/"))
        parts += ["<h2>Kernels</h2>"] if kernels else []
        for family, pages in itertools.groupby(kernels, posixpath.dirname):
            listed = ", ".join(frame.link(Path(page).stem, page) for page in pages)
            parts.append(f"<p><b>{html.escape(family)}/</b> {listed}</p>")
        return "\n".join(parts)


def _relative(address: str, page: str) -> str:
    return "../" * page.count("/") + address


def _listing(name: str, text: str, language: str) -> str:
    return f"<h1>{html.escape(name)}</h1>{prose.numbered(text, language)}"
