"""The sanitizer's build of a kernel, with its variables in memory and a `watch` after each line."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from halolab.compiling import instrumenting, signature
from halolab.compiling.compiler import Compiled
from halolab.debugging.scopes import Described, Scope, SourceVariable, is_depot
from halolab.debugging.statements import StatementLines
from halolab.runtime.launch import Launch
from halolab.simulator import local_arrays, ptx
from halolab.simulator.flow import registers_of
from halolab.simulator.opcodes import Role, opcode_of
from halolab.simulator.ptx import Function, Instruction, Location

_LEAVING = (Role.JUMP, Role.SWITCH, Role.RETURN, Role.EXIT)


@dataclass(frozen=True, eq=False)
class LineEnd:
    """Where threads finish a line, or the part of it that comes before a jump or a call."""

    location: Location
    body: Scope  # of the function
    variables: tuple[SourceVariable, ...]  # in scope
    has_a_loop: bool  # of the user's, and not one that the compiler made


@dataclass
class WatchedBuild:
    program: ptx.Program
    kernel: Function
    described: Described
    watches: list[LineEnd | SourceVariable]  # by number. A variable's has its new value.


def build(launch: Launch) -> WatchedBuild:
    return _build(launch.compiled, launch.entry.name, launch.entry.expression)


@lru_cache(maxsize=16)
def _build(compiled: Compiled, name: str, expression: str) -> WatchedBuild:
    texts = instrumenting.versions(compiled.text, keeps_variables=True)
    text, symbols = signature.first_that_compiles(compiled, name, expression, texts, True)
    program = ptx.parse(text, compiled.source.aliases)
    kernel, files = program.functions[symbols[0]], ptx.users_files(text, compiled.source.aliases)
    described = Described(text, program, program.reachable(kernel)[0], files)
    for call in (i for function in program.functions.values() for i in function.instructions):
        if call.opcode == "call" and call.operands[0] == instrumenting.PINNED:
            call.opcode, call.modifiers, call.operands = "nanosleep", (), ("0",)
    built, lines = WatchedBuild(program, kernel, described, []), StatementLines(compiled)
    for function, scope in described.scopes.items():
        variables = [variable for each in scope.within() for variable in each.variables]
        for variable in variables:
            variable.location = lines.first(variable.location)
        _lay_out(function, variables)
        _Watches(built, function, lines).insert(scope, variables)
        vars(function).pop("symbols", None)  # a cached property, which has changed
    return built


def _lay_out(function: Function, variables: list[SourceVariable]) -> None:
    """Find where each is first used. Give each array its own memory, and so its own bounds."""
    code = enumerate(function.instructions)
    uses = [(index, i, *use) for index, i in code if (use := local_arrays.depot_use(i))]
    for variable in (each for each in variables if is_depot(each.symbol)):
        start, size = variable.offset, 8 if variable.is_indirect else variable.kind.size
        own = [use for use in uses if start <= use[3] < start + size]
        variable.first_use = own[0][0] if own else -1
        if own and variable.kind.element:
            variable.symbol, variable.offset = f"{variable.symbol}${start}", 0
            storage = ptx.Variable(variable.symbol, "local", "b8", size, 16, [], variable.name)
            function.variables[variable.symbol] = storage
            for _, instruction, operand, at, _ in own:
                local_arrays.redirect(instruction, operand, f"{variable.symbol}+{at - start}")


class _Watches:
    def __init__(self, built: WatchedBuild, function: Function, lines: StatementLines) -> None:
        self._built, self._function, self._lines = built, function, lines
        self._code = function.instructions
        jumps = (i.operands[0] for i in self._code if i.opcode == "bra")
        tables = (label for table in function.jump_tables.values() for label in table)
        self._targets = {function.labels[label] for label in (*jumps, *tables)}

    def insert(self, scope: Scope, variables: list[SourceVariable]) -> None:
        # Between two instructions: what ends the first, then any label, then what starts the next.
        ending: dict[int, list[Instruction]] = defaultdict(list)
        starting: dict[int, list[Instruction]] = defaultdict(list)
        for variable in variables:
            for index, register, follows in self._assignments(variable):
                (ending if follows else starting)[index] += self._assigning(variable, register)
        for index, follows, line_end in self._line_ends(scope):
            (ending if follows else starting)[index].append(self._watch(line_end))
        code: list[Instruction] = []
        moved = []
        for index in range(len(self._code) + 1):
            code += ending[index]
            moved.append(len(code))
            code += [*starting[index], *self._code[index : index + 1]]
        self._function.instructions = code
        self._function.labels = {name: moved[at] for name, at in self._function.labels.items()}

    def _watch(self, what: LineEnd | SourceVariable, *register: str) -> Instruction:
        self._built.watches.append(what)
        return Instruction(
            "watch", (), (str(len(self._built.watches) - 1), *register), None, what.location
        )

    def _assigning(self, variable: SourceVariable, holder: str | int) -> list[Instruction]:
        if isinstance(holder, str):
            return [self._watch(variable, holder)]
        self._function.registers["%watched"] = "b64"
        move = Instruction("mov", ("b64",), ("%watched", str(holder)), None, variable.location)
        return [move, self._watch(variable, "%watched")]

    def _assignments(self, variable: SourceVariable) -> Iterator[tuple[int, str | int, bool]]:
        """Where it gets a value, from what, and whether that belongs to the instruction before."""
        found: list[tuple[int, str | int, bool]] = []
        for start, holder in variable.holders:
            if isinstance(holder, str) and holder not in self._function.registers:
                continue
            if start is not None:
                found.append((start, holder, start not in self._targets))
                continue
            for index, instruction in enumerate(self._code):
                if holder in registers_of(self._function, instruction)[0]:
                    found.append((index + 1, holder, True))
        if found:
            variable.first_use = min(index for index, _, _ in found) - 1
        else:
            variable.holders = []
        yield from found

    def _line_ends(self, scope: Scope) -> Iterator[tuple[int, bool, LineEnd]]:
        """Each with the instruction that it goes before, and whether it follows any of its own."""
        inlined = self._built.described.inlined
        for location, run in self._runs(scope):
            working = [i for i in run if self._code[i].guard or self._code[i].opcode != "bra"]
            if self._code[run[-1]] in inlined:
                continue
            is_a_step = working or self._lines.jumps(location)
            if not is_a_step or self._lines.is_idle(location) or self._is_a_junction(run):
                continue
            end = run[-1] + (not self._leaves(self._code[run[-1]]))
            yield end, end > run[0], self._end(scope.around((working or run)[-1]), location, end)
        # The line of a call has a step before it and one after, even with no code of its own.
        for index, call in enumerate(self._code):
            if call.opcode == "call" and self._leaves(call) and call not in inlined:
                location = self._lines.first(call.location)
                yield index + 1, True, self._end(scope.around(index), location, index + 1)
        for body in scope.within():
            if body.call and body.span:
                start, location = body.span.start, self._lines.first(body.call)
                yield start, False, self._end(scope.around(start, body), location, start)
        for body in reversed(list(scope.within())):
            if body.call and body.span and (end := body.span.stop) not in self._targets:
                location = self._lines.first(body.call)
                yield end, True, self._end(scope.around(end - 1, body), location, end)

    def _end(self, scopes: list[Scope], location: Location, end: int) -> LineEnd:
        visible: dict[str, SourceVariable] = {}
        for scope in scopes:
            declared = (each for each in scope.variables if _is_declared(each, location, end))
            for variable in sorted(declared, key=_order):
                visible.pop(variable.name, None)  # it is shadowed
                visible[variable.name] = variable
        return LineEnd(location, scopes[0], tuple(visible.values()), self._lines.loops(location))

    def _is_a_junction(self, run: list[int]) -> bool:
        """Code at which ways only join, to jump or return, has the line of the code above it."""
        code = self._code[run[0] : run[-1] + 1]
        if run[0] not in self._targets or self._code[run[0] - 1].location != code[0].location:
            return False
        return all(
            (not i.guard and (i.opcode in ("mov", "bra", "ret") or "param" in i.modifiers))
            or (i.opcode in ("ld", "cvt") and code[-1].opcode == "ret")
            for i in code
        )

    def _runs(self, scope: Scope) -> Iterator[tuple[Location, list[int]]]:
        """Instructions of one line and one function that threads run through together."""
        keys: list[tuple[Location, Scope, int]] = []
        piece, is_lost = 0, False
        for index, instruction in enumerate(self._code):
            piece += index in self._targets
            body, line = scope.around(index)[0], self._lines.first(instruction.location)
            if not instruction.has_a_line and (not keys or keys[-1][2] != piece or is_lost):
                line = Location("", 0)  # threads may have jumped past the code above
            is_lost = not line.line
            if body.call and body.start and line == self._lines.first(body.call):
                line = self._lines.first(body.start)  # clang sets parameters on the caller's line
            keys.append((line, body, piece))
            piece += self._leaves(instruction)
        for (location, _, _), run in groupby(range(len(keys)), keys.__getitem__):
            yield location, list(run)

    def _leaves(self, instruction: Instruction) -> bool:
        """Whether what runs next may be another line, or nothing."""
        if instruction.opcode != "call":
            return opcode_of(instruction).role in _LEAVING or instruction.opcode == "trap"
        name = next(each for each in instruction.operands if not each.startswith("("))
        callee = self._built.program.functions.get(name)
        return callee.is_users if callee else name.startswith(("%", "__assertfail"))


def _is_declared(variable: SourceVariable, location: Location, end: int) -> bool:
    is_later = variable.location.file == location.file and variable.location.line > location.line
    return variable.is_parameter or (variable.first_use < end and not is_later)


def _order(variable: SourceVariable) -> tuple[int, int]:
    return (0, 0) if variable.is_parameter else (variable.location.line, variable.first_use)
