"""Give a file's private variables names that are the same in every build.

NVRTC puts the file's name into those of static and unnamed-namespace variables. CuPy makes up
a file name, so on a GPU such a variable could be neither set nor read.
"""

from halolab.compiling import outline
from halolab.compiling.text import edited

_LASTING = {"__device__", "__constant__", "__managed__"}


def with_lasting_names(text: str) -> str:
    whole = outline.of(text)
    tokens = whole.tokens
    variables = [p for p in whole.outer if not p.is_function and tokens.words(p.head) & _LASTING]
    if not variables or not tokens.words(range(len(tokens))) & {"namespace", "template"}:
        return text
    heads = (tokens[index] for variable in variables for index in variable.head)
    changes = {(word.start, word.end): "" for word in heads if word.text == "static"}
    for part in whole.declarations:
        if tokens.spell(part.indices.start, "namespace", "{"):
            changes[tokens.span(part.indices[:1])] = "inline namespace _INTERNAL_hl"
    return edited(text, changes)
