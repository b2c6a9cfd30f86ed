"""Compile the kernels of all of a graph's layers at once, before the first of them runs.

The list of layers is the argument of an operator in the graph itself. So it is there too when
Inductor takes the graph from its cache, and when the graph is called with new sizes.
"""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache
from typing import Any

import sympy
import torch

from halolab.base.errors import HalolabError
from halolab.library import ahead, functions, layouts
from halolab.library.gradients import functions as gradients
from halolab.problems.core import Problem
from halolab.pytorch import operators
from halolab.pytorch.graphs import Node, is_channels_last, value
from halolab.runtime import backend

_background = ThreadPoolExecutor(1)


def announce(graph: Any, calls: list[Node]) -> None:
    """Put a call of `halolab::prepare` ahead of these calls, on each of their devices."""
    inputs = graph.find_nodes(op="placeholder")
    symbols = {str(value(each)): each for each in inputs if isinstance(value(each), torch.SymInt)}
    for device in dict.fromkeys(value(call).device for call in calls):
        own = [call for call in calls if value(call).device == device]
        layers = json.dumps([[call.target.name(), *map(_written, call.args)] for call in own])
        text = f"[{json.dumps(list(symbols))}, {layers}]"
        with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
            arguments = text, list(symbols.values()), device
            token = graph.call_function(torch.ops.halolab.prepare.default, arguments)
        token.meta["val"] = value(own[0]).new_empty(1, dtype=torch.uint8)
        for call in own:
            call.update_kwarg("after", token)
        if not symbols:  # while Inductor compiles its own kernels
            _start(_problems(text, (), device), device)


def _written(argument: Any) -> Any:
    """As JSON. A symbolic size is the text of its formula."""
    known = value(argument)
    if isinstance(known, torch.Tensor):
        dtype = str(known.dtype).removeprefix("torch.")
        is_last = known.dim() == 4 and is_channels_last(argument)
        return {"shape": _written(list(known.shape)), "dtype": dtype, "last": is_last}
    if isinstance(known, list):
        return [_written(each) for each in known]
    return {"formula": str(known)} if isinstance(known, torch.SymInt) else known


def _read(written: Any, sizes: dict[str, int]) -> Any:
    if isinstance(written, list):
        return [_read(each, sizes) for each in written]
    if not isinstance(written, dict):
        return written
    if "formula" in written:
        return int(sympy.sympify(written["formula"], sizes))
    shape, dtype = _read(written["shape"], sizes), getattr(torch, written["dtype"])
    strides = layouts.dense_strides(shape, written["last"])
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def _problems(text: str, sizes: tuple[int, ...], device: Any) -> list[Problem]:
    """A layer whose sizes cannot be worked out is left to its own first call."""
    (symbols, calls), found = json.loads(text), []
    for name, *written in calls:
        with suppress(TypeError, sympy.SympifyError, HalolabError):
            arguments = _read(written, dict(zip(symbols, sizes, strict=True)))
            found.append(_problem(name, arguments, device.type == "cuda"))
    return found


def _problem(name: str, arguments: list[Any], is_cuda: bool) -> Problem:
    """What the operator asks of the library, if it is given these."""
    first, *rest = arguments

    def precision(asked: str | None) -> str | None:
        return operators.precision_for(first.dtype, is_cuda, asked)

    if name == "halolab::conv2d":
        weights, bias, residual, stride, padding, dilation, groups, asked, last, relu = rest
        given = [operators.laid_out(first, last), weights, bias, residual]
        settings = stride, padding, dilation, groups, precision(asked), "relu" if relu else None
        return functions.layer_of([t for t in given if t is not None], *settings, bias is not None)
    if name == "halolab::input_gradient":
        weights, shape, stride, padding, dilation, groups, asked, last = rest
        geometry = stride, padding, dilation, groups
        return gradients.input_problem((first, weights), shape, geometry, precision(asked), last)
    if name == "halolab::filter_gradient":
        grad, shape, stride, padding, dilation, groups, asked, last, weights_last = rest
        x, geometry = operators.laid_out(first, last), (stride, padding, dilation, groups)
        return gradients.filter_problem((x, grad), shape, geometry, precision(asked), weights_last)
    asked, last = rest
    return gradients.bias_problem(operators.laid_out(first, last), precision(asked))


def _start(problems: list[Problem], device: Any) -> Future[None]:
    """One list after another, so a later one finds compiled what it shares with an earlier one."""
    return _background.submit(copy_context().run, _compile, problems, device)


def wait() -> None:
    """Until all that has been started is compiled."""
    _background.submit(int).result()


def _compile(problems: list[Problem], device: Any) -> None:
    if device.type == "cuda" and backend.choose() == "gpu":
        ahead.prepare(problems, device.index)


@lru_cache(maxsize=256)
def _prepare_once(text: str, sizes: tuple[int, ...], device: Any) -> None:
    _start(_problems(text, sizes, device), device).result()


def _prepare(text: str, sizes: list[int], device: Any) -> Any:
    _prepare_once(text, tuple(sizes), device)
    return _token(text, sizes, device)


def _token(text: str, sizes: list[int], device: Any) -> Any:
    return torch.empty(1, dtype=torch.uint8, device=device)


operators.define("prepare", "str layers, SymInt[] sizes, Device device", _prepare, _token)
