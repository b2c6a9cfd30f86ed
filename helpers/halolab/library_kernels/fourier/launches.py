"""How a layer is done by Fourier transforms. Its options are the fields of `Tiling`."""

import halolab
from halolab.convolution.fourier_tiles import TiledLayer, Tiling
from halolab.launching import Array, Layer, blank, scratch, solves


@solves(Layer, more_options=Tiling)
def layer(x: Array, weights: Array, *bias: Array, problem: Layer, **options: int) -> Array:
    tiled = TiledLayer(problem, Tiling(**options))
    tiled.check()
    out = blank(x, problem.output_shape)
    of_x, of_weights, of_out = (scratch(name, x, size) for name, size in tiled.spectra.items())

    def transform(name: str, blocks: int, *arguments: Array) -> None:
        module = halolab.load(f"fourier/{name}.cu", tiled.transform_defines)
        kernel = module.get_function(f"fourier_{name}")
        kernel.max_dynamic_shared_size_bytes = tiled.shared_bytes
        kernel(blocks, tiled.threads, arguments, shared_mem=tiled.shared_bytes)

    transform("forward", tiled.forward_blocks, x, weights, of_x, of_weights)
    multiply = halolab.load("fourier/layer.cu", tiled.product_defines).get_function("fourier_layer")
    multiply(tiled.product_blocks, tiled.product_threads, (of_x, of_weights, of_out))
    transform("back", tiled.back_blocks, of_out, x, weights, out, *bias)
    return out
