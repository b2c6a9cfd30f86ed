"""Keeps one call's filter in constant memory from being overwritten by another's.

Calls on ordinary streams share a module, and each waits for the last. A graph cannot be made to
wait, since it may be replayed at any time and on any stream. So it gets a module of its own.
"""

import threading
from collections.abc import Hashable
from typing import Any

from halolab.runtime import binaries, on_gpu
from halolab.runtime.launch import Launch

_PER_THREAD_STREAM = 2  # CUDA's handle, which means another stream in each thread
_modules: list[Any] = []  # never unloaded: nothing says when a graph is replayed for the last time


def separate_user(stream: Any) -> Hashable | None:
    """Who is enqueuing on this stream, if it is someone for whom others cannot wait."""
    if on_gpu.is_capturing(stream):
        from cuda.bindings import driver

        _, _, capture, *_ = driver.cuStreamGetCaptureInfo(stream.ptr)
        return int(capture), stream.ptr
    return threading.get_ident() if stream.ptr == _PER_THREAD_STREAM else None


class SeparateLaunch(on_gpu.LoadedLaunch):
    """In a module that nothing else uses."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        built = binaries.build(launch.compiled.text, launch.entry, launch.entry.expression)
        module = self._cuda.Module()
        module.load_file(str(built.path))
        _modules.append(module)
        self.function = module.get_function(built.symbol)
        self._targets = {name: module.get_global_var(name) for name in launch.constant_origins}

    def fill(self, variable: str, address: int, size: int, stream: Any) -> None:
        runtime, target = self._cuda.runtime, self._targets[variable]
        runtime.memcpyAsync(target, address, size, runtime.memcpyDefault, stream.ptr)
