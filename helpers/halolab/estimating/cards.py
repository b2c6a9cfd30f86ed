"""What one multiprocessor of each card has to share out among its blocks."""

import re
from dataclasses import dataclass

from halolab.base.errors import HalolabError

KB = 1024
REGISTERS = 64 * KB  # on every card, in one file for each scheduler
SCHEDULERS = 4
REGISTER_STEP = 8  # a thread's registers are rounded up to a multiple of this


@dataclass(frozen=True)
class Card:
    name: str
    architecture: str
    warps: int
    blocks: int
    shared_bytes: int
    shared_step: int  # a block's shared memory is rounded up to a multiple of this
    reserved_bytes: int  # shared memory that CUDA itself takes for each block


H100 = Card("H100", "90", 64, 32, 228 * KB, 128, KB)
CARDS = (
    Card("T4", "75", 32, 16, 64 * KB, 256, 0),
    Card("RTX 30", "86", 48, 16, 100 * KB, 128, KB),
    Card("RTX 40", "89", 48, 24, 100 * KB, 128, KB),
    Card("A100", "80", 64, 32, 164 * KB, 128, KB),
    H100,
)
_MODEL = re.compile(r"\b(?:T4|A100|H100)\b|\bRTX[ _-]?[34]0(?=(?:[5-9]0)?(?!\d))")


def card_named(name: object) -> Card:
    """Takes a family, or a full name such as "NVIDIA GeForce RTX 3060"."""
    if isinstance(name, str) and (model := _MODEL.search(name.upper())):
        wanted = re.sub(r"[ _-]", "", model[0])
        return next(card for card in CARDS if card.name.replace(" ", "") == wanted)
    known = ", ".join(f'"{card.name}"' for card in CARDS)
    raise HalolabError(f"gpu must be one of {known}, not {name!r}.")
