"""A script that prints the seconds and the error of a network's first pass: NETWORK BACKEND.

It is run by its path, so that importing halolab is part of the time, as it is for a user.
"""

import json
import sys
import time


def main(network: str, backend: str) -> None:
    import torch
    from torchvision import models

    model, x = models.get_model(network).cuda().eval(), torch.randn(32, 3, 224, 224).cuda()
    torch.cuda.synchronize()
    began = time.perf_counter()
    if backend == "halolab":  # as its entry point does, which a clone may lack
        from halolab.pytorch.backend import compile_graph

        compiled = torch.compile(model, backend=compile_graph)
    else:
        compiled = torch.compile(model, backend=backend)
    with torch.no_grad():
        out = compiled(x).cpu()
        seconds = time.perf_counter() - began
        with torch.backends.cudnn.flags(enabled=False):
            right = model.double()(x.double()).cpu()
    print(json.dumps([seconds, float((out - right).norm() / right.norm())]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
