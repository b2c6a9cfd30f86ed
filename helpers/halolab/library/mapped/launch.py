"""How a layer is launched through tensor maps. Its options are the fields of `MappedTiling`."""

from dataclasses import asdict

from halolab.library.accumulators import wgmma_defines
from halolab.library.mapped.maps import dense, of_taps
from halolab.library.mapped.tiling import PATCH, MappedLayer, MappedTiling
from halolab.loading.modules import load
from halolab.plans import option_rules as rules
from halolab.plans.launch_functions import blank, solves
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.tensor_maps import MapLayout, TensorMap
from halolab.simulator.values import Array

FILE = "mapped/layer.cu"


@solves(TensorLayer)
def launch(
    x: Array, weights: Array, *addends: Array, problem: TensorLayer, **options: int
) -> Array:
    cut, out = MappedLayer(problem, MappedTiling(**options)), blank(x, problem.output_shape)
    rules.require(cut.is_possible, "its tensor maps cannot describe the layer")
    bias, residual = problem.bias_and_residual(addends)
    inputs, outputs = TensorMap(x, _of_x(cut)), TensorMap(out, _of_output(cut))
    maps = (  # a map that is not read only has to be valid
        inputs,
        inputs if cut.gathers else TensorMap(weights, _of_weights(cut)),
        outputs,
        outputs if residual is None else TensorMap(residual, outputs.layout),
    )
    kernel = load(FILE, _defines(cut)).get_function("mapped_layer")
    kernel.max_dynamic_shared_size_bytes = cut.shared_bytes
    threads = 128 * cut.tiling.TEAMS + 32
    kernel(cut.blocks, threads, (*maps, weights, bias), shared_mem=cut.shared_bytes)
    return out


def _of_x(cut: MappedLayer) -> MapLayout:
    layer = cut.layer
    if not cut.in_patches:
        return of_taps(layer, cut.box)
    if cut.gathers:
        layout = dense(layer.precision, [layer.C * layer.W, layer.H, layer.N], cut.box)
        layout["is_swizzled"] = False
        return layout
    sizes = [layer.C * cut.row_pixels, layer.W // cut.row_pixels, layer.H, layer.N]
    return dense(layer.precision, sizes, cut.box)


def _of_weights(cut: MappedLayer) -> MapLayout:
    layer, box = cut.layer, [cut.row, 1, cut.tiling.FILTERS]
    return dense(layer.precision, [layer.C, layer.R * layer.S, layer.K], box)


def _of_output(cut: MappedLayer) -> MapLayout:
    layer = cut.layer
    if cut.in_patches:
        return dense(layer.dtype, [layer.K, layer.Q, layer.P, layer.N], [cut.row, PATCH, 2, 1])
    return dense(layer.dtype, [layer.K, layer.pixels], [cut.row, 16])


def _defines(cut: MappedLayer) -> dict[str, object]:
    return {
        **cut.layer.defines,
        **{name: value for name, value in asdict(cut.tiling).items() if name != "PROCESSORS"},
        **wgmma_defines(cut.tiling.FILTERS, cut.layer.dtype, in_registers=cut.gathers),
        "MODE": cut.mode.name,
        "GATHERS": cut.gathers,
        "WEIGHTS_LAST": cut.layer.weights_last,
        "ALL_TURNS": cut.all_turns,
        "WEIGHT_SLOTS": cut.weight_slots,
        "INPUT_ROWS": cut.input_rows,
        "INPUT_BYTES": cut.input_bytes,
        "HALO_COLS": cut.halo_cols,
        "LEAD": cut.lead,
    }
