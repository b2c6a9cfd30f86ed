"""The device code of one of a program's files."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from halolab.base.errors import HalolabError
from halolab.compiling import compiler, signature
from halolab.compiling.source import Source
from halolab.programs.estimates import Estimates
from halolab.programs.heap import Allocation
from halolab.runtime import limits
from halolab.simulator import ptx
from halolab.simulator.values import Array


@dataclass(eq=False)
class DeviceCode:
    source: Source
    variables: dict[str, Allocation] = field(default_factory=dict)  # by PTX name
    statics: dict[str, Array] = field(default_factory=dict)  # those that the host cannot name

    @cached_property
    def compiled(self) -> compiler.Compiled:
        compiled = compiler.compile_source(self.source)
        limits.check_variables(compiled.program, self.source.name)
        return compiled

    def has_variable(self, name: str) -> bool:
        with suppress(HalolabError):  # which is raised again after the host's errors
            return self.declaration_of(name) is not None
        return False

    def space_of(self, symbol: str) -> str:
        return self.compiled.program.variables[symbol].space

    def declaration_of(self, name: str) -> ptx.Variable | None:
        """None if the compiler has dropped the variable."""
        declared = self.compiled.program.variables.values()
        lasting = (v for v in declared if v.space in ("global", "const"))
        own = (v for v in lasting if not v.name.startswith("_ZZ"))
        return next((v for v in own if ptx.source_name(v.name) == name), None)


@dataclass(eq=False)
class Kernel:
    code: DeviceCode
    entry: signature.Entry
    most_dynamic_shared: int  # bytes; cudaFuncSetAttribute changes it
    estimates: Estimates = field(default_factory=Estimates)
    settled: object = None  # a launch and its memory, if running that is known to change nothing

    @classmethod
    def named(cls, code: DeviceCode, local_type: str) -> "Kernel":
        """`local_type` is like "box<1>(Signal, Signal)::halolab_here"."""
        name, parameters = _split(local_type.rpartition("::")[0])
        if "{lambda" in name or "$_" in name or "'lambda" in name:
            raise HalolabError(
                f"{name.partition('<')[0]} is given a lambda, which the simulator cannot pass from "
                "host code to a kernel. Use a struct with a __device__ operator()."
            )
        try:
            entry = signature.entry_of(code.compiled, name, name)
        except HalolabError as error:
            overload = f"*static_cast<void (*){parameters}>({name})"
            try:
                entry = signature.entry_of(code.compiled, name, overload)
            except HalolabError:
                raise error from None
        return cls(code, entry, limits.MAX_SHARED_BYTES - entry.static_shared)


def _split(function: str) -> tuple[str, str]:
    """A demangled function's name, and its parameters in their brackets."""
    function = re.sub(r"^void |\(anonymous namespace\)::|\[abi:\w+\]", "", function)
    function = re.sub(r"&\(([\w:]+)\([^()]*\)\)", r"&\1", function)  # as a template's argument
    depth = 0
    for position in reversed(range(len(function)) if function.endswith(")") else ()):
        depth += {")": 1, "(": -1}.get(function[position], 0)
        if not depth:
            return function[:position], function[position:]
    return function, "()"
