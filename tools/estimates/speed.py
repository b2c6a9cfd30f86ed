"""Print what an estimate costs at 8192 x 8192, each in a fresh process. Linux only.

python -m tools.estimates.speed
"""

import multiprocessing
import resource
import time

import numpy as np

from halolab import lab
from tools.estimates.development import launches

SIDE = 8192
FAMILIES = (
    launches.filters(SIDE, SIDE, 3),
    launches.product(SIDE, SIDE, SIDE),
    launches.transpose(SIDE, SIDE),
    launches.softmax(SIDE, SIDE),
    launches.blur(SIDE, SIDE, 3),
    launches.total(SIDE * SIDE),
)
CASES = {case.kernel: case for family in FAMILIES for case in family}
COURSE = ("basic", "constant", "fixed", "input_tile", "output_tile", "cached_halo", "registers")


def prepared(name):
    """A function that estimates a kernel which has been loaded, but not assembled."""
    if name in CASES:
        case = CASES[name]
        kernel, arguments = case.load("sim"), case.estimate_arguments()
        return lambda: kernel.estimate(*arguments)
    plan = lab.plan(name, lab.Image(SIDE, SIDE, 3))
    plan.rehearse().launches()
    return plan.estimate


def cost(name):
    estimate = prepared(name)
    began = time.process_time()
    estimate()
    seconds = time.process_time() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{seconds:5.2f} s {megabytes:5.0f} MB  {name}", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    names = [*CASES, *(f"2d/{name}.cu" for name in COURSE)]
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        seconds, megabytes = np.transpose(pool.map(cost, names, chunksize=1))
    print(f"{len(names)} kernels: median {np.median(seconds):.2f} s of processor time")
    print(f"at most {seconds.max():.2f} s and {megabytes.max():.0f} MB for the whole process")
