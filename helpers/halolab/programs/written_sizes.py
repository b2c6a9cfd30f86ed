"""How the argument of a call was worked out, as far as the variables in it show."""

from typing import NamedTuple

from halolab.compiling.tokens import Tokens
from halolab.simulator.ptx import Location

_TAKE_BYTES = ("cuda", "malloc", "memcpy", "memset")


class WrittenSize(NamedTuple):
    has_sizeof: bool  # so it is in bytes
    variable: tuple[str, Location] | None  # that holds it and serves nothing else; where it is set


def of(tokens: Tokens, argument: range) -> WrittenSize:
    name = _definition(tokens, argument.start) if len(argument) == 1 else None
    is_own = name is not None and _is_only_a_size(tokens, name)
    variable = (tokens[name].text, tokens[name].location) if name and is_own else None
    return WrittenSize(_has_sizeof(tokens, argument, set()), variable)


def _definition(tokens: Tokens, use: int) -> int | None:
    """The name in the latest `name = ...` in scope; None for a parameter or a member."""
    name = tokens[use].text
    if not tokens[use].is_name or tokens[use - 1].text in (".", "->", "::"):
        return None
    for index in tokens.backwards(use - 1):
        if tokens.spell(index, name, "="):
            return None if tokens[index - 1].text in (".", "->") else index
        heads_scope = tokens.spell(index, ")", "{") and tokens.partner(index + 1) > use
        if heads_scope and any(tokens[i].text == name for i in range(tokens.partner(index), index)):
            return None
    return None


def _has_sizeof(tokens: Tokens, expression: range, seen: set[int]) -> bool:
    """One that divides, as in `sizeof a / sizeof a[0]`, makes a count."""
    if sizeofs := [index for index in expression if tokens[index].text == "sizeof"]:
        return all(tokens[index - 1].text != "/" for index in sizeofs)
    for index in expression:
        if (name := _definition(tokens, index)) is not None and name not in seen:
            seen.add(name)
            if _has_sizeof(tokens, range(name + 2, tokens.find(name, ",", ";")), seen):
                return True
    return False


def _is_only_a_size(tokens: Tokens, name: int) -> bool:
    end = tokens.find(name, "}")
    for use in (i for i in range(name + 1, end) if tokens[i].text == tokens[name].text):
        opening = tokens.find_back(use, "(", ";")
        is_argument = tokens[use - 1].text in ("(", ",") and tokens[use + 1].text in (",", ")")
        if not (is_argument and tokens[opening - 1].text.startswith(_TAKE_BYTES)):
            return False
    return True
