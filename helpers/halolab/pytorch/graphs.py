"""Read and add the nodes of an ATen graph, in which each has a fake tensor for its value."""

from functools import partial
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import is_concrete_int

Node = Any


def value(node: Node) -> Any:
    return node.meta.get("val") if isinstance(node, torch.fx.Node) else node


def evaluate(node: Node) -> None:
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), value)
    node.meta["val"] = node.target(*args, **kwargs)


def add_before(place: Node, target: Any, *args: Any, **kwargs: Any) -> Node:
    with place.graph.inserting_before(place):
        node = place.graph.call_function(target, args, kwargs)
    evaluate(node)
    return node


def sizes_before(place: Node, tensor: Node) -> list[Any]:
    """The tensor's shape, as an argument. A symbol may have been fixed since it was made."""
    size_of = partial(add_before, place, torch.ops.aten.sym_size.int, tensor)
    sizes = enumerate(value(tensor).shape)
    return [int(size) if is_concrete_int(size) else size_of(axis) for axis, size in sizes]


def is_channels_last(node: Node) -> bool:
    tensor = value(node)
    return tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()
