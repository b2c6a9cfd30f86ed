"""An exercise whose answer has host code: a function that we call, or a whole program."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling import finding
from halolab.compiling.text import read_text, without_comments
from halolab.exercises.host_harness import FROM_KERNELS, HostHarness
from halolab.exercises.program_harness import TextProgram
from halolab.exercises.solve_harness import CALLER, HostFunction
from halolab.exercises.specified import RefusedError, Runnable, SpecifiedExercise
from halolab.exercises.verdict import Status, Verdict
from halolab.problems.core import Problem
from halolab.programs import building
from halolab.programs.project import File, Project
from halolab.programs.toolchain import LackingError


@dataclass(frozen=True, kw_only=True)
class HostExercise(SpecifiedExercise):
    form: HostFunction | TextProgram
    supplied: Sequence[str] = ()  # files of the package's kernels/, which an answer may include

    is_native = True

    def judge(self, answer: str | Path, confine_to: Path | None) -> Verdict:
        if confine_to and (why := building.why_not_confinable()):
            return self.verdict(Status.NOT_RUN, why)
        try:
            return super().judge(answer, confine_to)
        except LackingError as error:
            advice = " It has no mark: grade it again once that is mended, or mark it by hand."
            return self.verdict(Status.NOT_RUN, f"{error}{advice if confine_to else ''}")

    def is_among(self, answer: Path | str, confine_to: Path | None, files: Sequence[Path]) -> bool:
        code = _code(_found(answer, confine_to))
        for file in files:
            with suppress(HalolabError):
                if _code(file) == code:
                    return True
        return False

    @contextmanager
    def prepared(self, answer: Path | str, confine_to: Path | None) -> Iterator[HostHarness]:
        own = File.read(_found(answer, confine_to), Path(answer).as_posix())
        with tempfile.TemporaryDirectory(prefix="halolab-") as scratch:
            folder, kernels = Path(scratch, "build"), Path(scratch, "kernels")
            for each in (folder, kernels / "exercises"):
                each.mkdir(parents=True)
            (kernels / "exercises/solve.h").touch()  # which answers from other sites include
            for name in self.supplied:
                (kernels / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(material.shipped() / "kernels" / name, kernels / name)
            bare = Project((), include=(kernels / "exercises", kernels))
            try:
                project = self.form.project(own, self.counted_on, bare)
                built = building.build(project, folder, confine_to)
            except HalolabError as error:
                if not (isinstance(self.form, HostFunction) and CALLER in str(error)):
                    raise
                call = f"{self.form.function}({', '.join(self.form.parameters)})"
                raise HalolabError(
                    f"{error}\nIt is called as {call}, as in the skeleton."
                ) from None
            yield self.form.harness(built, self.counted_on)

    def vet(self, code: Runnable, passed: Sequence[Problem], is_right: bool) -> None:
        assert isinstance(code, HostHarness)
        if not code.has_launched:
            raise RefusedError(f"{FROM_KERNELS} It launches none.")
        if isinstance(self.form, TextProgram) or self.form.is_on_host:
            counted = [problem for problem in passed if problem is self.counted_on]
            code.check_inputs_pass_through_kernels(max(counted or passed, key=lambda p: p.bytes))


def _found(answer: Path | str, confine_to: Path | None) -> Path:
    file = finding.find(answer)
    if confine_to and not file.resolve().is_relative_to(confine_to.resolve()):
        raise HalolabError(f"The link {file.name} leads out of the submission.")
    return file


def _code(file: Path) -> str:
    return "".join(without_comments(read_text(file)).split())
