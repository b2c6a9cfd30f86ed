"""Keep a program's macros, such as N or size, out of the headers in host/."""

import re
from collections.abc import Iterable
from pathlib import Path

from halolab.compiling.text import without_comments

# These are meant for the system's headers, or come from them.
_LET_THROUGH = re.compile(r"_.*|NDEBUG|NULL|NAN|INFINITY|HUGE_VAL|M_PI|assert|defined")
_OPERATORS = {"and", "or", "not", "xor"}  # which C++ refuses as names of macros


def write_shields(folder: Path, host: Path, tables: str, defines: Iterable[str]) -> None:
    """For each header, one of its name that includes it with the program's macros set aside."""
    headers = sorted(host.rglob("*.h"))
    code = without_comments("\n".join([tables, *(path.read_text("utf-8") for path in headers)]))
    words = {*re.findall(r"\b[A-Za-z]\w*", code), *defines}
    words -= {*re.findall(r"#\s*define\s+(\w+)", code), *_OPERATORS}
    names = sorted(word for word in words if not _LET_THROUGH.fullmatch(word))
    folder.mkdir()
    (folder / "halolab_hide.h").write_text("".join(map(_hiding, names)))
    (folder / "halolab_restore.h").write_text("".join(map(_restoring, names)))
    for path in headers:
        if not path.name.startswith("halolab_"):
            name = path.relative_to(host).as_posix()
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(
                "#ifdef HL_SHIELDED\n"
                f"#include_next <{name}>\n"
                "#else\n#define HL_SHIELDED\n"
                f"#include <halolab_hide.h>\n#include_next <{name}>\n#include <halolab_restore.h>\n"
                "#undef HL_SHIELDED\n#endif\n"
            )


def _hiding(name: str) -> str:
    return (
        f'#ifdef {name}\n#pragma push_macro("{name}")\n#undef {name}\n'
        f"#define HL_HIDDEN_{name}\n#endif\n"
    )


def _restoring(name: str) -> str:
    return (
        f'#ifdef HL_HIDDEN_{name}\n#pragma pop_macro("{name}")\n#undef HL_HIDDEN_{name}\n#endif\n'
    )
