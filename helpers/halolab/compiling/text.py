"""Read a source file however it was saved, and fix what pasting from a PDF does to code."""

import json
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from halolab.base.errors import HalolabError

MAX_FILE_BYTES = 1 << 20
_HEADERS = 128  # that are remembered, since tuning gathers the same ones for every candidate
Changes = dict[tuple[int, int], str]  # what to put between two positions of a text

# No pattern may fail after a long scan and then begin again inside it, which takes quadratic time.
# So what spans lines also matches when it is never closed, and an escaped quote opens nothing.
_COMMENT = r"//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|(?P<open_comment>\Z))"
RAW_STRING = r'\b(?:u8|[uUL])?R"(?P<tag>[^\s()\\"]{0,16})\(.*?(?:\)(?P=tag)"|(?P<open_string>\Z))'
_STRING = r'(?<!\\)"(?:\\.|[^"\\\n])*+"'
_CHARACTER = r"(?<![0-9A-Fa-f\\])'(?:\\.|[^'\\\n])*+'"
_LITERAL = f"{RAW_STRING}|{_STRING}|{_CHARACTER}"
_NOT_CODE = re.compile(f"(?P<comment>{_COMMENT})|{_LITERAL}", re.S)
_DOLLAR = re.compile(rf"{_LITERAL}|\$", re.S)
_TYPOGRAPHIC = r'[“„][^“„”"\n]*+[”“"]|[^\x00-\x7f]'
_PASTED = re.compile(f"{_COMMENT}|{_LITERAL}|(?P<pasted>{_TYPOGRAPHIC})", re.S)
READS_A_FILE = r"(?:include|include_next|import|embed)\b"
# A directive however it is spelt, even round a comment that only the compiler takes for one.
_HIDDEN_INCLUDE = re.compile(
    rf"(?:^[^\S\n]*+|\*/\s*+)(?:#|%:|\?\?=)\s*+{READS_A_FILE}|\*/\s*+{READS_A_FILE}", re.M
)
_ASKS_FOR_A_FILE = re.compile(r"\b__has_(?:include|include_next|embed)\b")
_LOOKALIKES = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\u00ad", ""),
    "\u2217": "*",
    "\u00d7": "*",
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
}


@lru_cache(maxsize=_HEADERS)
def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def read_text(path: Path) -> str:
    text = decode(read_bytes(path, MAX_FILE_BYTES, "a source file"))
    if "\0" in text:
        raise HalolabError(f"{path} is not a text file. Give the .cu source, not a compiled file.")
    return text


def read_bytes(path: Path, limit: int, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise HalolabError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise HalolabError(f"{path} is larger than {limit >> 20} MB, the limit for {kind}.")
    return data


def decode(data: bytes) -> str:
    """Any form of Unicode, or else a Windows code page: the first encoding that fits every byte."""
    from bs4.dammit import UnicodeDammit  # here, since it would slow down `import halolab`

    encodings = [json.detect_encoding(data), "windows-1252", "latin-1"]
    return (data and UnicodeDammit(data, user_encodings=encodings).unicode_markup) or ""


@lru_cache(maxsize=_HEADERS)
def tidy(text: str, name: str) -> str:
    """Unify line endings, and turn typographic characters in code into the ones that were meant."""
    text = re.sub(r"(?<!\r)\r++\n|\r", "\n", text).rstrip("\x1a")

    def place(match: re.Match[str]) -> str:
        line = text.count("\n", 0, match.start()) + 1
        return f"{name}, line {line}"

    def fix(match: re.Match[str]) -> str:
        if match["open_comment"] is not None:
            raise HalolabError(f"{place(match)}: this /* comment is never closed with */.")
        if match["open_string"] is not None:
            raise HalolabError(f"{place(match)}: this raw string is never closed.")
        found = match["pasted"]
        if not found:
            return match[0]
        if len(found) > 1:
            return f'"{found[1:-1]}"'
        plain = _LOOKALIKES.get(found, unicodedata.normalize("NFKC", found))
        # A superscript 2 would become a plain one, and mean something else.
        if (plain.isascii() and unicodedata.category(found) != "No") or found.isalpha():
            return plain
        raise HalolabError(
            f"{place(match)}: the character {found!r} (U+{ord(found):04X}, "
            f"{unicodedata.name(found, 'unnamed')}) cannot stand in CUDA code. It was probably "
            "pasted from a PDF or a slide: type it again."
        )

    return _PASTED.sub(fix, text)


def blank(text: str) -> str:
    """Spaces in place of everything but line breaks, so that positions stay as they are."""
    return re.sub(r"[^\n]", " ", text)


@lru_cache(maxsize=_HEADERS)
def without_comments(text: str) -> str:
    return _NOT_CODE.sub(lambda match: blank(match[0]) if match["comment"] else match[0], text)


def without_literals(text: str) -> str:
    """Only the code: strings and characters are blanked as well as comments."""
    return _NOT_CODE.sub(lambda match: blank(match[0]), text)


def without_dollars(text: str) -> str:
    """nvcc takes a dollar sign in a name, and NVRTC does not."""
    if "$" not in text:
        return text
    return _DOLLAR.sub(lambda match: "_dollar_" if match[0] == "$" else match[0], text)


def may_read_a_file(text: str) -> bool:
    joined = re.sub(r"(?:\\|\?\?/)\n", "", text)
    return bool(_HIDDEN_INCLUDE.search(joined) or _ASKS_FOR_A_FILE.search(without_literals(joined)))


def safely_edited(before: str, after: str) -> str:
    """`after`, unless the edit has left an include at the start of a line, where it acts."""
    return before if may_read_a_file(after) and not may_read_a_file(before) else after


def edited(text: str, changes: Changes) -> str:
    """The changes must not overlap."""
    pieces, done = [], 0
    for (start, end), new in sorted(changes.items()):
        pieces += [text[done:start], new]
        done = end
    return safely_edited(text, "".join([*pieces, text[done:]]))
