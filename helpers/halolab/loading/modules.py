"""`load`, and the modules and kernels that it gives."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from halolab.base.errors import HalolabError
from halolab.compiling import compiler, includes, layouts, signature, toolchain
from halolab.compiling import source as sources
from halolab.debugging.launches import Index, kept
from halolab.debugging.origins import Origin
from halolab.debugging.pointees import described
from halolab.debugging.replay import Replay
from halolab.debugging.steps import Steps
from halolab.estimating import Estimate, Occupancy, estimate_launch, occupancy_of
from halolab.runtime import (
    arguments,
    capability,
    limits,
    on_gpu,
    on_simulator,
    profile,
    routing,
    sanitizing,
    variables,
)
from halolab.runtime import backend as backends
from halolab.runtime import trace as traces
from halolab.runtime.launch import Launch
from halolab.runtime.planning import PlannedLaunch, Rehearsal, numbers_among
from halolab.runtime.simulated_devices import Device
from halolab.simulator.sanitizer import Finding
from halolab.simulator.values import Array

Size = int | Sequence[int]


def load(
    path: str | os.PathLike[str],
    defines: sources.Defines | None = None,
    backend: str | None = None,
    include: includes.Folders | None = None,
) -> "Module":
    """Compile a .cu file: any path, or one under the course's kernels/ folder.

    `defines` become macros and take the place of the file's own. `backend` is "gpu" or "sim"; the
    default is the HALOLAB_BACKEND variable, else the GPU if one is usable. `include` lists folders
    to look for headers in, like nvcc's -I.
    """
    if read := routing.current().read:
        return Module(read(os.fspath(path), defines or {}), backend, defines)
    return Module(sources.from_file(path, defines, include=include), backend, defines)


def dispatch(launch: Launch) -> None:
    """Run a launch on its own backend, or on the simulator if the GPU lacks its instructions."""
    if launch.backend == "gpu" and not capability.is_too_old([launch], "it runs on the simulator"):
        on_gpu.run(launch)
        return
    # A thread has at most 255 registers, so only blocks over 256 threads can run out.
    if math.prod(launch.block) > 256 and (
        resources := toolchain.resources(launch.compiled.text, launch.entry.expression)
    ):
        limits.check_registers(resources.registers, launch.block)
    on_simulator.run(launch)


class Module:
    """A compiled file, with the contents of its __constant__ and __device__ variables.

    While a launch function is only being rehearsed, compiling waits until something needs it.
    """

    def __init__(
        self,
        source: sources.Source,
        backend: str | None = None,
        defines: sources.Defines | None = None,
    ) -> None:
        self.backend = backends.choose(backend)
        self._source, self._defines = source, dict(defines or {})
        self._by_device: dict[int, variables.Variables] = {}
        self._most_dynamic_shared: dict[str, int] = {}  # by the name of each kernel that set it
        if not routing.current().rehearsal:
            _ = self._compiled

    @cached_property
    def _compiled(self) -> compiler.Compiled:
        compiled = compiler.compile_source(self._source)
        limits.check_variables(compiled.program, self._source.name)
        return compiled

    def __repr__(self) -> str:
        return f"<module {self._compiled.source.name}: {', '.join(self.kernel_names)}>"

    @property
    def _variables(self) -> variables.Variables:
        """As in CUDA, each device has its own copy."""
        device = on_gpu.current_device() if self.backend == "gpu" else Device().id
        if device not in self._by_device:
            initial = layouts.lasting_variables(self._compiled.program)
            self._by_device[device] = variables.Variables(initial)
        self._by_device[device].take_in_writes()
        return self._by_device[device]

    @property
    def kernel_names(self) -> list[str]:
        return signature.kernel_names(self._compiled)

    def get_function(self, name: str) -> "Kernel":
        """A __global__ function, with or without extern "C". Templates: "name<float>"."""
        return Kernel(self, name)

    def set_constant(self, name: str, values: Any) -> None:
        """Fill a __constant__ variable on the current device, like cudaMemcpyToSymbol.

        Numbers are converted to the variable's type, and what they do not fill becomes zero.
        """
        if noted := routing.current().rehearsal:
            noted.constants.setdefault(self, {})[name] = values
            return
        symbol, data = self._as_constant(name, values)
        self._variables[symbol] = data

    def read(self, name: str) -> Any:
        """A copy of a __device__ or __constant__ variable, like cudaMemcpyFromSymbol.

        It has the variable's type and shape. A struct comes as its bytes.
        """
        _refuse_in_a_plan("module.read", "Read the variable outside the launch function.")
        variable = self.variable(name)
        return variables.as_values(variable, self._variables.get(variable.symbol, variable.initial))

    def get_global(self, name: str) -> Any:
        """A pointer to a variable, as in CuPy: `ndarray(shape, dtype, pointer)` is its array."""
        _refuse_in_a_plan("module.get_global", "Fill the variable with module.set_constant.")
        return self._variables.pointer_to(self.variable(name), self.backend)

    def variable(
        self, name: str, kind: str = "__device__ or __constant__"
    ) -> layouts.DeviceVariable:
        if isinstance(name, str) and (found := layouts.find_variable(self._compiled, name)):
            return found
        raise layouts.no_such_variable(self._compiled, name, kind)

    def _as_constant(self, name: str, values: Any) -> tuple[str, Array]:
        """A variable's name in PTX, and the bytes that these values give it."""
        variable = self.variable(name, "__constant__")
        return variable.symbol, variables.as_bytes(name, variable, values)


def _refuse_in_a_plan(what: str, remedy: str) -> None:
    if routing.current().rehearsal:
        raise HalolabError(f"A plan only notes launches, so it cannot follow {what}. {remedy}")


class Kernel:
    """A __global__ function. Call it to launch it."""

    def __init__(self, module: Module, name: str) -> None:
        self.name = name
        self._module = module
        if not routing.current().rehearsal:
            _ = self._entry

    @cached_property
    def _entry(self) -> signature.Entry:
        return signature.find_entry(self._module._compiled, self.name)

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(p.name or '_' for p in self._entry.parameters)})>"

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        """The largest shared_mem of a launch. As in CuPy, set it to go beyond 48 KB a block."""
        if self._opted_in is None:
            return limits.MAX_SHARED_BYTES - self._entry.static_shared
        return self._opted_in

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, most: int) -> None:
        declared = 0 if routing.current().rehearsal else self._entry.static_shared
        self._module._most_dynamic_shared[self.name] = limits.shared_opt_in(most, declared)

    @property
    def _opted_in(self) -> int | None:
        return self._module._most_dynamic_shared.get(self.name)

    def __call__(self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int = 0) -> None:
        """Launch. NumPy arrays are copied in and back; CuPy arrays are used in place."""
        if noted := routing.current().rehearsal:
            self._note(noted, grid, block, args, shared_mem)
        else:
            (routing.current().receive or dispatch)(self._prepare(grid, block, args, shared_mem))

    def profile(
        self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int = 0
    ) -> profile.Profile:
        """Count what a launch does, on the simulator. The arrays are left as they were."""
        return profile.measure(self._prepare(grid, block, args, shared_mem))

    def sanitize(
        self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int = 0
    ) -> list[Finding]:
        """Look for faults, on the simulator. The arrays are left as they were."""
        launch = self._prepare(grid, block, args, shared_mem)
        return sanitizing.run_affordably(launch).sanitizer.findings()

    def trace(
        self,
        grid: Size,
        block: Size,
        args: Sequence[Any],
        shared_mem: int = 0,
        block_index: int | tuple[int, ...] = 0,
    ) -> traces.Trace:
        """Record every access of one block, on the simulator, for `halolab.draw`."""
        return traces.record(self._prepare(grid, block, args, shared_mem), block_index)

    def steps(
        self,
        grid: Size,
        block: Size,
        args: Sequence[Any],
        shared_mem: int = 0,
        block_index: int | tuple[int, ...] = 0,
        thread: int | tuple[int, ...] = 0,
    ) -> Steps:
        """Follow one thread line by line, on the simulator. The arrays are left as they were."""
        return self._replay(grid, block, args, shared_mem).steps(block_index, thread)

    def origin(
        self,
        grid: Size,
        block: Size,
        args: Sequence[Any],
        array: str,
        index: Index,
        shared_mem: int = 0,
    ) -> Origin:
        """Who stores an element of an array, and which input elements reach it.

        `array` is the kernel's name for it. The arrays are left as they were.
        """
        return self._replay(grid, block, args, shared_mem).origin(array, index)

    def _replay(self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int) -> Replay:
        return Replay([described(kept(self._prepare(grid, block, args, shared_mem)))])

    def occupancy(self, block: Size, shared_mem: int = 0, gpu: str = "H100") -> Occupancy:
        """Blocks and warps that one SM holds at once, and what limits them.

        `gpu` is "T4", "RTX 30", "RTX 40", "RTX 50", "A100" or "H100". No GPU is needed.
        """
        block = limits.geometry(1, block, self._entry.function.max_threads)[1]
        shared_mem = limits.shared_memory(shared_mem, self._entry.static_shared, self._opted_in)
        return occupancy_of(self._module._compiled, self._entry, block, shared_mem, gpu)

    def estimate(
        self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int = 0
    ) -> Estimate:
        """Estimate the time on an H100, and what limits it, by simulating a few of the blocks.

        The launch can have any size and needs no GPU. The arrays are left as they were.
        """
        return estimate_launch(self._prepare(grid, block, args, shared_mem))

    def _prepare(self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int) -> Launch:
        return self._checked(grid, block, args, shared_mem, self._opted_in)

    def _checked(
        self, grid: Size, block: Size, args: Sequence[Any], shared_mem: int, opted_in: int | None
    ) -> Launch:
        limits.check_local_memory(self.name, self._entry.local_bytes)
        return Launch(
            self._module.backend,
            self._module._compiled,
            self._entry,
            *limits.geometry(grid, block, self._entry.function.max_threads),
            arguments.check(self._module._compiled, self._entry, args),
            limits.shared_memory(shared_mem, self._entry.static_shared, opted_in),
            self._module._variables,
        )

    def _note(
        self, noted: Rehearsal, grid: Size, block: Size, args: Sequence[Any], shared_mem: int
    ) -> None:
        grid, block = limits.extent("grid", grid), limits.extent("block", block)
        module = self._module
        limits.geometry(grid, block)
        opted_in = self._opted_in
        shared_mem = limits.shared_memory(shared_mem, 0, opted_in)
        constants = dict(noted.constants.get(module, {}))

        def prepare() -> Launch:
            launch = self._checked(grid, block, args, shared_mem, opted_in)
            filled = dict(module._as_constant(name, values) for name, values in constants.items())
            origins = dict(zip(filled, constants.values(), strict=True))
            return replace(launch, variables=launch.variables | filled, constant_origins=origins)

        noted.preparers.append(prepare)
        asked = self.name, grid, block, shared_mem, numbers_among(args)
        noted.planned.append(PlannedLaunch(module._source, module._defines, *asked))
