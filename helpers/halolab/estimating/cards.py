"""For callers that have yet to move to runtime.cards."""

from halolab.runtime.cards import CARDS, H100, REGISTERS, SCHEDULERS, card_named

__all__ = ["CARDS", "H100", "REGISTERS", "SCHEDULERS", "card_named"]
