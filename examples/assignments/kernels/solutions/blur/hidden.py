import numpy as np

from halolab.specifying import Case

cases = {
    "usual images": [(33, 18), (130, 171), Case(9, 12, data={"image": np.full((9, 12), 255)})],
    "thin images": [(2, 2), (2, 1100), (1100, 1)],
}
