"""The GPU backend: CuPy's RawModule."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np

from halolab.compiling.nvrtc import LANGUAGE
from halolab.errors import HalolabError
from halolab.runtime import limits
from halolab.runtime.arguments import ArrayArgument, is_cupy, to_numpy
from halolab.runtime.launch import Launch

_STICKY = (
    "ILLEGAL",
    "MISALIGNED",
    "LAUNCHFAIL",
    "ASSERT",
    "HARDWARESTACK",
    "ADDRESSSPACE",
)


def current_device() -> int:
    import cupy

    try:
        return int(cupy.cuda.Device().id)
    except cupy.cuda.runtime.CUDARuntimeError:  # after a crash, the sanitizer must still work
        return 0


def device_name() -> str:
    import cupy

    name: bytes = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
    return name.decode()


def processors_under_watchdog() -> int | None:
    """The number of multiprocessors, if the GPU drives a display and so ends long kernels."""
    import cupy

    attributes = cupy.cuda.Device().attributes
    return attributes["MultiProcessorCount"] if attributes.get("KernelExecTimeout") else None


@contextmanager
def explained_errors() -> Iterator[None]:
    """Turn CuPy's errors into ones that say what to do."""
    import cupy

    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise HalolabError(f"The GPU is out of memory ({error}). Use a smaller input.") from None
    except MemoryError as error:
        raise HalolabError(f"The host is out of memory ({error}). Use a smaller input.") from None
    except cupy.cuda.compiler.CompileException as error:
        raise HalolabError(f"The kernel does not compile for this GPU:\n{error}") from None
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        if "MemoryAllocation" in str(error) or "OUT_OF_MEMORY" in str(error):
            raise HalolabError(f"CUDA is out of memory ({error}). Use a smaller input.") from None
        if "TIMEOUT" in str(error).upper():
            raise HalolabError(
                f"The display's watchdog ended a kernel that ran for about two seconds ({error}). "
                "Restart Python (in Jupyter: Kernel > Restart Kernel). Then use a smaller input, "
                "or look for a loop that does not end with kernel.sanitize."
            ) from None
        if not any(word in str(error).upper().replace("_", "") for word in _STICKY):
            raise HalolabError(f"The GPU refused the launch: {error}") from None
        raise HalolabError(
            f"A kernel crashed on the GPU ({error}). That ruins this process's CUDA context: every "
            "GPU call fails until you restart Python (in Jupyter: Kernel > Restart Kernel). To "
            "find the cause, call kernel.sanitize(grid, block, args) on small NumPy arrays: it "
            "runs on the simulator, works even now, and names the line."
        ) from None


@contextmanager
def on_stream(stream: Any) -> Iterator[None]:
    """Like `with stream:`, which in CuPy forgets a stream that the caller chose with use()."""
    import cupy

    callers = cupy.cuda.get_current_stream()
    stream.use()
    try:
        yield
    finally:
        callers.use()


def load(text: str, name: str) -> tuple[Any, Any]:
    """The RawModule of a text on the current device, and one of its kernels."""
    import cupy

    return _load(text, name, cupy.cuda.Device().id)


def by_value(data: bytes) -> Any:
    """CuPy passes a NumPy array of one element by value, whatever its size."""
    return np.frombuffer(data, f"V{len(data)}")


_last_users: dict[int, Any] = {}


def wait_for_last_user(address: int) -> None:
    """Before constant memory is overwritten, let the stream that last used it finish with it."""
    import cupy

    stream = cupy.cuda.get_current_stream()
    last, _last_users[address] = _last_users.get(address, stream), stream
    if last.ptr != stream.ptr and not any(s.ptr and s.is_capturing() for s in (last, stream)):
        stream.wait_event(last.record())


@lru_cache(maxsize=512)
def _load(text: str, name: str, device: int) -> tuple[Any, Any]:
    import cupy

    module = cupy.RawModule(code=text, options=(LANGUAGE,), name_expressions=[name])
    return module, module.get_function(name)


def bind(launch: Launch) -> tuple[Callable[[], None], dict[ArrayArgument, Any], dict[str, Any]]:
    """Put everything on the device. Returns a function that only enqueues the kernel, then the
    device's arrays and variables."""
    import cupy

    device = cupy.cuda.Device().id
    module, function = load(launch.compiled.text, launch.entry.name)
    limits.check_registers(function.num_regs, launch.block)
    arrays = {}
    for array in launch.arrays:
        if is_cupy(array.value):
            launch.require_device(array, device)
        arrays[array] = array.value if is_cupy(array.value) else cupy.asarray(to_numpy(array.value))
    # CuPy shares a module among all who load the same text, so its variables are set every time.
    variables = {}
    for variable in launch.entry.program.reachable(launch.entry.function)[1]:
        if variable.name in launch.variables:
            data = launch.variables[variable.name]
            on_device = cupy.ndarray(data.shape, data.dtype, module.get_global(variable.name))
            wait_for_last_user(on_device.data.ptr)
            on_device.set(data)
            if variable.space == "global":
                variables[variable.name] = on_device
    values = tuple(
        arrays[a] if isinstance(a, ArrayArgument) else by_value(a) for a in launch.arguments
    )
    return (
        lambda: function(launch.grid, launch.block, values, shared_mem=launch.shared_mem),
        arrays,
        variables,
    )


def run(launch: Launch) -> None:
    import cupy

    from_host = [array for array in launch.arrays if not is_cupy(array.value)]
    prints = "vprintf" in launch.entry.ptx_text
    with explained_errors():
        enqueue, arrays, variables = bind(launch)
        with _output_to_python() if prints else nullcontext():
            enqueue()
            if from_host or prints:
                cupy.cuda.get_current_stream().synchronize()
        for array in from_host:
            result = arrays[array].get()
            if not isinstance(array.value, np.ndarray):
                array.value.set(result)
            elif array.value.flags.writeable:
                np.asarray(array.value)[...] = result
            elif result.tobytes() != array.value.tobytes():
                launch.require_writable(array)
        launch.variables.update({name: data.get() for name, data in variables.items()})


@contextmanager
def _output_to_python() -> Iterator[None]:
    """The driver prints to the C library's stdout, which a notebook cell does not show."""
    flush = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush
    sys.stdout.flush()
    flush(None)
    with tempfile.TemporaryFile() as capture:
        saved = os.dup(1)
        os.dup2(capture.fileno(), 1)
        try:
            yield
        finally:
            flush(None)
            os.dup2(saved, 1)
            os.close(saved)
            capture.seek(0)
            sys.stdout.write(capture.read().decode(errors="replace"))
