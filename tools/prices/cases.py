"""The layers and tilings whose times the prices are fitted to, and judged on."""

import random
from itertools import zip_longest

from halolab.library.candidate import Candidate
from halolab.library.tensor_cores import choice
from halolab.library.tensor_cores.launch import FILE
from halolab.measuring.workloads import WORKLOADS
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer

_BENCHMARKED = (
    "resnet-56 resnet-reduce resnet-14 resnet-conv1 resnet-down pointwise-128 resnet-7 dilated "
    "resnet-expand resnet-28-single alexnet-5x5 resnet-28 lenet-2 vgg-28"
)
FITTED = {name: WORKLOADS[name] for name in _BENCHMARKED.split()}
HELD_OUT = {
    "5x5": Layer(48, 32, 96, 35, 35, 5, 5, padding=2),
    "1x1": Layer(24, 512, 192, 28, 28, 1, 1),
    "3x3-down": Layer(8, 320, 640, 32, 32, 3, 3, stride=2, padding=1),
    "1x7": Layer(32, 128, 192, 17, 17, 1, 7, padding=(0, 3)),
    "3x3": Layer(4, 96, 96, 128, 128, 3, 3, padding=1),
    "1x1-small": Layer(8, 1536, 384, 8, 8, 1, 1),
    "3x3-small": Layer(2, 384, 384, 13, 13, 3, 3, padding=1),
}
LAYERS = FITTED | HELD_OUT
FORMS = {
    "split": {},
    "tf32": {"precision": "tf32"},
    "float16-last": {"precision": "float16", "dtype": "float16", "channels_last": True},
    "tf32-last": {"precision": "tf32", "channels_last": True},
    "float16": {"precision": "float16", "dtype": "float16"},
}
_LIKELY, _OTHERS = 3, 4  # tilings of each case


def layer_of(name, form):
    return TensorLayer.of(LAYERS[name], **FORMS[form])


def cases():
    """Names and forms, in an order such that a run that is cut short has some of each."""
    fitted, forms = list(FITTED), list(FORMS)
    rows = zip_longest(fitted[::2], fitted[1::2], HELD_OUT)
    names = [name for row in rows for name in row if name]
    for turn in range(len(forms)):
        for place, name in enumerate(names):
            yield name, forms[(place + 2 * turn) % len(forms)]


def tilings(layer, card):
    """Some that conv2d would time, and some that it passes over."""
    likely = choice.candidates(layer, card)[:_LIKELY]
    every = (Candidate(FILE, tiling.options) for tiling in choice.ranked(layer, card, shapes=24))
    others = [each for each in every if each not in likely]
    return likely + random.Random(repr(layer)).sample(others, min(_OTHERS, len(others)))
