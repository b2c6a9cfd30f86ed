"""Make the course's subset of Fashion-MNIST: the first images of each class, in their order.

python -m halolab.training.make_subset FOLDER_OF_THE_ORIGINAL_FILES
"""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.training import data

PER_CLASS = {"train": 320, "test": 100}


def write(full: data.Split, path: Path) -> None:
    arrays: dict[str, Any] = {"format": data.FORMAT}
    for part, examples in full._asdict().items():
        by_class = (np.flatnonzero(examples.labels == label) for label in range(len(data.CLASSES)))
        chosen = examples[np.sort(np.concatenate([each[: PER_CLASS[part]] for each in by_class]))]
        arrays[f"{part}_images"] = chosen.images
        arrays[f"{part}_labels"] = chosen.labels.astype(np.uint8)
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    material.write_whole(path, packed.getvalue())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        write(data.fashion_mnist(sys.argv[1]), data.SUBSET)
    except HalolabError as error:
        sys.exit(str(error))
