"""Problems that can be simulated in place of one that is too large."""

from halolab.problems.core import Problem, shrunk

_MOST_BYTES, _MOST_FLOPS = 16 << 20, 10**8


def is_quick(problem: Problem) -> bool:
    return problem.bytes <= _MOST_BYTES and problem.flops <= _MOST_FLOPS


def stretched(problem: Problem) -> list[Problem]:
    """The smaller problem, with one size at a time brought as near its true value as is quick.

    These expose a grid that was written for small inputs and does not grow.
    """
    small = problem.smaller()
    room = min(_MOST_BYTES / small.bytes, _MOST_FLOPS / max(small.flops, 1))
    found = []
    for name, size in small.extents.items():
        # A size that several axes share may count three times over, as in a matrix product.
        is_shared = any(shape.count(size) > 1 for shape in small.input_shapes)
        most = int(size * (room ** (1 / 3) if is_shared else room))
        true = problem.extents.get(name, size)
        longer = true if true <= most else shrunk(true, 1 << max(0, most.bit_length() - 2))
        if longer > size:
            found.append(small.resized(**{name: longer}))
    return found
