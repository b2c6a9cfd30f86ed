"""Which file a path means: one as given, or one under a course's kernels/ folder."""

import difflib
import os
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command


def find(path: str | os.PathLike[str]) -> Path:
    """A path as given, or under the course's kernels/ folder."""
    if not isinstance(path, str | os.PathLike):
        raise HalolabError(f"Give the path of a .cu file, not a {type(path).__name__}.")
    if "\n" in str(path) or "__global__" in str(path):
        raise HalolabError("That is source code, not a path. Save it as a .cu file or use %%cuda.")
    given = Path(path).expanduser()
    roots = [Path("kernels"), material.course_folder() / "kernels", material.shipped() / "kernels"]
    if is_handout := material.is_handout(material.course_folder()):
        roots.pop()  # what it lacks, the instructor has held back
    for candidate in (given, *(root / given for root in roots), material.course_folder() / given):
        if os.path.isfile(candidate):
            return candidate
    if os.path.isdir(given):
        raise HalolabError(f"{path} is a folder. Give the path of a .cu file in it.")
    known = [file.relative_to(roots[1]).as_posix() for file in roots[1].rglob("*.cu")]
    close = difflib.get_close_matches(given.as_posix(), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    if is_handout and (material.shipped() / "kernels" / given).is_file():
        hint = f" Your instructor has held it back, unless `{command('start')}` restores it."
    raise HalolabError(f"There is no file {path} in {Path.cwd()} or in {roots[1]}.{hint}")
