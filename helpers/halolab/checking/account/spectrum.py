"""Tell the steps that wrong products went through from those that right ones did too."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from itertools import islice, pairwise, takewhile
from operator import ne

from halolab.debugging.history import Value
from halolab.debugging.terms import Term
from halolab.simulator.ptx import Instruction, Location

_MOST_STEPS = 150_000  # on the ways of all the terms together
_ALIKE = 0.95
_FEW = 4  # lines

Share = tuple[Hashable, float, Term]  # the product that a term is a part of, and its scale there


class Spectrum:
    """`errors` has, for each wrong product, by how much its scale is too large."""

    def __init__(self, shares: Iterable[Share], errors: Mapping[Hashable, float]) -> None:
        every = list(shares)
        self.cleared: set[Value] = set()  # they went into a right product
        flows: dict[tuple[Instruction, Instruction], dict[Hashable, float]] = {}
        lines: dict[Instruction, Location] = {}
        for product, scale, term in every:
            for factor in term.factors:
                way = list(islice(factor.route.values(), _MOST_STEPS // (2 * len(every))))
                if product not in errors:
                    self.cleared.update(takewhile(partial(ne, term.multiplied), way))
                code = {each.entry.instruction: each for each in way}
                lines |= {i: each.location for i, each in code.items() if i not in lines}
                for step in set(pairwise(each.entry.instruction for each in way)):
                    flows.setdefault(step, defaultdict(float))[product] += scale
        likeness: dict[Instruction, float] = defaultdict(float)
        for step, flow in flows.items():
            cosine = _cosine(flow, errors)
            likeness |= {each: max(likeness[each], cosine) for each in step}
        most = max(likeness.values(), default=0)
        alike = {code for code, each in likeness.items() if each > _ALIKE * most}
        is_telling = len({lines[each] for each in alike}) <= min(_FEW, len({*lines.values()}) // 2)
        # The instructions that carry the error and little else, if that singles any out.
        self.carriers = alike if is_telling else set()

    def count(self, term: Term) -> int:
        """The carriers on its way."""
        ways = (each.entry.instruction for factor in term.factors for each in factor.route.values())
        return len(self.carriers.intersection(ways))


def _cosine(flow: Mapping[Hashable, float], errors: Mapping[Hashable, float]) -> float:
    """Without the length of `errors`, which is the same for all."""
    length = math.hypot(*flow.values())
    return abs(sum(flow[each] * errors.get(each, 0) for each in flow)) / length if length else 0
