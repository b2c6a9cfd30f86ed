"""What a kernel's options must satisfy. A plan reports a breach with the options given."""

from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import MAX_ELEMENTS
from halolab.runtime.limits import MAX_SHARED_BYTES

MAX_UNROLLED = 4096  # far past what registers hold, and where compiling takes minutes


class Unsuitable(HalolabError):
    """A rule that was broken, as a clause."""


def whole_option(name: str, value: Any, may_be_zero: bool) -> int:
    least = 0 if may_be_zero else 1
    if not isinstance(value, int | np.integer) or not least <= value <= MAX_ELEMENTS:
        kind = "a positive whole number" if least else "a whole number from 0"
        raise HalolabError(f"{name} must be {kind}, up to {MAX_ELEMENTS:,}, not {value!r}.")
    return int(value)


def require(holds: bool, rule: str) -> None:
    if not holds:
        raise Unsuitable(rule)


def multiple(what: str, value: int, of: int, named: str = "") -> None:
    divisor = f"{named} ({of})" if named else of
    require(value % of == 0, f"{what} must be a multiple of {divisor}, not {value}")


def fits_shared_memory(cells: int, dtype: Any) -> None:
    size = cells * np.dtype(dtype).itemsize
    require(
        size <= MAX_SHARED_BYTES,
        f"a block would need {size:,} bytes of shared memory, and the limit is "
        f"{MAX_SHARED_BYTES:,} (48 KB)",
    )


def can_unroll(copies: int) -> None:
    require(
        copies <= MAX_UNROLLED,
        f"its loops would unroll to {copies:,} copies, and the limit is {MAX_UNROLLED:,}",
    )
