"""Numbers as they are written in the cells of a sketch."""

import numpy as np

from halolab.simulator.values import Array


def written(values: Array, digits: int = 4) -> Array:
    """Each number as text, with a proper minus sign and never a minus zero."""
    texts: Array = np.vectorize(lambda value: f"{value:.{digits}g}".replace("-", "−"))(values + 0.0)
    return texts
