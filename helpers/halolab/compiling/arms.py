"""Ask the compiler which arm of each #if it takes.

NVRTC cannot be run as a preprocessor alone. So it is given the directives with no code, and in
each arm a piece of one message. The message that comes back names the arms.
"""

import re

from halolab.compiling import supplied, toolchain
from halolab.compiling.text import safely_edited
from halolab.compiling.tokens import Directive, Token

OPENING = ("if", "ifdef", "ifndef")
_STARTS_AN_ARM = (*OPENING, "elif", "else", "endif")
_ANSWER = re.compile(r"error: static.*halolab_arms([ \d]*)")


def compiled(text: str, pieces: list[Token | Directive]) -> list[Token | Directive]:
    """The pieces of a text that its #ifs let through. All of them, if the #ifs are at fault."""
    question = [*map(supplied.request, supplied.requested(text))]
    question += [supplied.UNTRUSTED] if supplied.UNTRUSTED in text else []
    question.append('static_assert(false, "halolab_arms 0"')
    arm_of, arm, depth, is_code_at_stake = [], 0, 0, False
    for piece in pieces:
        if isinstance(piece, Token):
            is_code_at_stake |= depth > 0
        elif piece.word in ("define", "undef"):
            question.append(f"#{piece.word}{piece.rest}")
        elif piece.word in _STARTS_AN_ARM:
            arm, depth = arm + 1, depth + (piece.word in OPENING) - (piece.word == "endif")
            question += [f"#{piece.word}{piece.rest}", f'" {arm}"']
        arm_of.append(arm)
    if not is_code_at_stake:
        return pieces
    log = toolchain.compile_text(safely_edited(text, "\n".join([*question, ");\n"]))).log
    if not (answer := _ANSWER.search(log)):
        return pieces
    taken = set(map(int, answer[1].split()))
    return [piece for piece, arm in zip(pieces, arm_of, strict=True) if arm in taken]
