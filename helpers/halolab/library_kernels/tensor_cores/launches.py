"""How the library's tensor-core layer is launched. Its options are the fields of `Tiling`."""

import halolab
from halolab.launching import Array, TensorLayer, blank, cover, scratch, solves
from halolab.library.tensor_tiles import TiledLayer, Tiling

_MAY_BE_ZERO = "WGMMA", "STRIP", "PACKED", "LATE", "PRODUCER", "TRANSPOSES", "SHORT"


@solves(TensorLayer, may_be_zero=_MAY_BE_ZERO, more_options=Tiling)
def layer(x: Array, weights: Array, *bias: Array, problem: TensorLayer, **options: int) -> Array:
    tiled = TiledLayer(problem, Tiling(**options))
    tiled.check()
    out = blank(x, problem.output_shape)
    bias_or_unread = bias[0] if bias else x

    packed = weights
    if tiled.tiling.PACKED:
        packed = scratch("packed", x, tiled.packed_bytes // x.itemsize)
        pack = halolab.load("tensor_cores/pack.cu", tiled.pack_defines).get_function("tensor_pack")
        pack(cover(tiled.weight_units, 256), 256, (weights, packed))

    sums = out if tiled.parts == 1 else scratch("parts", x, tiled.parts * out.size, "float32")
    file = "tensor_cores/hopper.cu" if tiled.tiling.PRODUCER else "tensor_cores/layer.cu"
    multiply = halolab.load(file, tiled.defines).get_function("tensor_layer")
    multiply.max_dynamic_shared_size_bytes = tiled.shared_bytes
    arguments = x, packed, sums, bias_or_unread, weights
    multiply(tiled.blocks, tiled.threads, arguments, shared_mem=tiled.shared_bytes)

    if tiled.parts > 1:
        width = 4 if out.size % 4 == 0 else 1
        module = halolab.load("tensor_cores/add_parts.cu", tiled.add_defines | {"WIDTH": width})
        add = module.get_function("tensor_add_parts")
        add(cover(out.size, 256 * width), 256, (sums, out, bias_or_unread))
    return out
