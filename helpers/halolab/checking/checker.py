"""`check`: run a learner's launch code on awkward shapes and say what is wrong."""

import inspect
from collections.abc import Iterable
from typing import Any

from halolab.checking import cases
from halolab.checking.examination import examine
from halolab.checking.report import Report
from halolab.checking.trial import Run, attempt
from halolab.convolution.problems import Pair, pair
from halolab.errors import HalolabError


def check(
    run: Run,
    problem: str,
    filter_sizes: int | Iterable[int] = (3, 5, 7),
    *,
    stride: int | Pair = 1,
    padding: int | Pair | None = None,
    dilation: int | Pair = 1,
) -> Report:
    """Check `run(input, filter) -> output`, your own code that loads and launches a kernel.

    `problem` is "1d", "2d" or "nchw". Give `filter_sizes=5` if the kernel was built for one width.
    A layer has the given stride, padding and dilation; without `padding`, both no padding and
    same-size padding are accepted. Launches go to the simulator and its sanitizer; a kernel loaded
    for the GPU is run there only after it has passed.
    """
    try:
        inspect.signature(run).bind("input", "filter")
    except (TypeError, ValueError):
        raise HalolabError(
            "run must be a function of (input, filter) that returns the output."
        ) from None
    sizes = cases.filter_sizes(filter_sizes)
    if problem in ("1d", "2d"):
        if (
            padding is not None
            or pair("stride", stride, 1) + pair("dilation", dilation, 1) != (1,) * 4
        ):
            raise HalolabError('stride, padding and dilation belong to the problem "nchw".')
        if problem == "1d":
            return examine(lambda case: run, cases.signals(sizes), cases.signal_ladders(sizes))
        return examine(lambda case: run, cases.images(sizes), cases.image_ladders(sizes))
    if problem != "nchw":
        raise HalolabError(f'problem must be "1d", "2d" or "nchw", not {problem!r}.')
    options: dict[str, Any] = {"stride": stride, "dilation": dilation}
    if padding is not None:
        options["padding"] = padding
    else:
        padded = cases.layers(sizes, same=True, **options)[-1]
        options["same"] = attempt(run, padded, 0).output is not None
    return examine(
        lambda case: run, cases.layers(sizes, **options), cases.layer_ladders(sizes, **options)
    )
