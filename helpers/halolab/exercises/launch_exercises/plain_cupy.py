"""A module that takes only what cupy.RawModule takes, and says what CuPy would have misread."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling.signature import Parameter
from halolab.loading.modules import Kernel, Module
from halolab.runtime import routing
from halolab.runtime.launch import Launch


class PlainModule:
    """Hands each launch to `receive`, with the arguments as they were written."""

    def __init__(self, module: Module, receive: Callable[[Launch, Sequence[Any]], None]) -> None:
        self._module, self._receive = module, receive

    def __getattr__(self, name: str) -> Any:
        if name == "set_constant":
            raise HalolabError(
                "set_constant is halolab's, and CuPy does not have it. Copy to the address that "
                "module.get_global gives."
            )
        raise AttributeError(f"This module has get_function and get_global, and no {name}.")

    def get_global(self, name: str) -> Any:
        return self._module.get_global(name)

    def get_function(self, name: str) -> Callable[..., None]:
        kernel = self._module.get_function(name)

        def launch(grid: Any, block: Any, args: Any, *more: Any, shared_mem: int = 0) -> None:
            if more:
                raise HalolabError(
                    "CuPy takes the grid, the block and one tuple of the kernel's arguments. "
                    "Anything else goes by name, as in shared_mem=."
                )
            self._receive(_checked(kernel, grid, block, args, shared_mem), args)

        return launch


def _checked(kernel: Kernel, grid: Any, block: Any, args: Any, shared_mem: int) -> Launch:
    for what, sides in {"grid": grid, "block": block}.items():
        if not isinstance(sides, tuple):
            raise HalolabError(
                f"CuPy needs the {what} as a tuple, not {sides!r}. A tuple of one has a comma: "
                "(256,)."
            )
    launches: list[Launch] = []
    with routing.routed(receive=launches.append):
        kernel(grid, block, args, shared_mem)
    for parameter, value in zip(launches[0].entry.parameters, args, strict=True):
        if parameter.is_pointer:
            _check_pointer(parameter, value)
        else:
            _check_number(parameter, value)
    return launches[0]


def _check_pointer(parameter: Parameter, value: Any) -> None:
    if value is None:
        raise HalolabError(f"`{parameter.name}` needs an array, and was given None.")
    if isinstance(value, np.ndarray):
        raise HalolabError(
            f"`{parameter.name}` was given a NumPy array, which is in the host's memory. CuPy "
            "does not copy it for you: use cp.asarray for an input and cp.empty for an output."
        )


def _check_number(parameter: Parameter, value: Any) -> None:
    wanted, given = parameter.dtype, np.asarray(value).dtype
    assert wanted is not None
    if given == wanted or is_wide_integer(parameter, value):
        return
    kind = given if isinstance(value, np.generic) else f"a Python {type(value).__name__}"
    raise HalolabError(
        f"`{parameter.name}` was given {kind}. CuPy passes its bytes without converting them, "
        f"and the kernel reads them as {wanted}. Write np.{wanted}(...)."
    )


def is_wide_integer(parameter: Parameter, value: Any) -> bool:
    """Whether an integer is not of the parameter's type, but starts with the right bytes."""
    wanted, given = parameter.dtype, np.asarray(value).dtype
    assert wanted is not None
    are_integers = wanted.kind in "iu" and given.kind in "iu"
    return are_integers and given != wanted and given.itemsize >= wanted.itemsize
