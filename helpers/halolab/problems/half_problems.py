"""An image filter whose inputs, weights, sums and outputs are all float16."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from halolab.problems.core import Image


@dataclass(frozen=True)
class HalfImage(Image):
    dtype = "float16"

    def tolerance(self, *inputs: Any) -> float:
        """For data of both signs. Float32's bound would here be as large as a typical term."""
        largest_term = math.prod(float(abs(array).max()) for array in inputs)
        return 2 * float(np.finfo(self.dtype).eps) * math.sqrt(self.terms) * largest_term
