"""Read one declaration from tokens: where it ends, what it declares, and its parts.

Where a function takes `macros`, they are the indices of the tokens that use one.
"""

import re
from collections.abc import Container
from dataclasses import dataclass

from halolab.compiling.tokens import Tokens

_TAKES_BRACKETS = re.compile(
    r"__(attribute|typeof|launch_bounds|align|cluster_dims|maxnreg)__|__declspec|"
    r"alignas|decltype|noexcept|throw|static_assert|_Pragma"
)
CLASS_KEYS = {"struct", "class", "union", "enum"}
_QUALIFIERS = {"const", "volatile", "typename", "register", "__restrict__", "__restrict"}
_TYPE_WORDS = {"void", "bool", "char", "short", "int", "long", "float", "double"}
_TYPE_WORDS |= {"signed", "unsigned"}


@dataclass(eq=False)
class Declaration:
    """The numbers are indices of tokens."""

    indices: range
    head: list[int]  # outside brackets, and before any parameters or value
    name: str = ""
    parameters: int | None = None  # the ( of a function
    body: int | None = None  # the { of a function
    members: int | None = None  # the { of a class, a namespace or extern "C"
    is_namespace: bool = False  # or extern "C" { ... }
    parent: "Declaration | None" = None

    @property
    def is_function(self) -> bool:
        return self.parameters is not None or self.body is not None

    @property
    def is_member(self) -> bool:
        return self.parent is not None and not self.parent.is_namespace

    @property
    def namespaces(self) -> list[str]:
        """The names of those that it stands in, outermost first."""
        names, part = [], self.parent
        while part:
            if part.is_namespace and part.name:
                names.append(part.name)
            part = part.parent
        return names[::-1]


def takes_brackets(word: str) -> bool:
    """Whether the brackets after a word are its own, and not a function's."""
    return _TAKES_BRACKETS.fullmatch(word) is not None


def read(tokens: Tokens, start: int, stop: int, macros: Container[int] = ()) -> Declaration:
    """The declaration that starts here. One that is never finished runs on to `stop`."""
    found, end = Declaration(range(0), []), stop
    in_head, has_value, has_colon = True, False, False
    words: set[str] = set()
    for index in tokens.outside_angles(start, stop):
        text, before = tokens[index].text, tokens[index - 1].text
        if text in (";", "}"):
            end = index + (text == ";")
            break
        if text == "{":
            closing = tokens.partner(index)
            found.is_namespace = "namespace" in words or (before[:1] == '"' and "extern" in words)
            if has_value or (has_colon and found.is_function and before not in (")", "}", "...")):
                continue  # a value, or that of a member in a constructor's list
            if found.is_namespace or (words & CLASS_KEYS and not found.is_function):
                found.members = None if "enum" in words else index
            elif found.is_function or before == ")" or tokens[closing + 1].text not in (";", ","):
                found.body = index  # a macro may stand for the whole head
            if found.is_namespace or found.body is not None or closing == index:
                end = closing + 1 if closing > index else end
                break
        elif text == "(" and in_head and _opens_parameters(tokens, index, macros):
            found.parameters, in_head = index, False
        elif text == "=" and not (in_head and "operator" in words):
            has_value, in_head = True, False
        elif text == ":":
            has_colon = True
        elif in_head:
            found.head.append(index)
            words.add(text)
            if tokens[index].is_name and not (has_colon or "," in words or takes_brackets(text)):
                found.name = text
    found.indices = range(start, end)
    if found.is_namespace:  # as in `namespace a::b`
        named = [i for i in found.head if tokens[i].text not in ("inline", "namespace", "extern")]
        found.name = "::".join(tokens[i].text for i in named if tokens[i].is_name)
    return found


def _opens_parameters(tokens: Tokens, index: int, macros: Container[int]) -> bool:
    before = tokens[index - 1].text
    if takes_brackets(before) or index in macros or before == "operator":
        return False
    declares_pointer = tokens[index + 1].text in ("*", "&") or before == ")"
    return tokens.spell(index - 3, "operator", "(", ")") or not declares_pointer


def parameters(tokens: Tokens, opening: int, macros: Container[int] = ()) -> list[int | None]:
    """The name of each, if it has one."""
    items = [item for item in tokens.items(opening) if tokens.text_of(item) != "void"]
    return [name_in(tokens, item, macros) for item in items]


def name_in(
    tokens: Tokens, declarator: range, macros: Container[int] = (), has_type: bool = False
) -> int | None:
    """The name that is being declared. `has_type`: the type came before these tokens."""
    name = macro = None  # a macro may stand for the name, as well as for a type or a mark
    for index in tokens.outside_angles(declarator.start, declarator.stop):
        token, before = tokens[index], tokens[index - 1].text
        if token.text == "{" and name is None:  # the members of its type
            has_type = True
        elif token.text in ("=", "{"):
            break
        if token.text == "(" and not (takes_brackets(before) or index in macros):
            return name or name_in(tokens, range(index + 1, tokens.partner(index)), macros, True)
        if takes_brackets(token.text):
            has_type |= token.text in ("decltype", "__typeof__")
        elif index in macros:
            if has_type and token.is_name and tokens[index + 1].text != "(":
                macro = index
            has_type = True
        elif token.is_name and token.text not in _QUALIFIERS | CLASS_KEYS:
            is_type = token.text in _TYPE_WORDS or before == "::"
            name = index if has_type and not is_type else None
            has_type = True
    return name or macro
