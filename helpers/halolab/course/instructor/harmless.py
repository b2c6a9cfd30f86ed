"""Which changes may be handed out unasked: those written in a form that code does not have."""

import ast
import io
import re
import tokenize

from markdown_it import MarkdownIt

from halolab.compiling.text import without_comments
from halolab.exercises import skeletons

# A kernel has braces, a store has an equals sign, and any other statement ends in a semicolon.
_SIGNS_OF_CODE = re.compile(r"[={}]|[])+-]\s*;|;\s*$|;base64,", re.M)
_FORMULA_OR_ADDRESS = re.compile(r"\$\$[^$;]+\$\$|\$[^$;\n]+\$|https?://[^\s;]+|\s[<>]=\s")
_CUDA = re.compile(r"__(global|device|shared|constant)__|__syncthreads|(thread|block)Idx")
_STORE = re.compile(r"]\s*[-+*/]?=[^;]{1,400};")
_CALLS = (
    *(ast.Module, ast.Import, ast.ImportFrom, ast.alias, ast.Expr, ast.Call, ast.keyword),
    *(ast.Attribute, ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List),
)


def _added(text: str, before: str) -> str:
    known = {line.strip() for line in before.splitlines()}
    return "\n".join(line for line in text.splitlines() if line.strip() not in known)


def _is_prose(text: str) -> bool:
    return not _SIGNS_OF_CODE.search(_FORMULA_OR_ADDRESS.sub("", text))


def _comments(cuda: str) -> str:
    pairs = zip(cuda, without_comments(cuda), strict=True)  # they are blanked, so the two line up
    return "".join(letter if blanked.isspace() else " " for letter, blanked in pairs)


def _listings(markdown: str) -> set[str]:
    tokens = MarkdownIt().parse(markdown)
    return {token.content for token in tokens if token.type in ("fence", "code_block")}


def in_markdown(text: str, before: str) -> bool:
    """Whether all that is new is prose."""
    return _listings(text) <= _listings(before) and _is_prose(_added(text, before))


def in_cuda(text: str, before: str) -> bool:
    """Whether the code is the same, and all that is new in its comments is prose."""
    is_the_same = without_comments(text).split() == without_comments(before).split()
    return is_the_same and _is_prose(_added(_comments(text), _comments(before)))


def in_python(text: str) -> bool:
    """Whether it only imports and calls, as in `lab.exercise("sobel")`, with no number or code."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    only_words = all(isinstance(n.value, str) for n in nodes if isinstance(n, ast.Constant))
    only_calls = all(isinstance(node, _CALLS) for node in nodes)
    return only_calls and only_words and _is_prose(_remarks(text))


def _remarks(python: str, is_a_program: bool = False) -> str:
    """Its comments and strings. Those that a program works with may be formats, as "{} = {}"."""
    nodes = list(ast.walk(ast.parse(python)))
    alone = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = [
        re.sub("[={}]", " ", node.value) if is_a_program and node not in alone else node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    tokens = tokenize.generate_tokens(io.StringIO(python).readline)
    return "\n".join([*strings, *(each.string for each in tokens if each.type == tokenize.COMMENT)])


def in_specification(text: str, before: str) -> bool:
    """Whether all that is new in its comments and strings is prose."""
    try:
        return _is_prose(_added(_remarks(text, True), _remarks(before, True)))
    except (SyntaxError, ValueError, RecursionError):
        return False


def is_empty(cuda: str) -> bool:
    """Whether it has no statement that does anything, and only prose in its comments."""
    return skeletons.has_no_statement(cuda) and _is_prose(_comments(cuda))


def has_kernel_code(name: str, text: str) -> bool:
    """Whether it is a CUDA file, has a word of CUDA's, or is text that stores to an array."""
    if name.lower().endswith((".cu", ".cuh", ".ptx")) or _CUDA.search(text.replace("\0", "")):
        return True
    return "\0" not in text and bool(_STORE.search(text))
