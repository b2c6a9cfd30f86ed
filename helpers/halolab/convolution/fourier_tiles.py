"""How library_kernels/fourier/ cuts up a layer. Its tiles.cuh explains the terms."""

from dataclasses import dataclass

from halolab.convolution import option_rules as rules
from halolab.convolution.launch_functions import cover
from halolab.convolution.layer import Layer

SIDES = (2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 24, 28, 30, 32, 36, 40)  # even, with no factor over 7


@dataclass(frozen=True)
class Tiling:
    ROWS: int = 16
    COLS: int = 16
    PLANES: int = 8
    BLOCK_TILES: int = 64
    BLOCK_FILTERS: int = 64


def good_outputs(layer: Layer, axis: int, side: int) -> int:
    """Along one axis of a tile. A window may wrap around from one padding into the other."""
    size, outputs = (layer.H, layer.W)[axis], (layer.P, layer.Q)[axis]
    span = layer.span[axis]
    is_whole = side >= max(size + layer.padding[axis], outputs, span)
    return outputs if is_whole else side - span + 1


@dataclass(frozen=True)
class TiledLayer:
    layer: Layer
    tiling: Tiling

    def check(self) -> None:
        layer, tiling = self.layer, self.tiling
        rules.require(
            layer.dtype == "float32" and layer.stride == (1, 1), "it needs float32 and stride 1"
        )
        rules.require({tiling.ROWS, tiling.COLS} <= set(SIDES), f"ROWS and COLS must be in {SIDES}")
        rules.require(min(self._good) > 0, "a tile must hold a whole window")
        rules.require(tiling.PLANES in (8, 16), "PLANES must be 8 or 16")
        rules.require(layer.group_filters >= tiling.PLANES, "a group needs at least PLANES filters")
        sides = {tiling.BLOCK_TILES, tiling.BLOCK_FILTERS}
        rules.require(
            sides <= {16, 32, 64, 128} and 32 <= self.product_threads <= 256,
            "BLOCK_TILES and BLOCK_FILTERS must be 16, 32, 64 or 128, with 1,024 to 8,192 sums",
        )

    @property
    def _good(self) -> tuple[int, int]:
        layer, tiling = self.layer, self.tiling
        return good_outputs(layer, 0, tiling.ROWS), good_outputs(layer, 1, tiling.COLS)

    @property
    def tiles(self) -> int:
        layer, (rows, cols) = self.layer, self._good
        return layer.N * cover(layer.P, rows) * cover(layer.Q, cols)

    @property
    def _half_cols(self) -> int:
        return self.tiling.COLS // 2 + 1

    @property
    def _frequencies(self) -> int:
        return self.tiling.ROWS * self._half_cols

    @property
    def _tile_pitch(self) -> int:
        return cover(self.tiles, self.tiling.PLANES) * self.tiling.PLANES

    @property
    def _filter_pitch(self) -> int:
        return cover(self.layer.group_filters, self.tiling.PLANES) * self.tiling.PLANES

    @property
    def spectra(self) -> dict[str, int]:
        """The floats in each scratch array."""
        layer, floats = self.layer, 2 * self._frequencies
        return {
            "input spectra": floats * layer.C * self._tile_pitch,
            "filter spectra": floats * layer.C * self._filter_pitch,
            "output spectra": floats * layer.groups * self.tiles * self._filter_pitch,
        }

    @property
    def threads(self) -> int:
        """Of a block that transforms: one for each column or pair of rows, in whole warps."""
        return 32 * cover(self.tiling.PLANES * max(self._half_cols, self.tiling.ROWS // 2), 32)

    @property
    def _row_pitch(self) -> int:
        return self._half_cols | 1

    @property
    def _plane_pitch(self) -> int:
        """Half a warp reads at once, from 16 / PLANES neighbouring lines of each plane."""
        lines = 16 // self.tiling.PLANES
        return (cover(self.tiling.ROWS * self._row_pitch, lines) | 1) * lines

    @property
    def shared_bytes(self) -> int:
        return 8 * self.tiling.PLANES * self._plane_pitch

    @property
    def forward_blocks(self) -> int:
        return self.layer.C * (self._tile_pitch + self._filter_pitch) // self.tiling.PLANES

    @property
    def back_blocks(self) -> int:
        return self.layer.groups * self.tiles * self._filter_pitch // self.tiling.PLANES

    @property
    def product_threads(self) -> int:
        return self.tiling.BLOCK_TILES * self.tiling.BLOCK_FILTERS // 32

    @property
    def product_blocks(self) -> int:
        layer, tiling = self.layer, self.tiling
        down = cover(self.tiles, tiling.BLOCK_TILES)
        across = cover(layer.group_filters, tiling.BLOCK_FILTERS)
        return self._frequencies * layer.groups * down * across

    @property
    def _defines(self) -> dict[str, object]:
        (good_rows, good_cols), tiling = self._good, self.tiling
        return {
            **self.layer.defines,
            "ROWS": tiling.ROWS,
            "COLS": tiling.COLS,
            "GOOD_ROWS": good_rows,
            "GOOD_COLS": good_cols,
            "PLANES": tiling.PLANES,
            "ROW_PITCH": self._row_pitch,
            "PLANE_PITCH": self._plane_pitch,
        }

    @property
    def transform_defines(self) -> dict[str, object]:
        return self._defines | {"THREADS": self.threads}

    @property
    def product_defines(self) -> dict[str, object]:
        tiling = self.tiling
        return self._defines | {
            "BLOCK_TILES": tiling.BLOCK_TILES,
            "BLOCK_FILTERS": tiling.BLOCK_FILTERS,
        }
