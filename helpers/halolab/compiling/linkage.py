"""Give a file's private variables names that are the same in every build.

NVRTC puts the file's name into those of static and unnamed-namespace variables. CuPy makes up
a file name, so on a GPU such a variable could be neither set nor read.
"""

import re

from halolab.compiling import structure
from halolab.compiling.text import safely_edited

_VARIABLE = re.compile(r"[^(){}=]*\b__(device|constant|managed)__\b[^(){}=]*[=;{]")
_UNNAMED = re.compile(r"(?<!inline )\bnamespace(?=\s*\{)")


def with_lasting_names(text: str) -> str:
    if not re.search(r"\b(namespace|template)\b", text):
        return text
    code = structure.parse(text)[1]
    variables = [
        found
        for part in structure.outer_declarations(text)
        if (found := _VARIABLE.match(code, part.start, part.end))
    ]
    if not variables:
        return text
    changes = {
        word.span(): " " * len(word[0])
        for variable in variables
        for word in re.compile(r"\bstatic\b").finditer(code, *variable.span())
    }
    changes |= {word.span(): "inline namespace _INTERNAL_hl" for word in _UNNAMED.finditer(code)}
    edited = text
    for (start, end), new in sorted(changes.items(), reverse=True):
        edited = edited[:start] + new + edited[end:]
    return safely_edited(text, edited)
