"""The `halolab` command."""

import io
import json
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option, echo
from typer.core import TyperCommand

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.course import doctor as checkup
from halolab.course.grading import gradescope, marks, ranking, results
from halolab.course.instructor import commands as instructor
from halolab.course.student import commands as student
from halolab.course.student import contents, jupyter
from halolab.measuring import bench as benchmark
from halolab.measuring import recording
from halolab.measuring.workloads import GROUPS
from halolab.programs import command as programs
from halolab.runtime import backend

app = typer.Typer(
    help="A course on CUDA convolution, with or without a GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]


def _complain(message: str) -> None:
    echo(message, err=True)


def _confirm(question: str, default: bool) -> bool:
    """A script gets the default."""
    return typer.confirm(question, default) if sys.stdin.isatty() else default


def _refuse_to_replace(force: bool, *paths: Path) -> None:
    for path in paths:
        if path.exists() and not force:
            raise HalolabError(f"{path} exists already. Move it, or add --force to replace it.")
        if not path.parent.is_dir():
            raise HalolabError(f"There is no folder {path.parent} to write {path.name} in.")


@app.command()
def start(
    folder: Annotated[
        Path | None, Argument(help="Default: the course you are in, else ./halolab-course.")
    ] = None,
    lab: Annotated[bool, Option(help="Open JupyterLab afterwards.")] = True,
    browser: Annotated[bool, Option(help="Open a browser as well as printing the address.")] = True,
    port: Annotated[int | None, Option(min=1, max=65535)] = None,
    source: Annotated[
        Path | None, Option("--from", help="An instructor's handout, as a folder or a zip.")
    ] = None,
) -> None:
    """Lay out the course or update it, keeping what you changed, and open JupyterLab."""
    folder = student.prepare(folder, echo, source, _confirm)
    if lab:
        if advice := jupyter.slider_advice():
            echo(advice, err=True)
        jupyter.open_lab(folder, contents.FILE, port, browser)


@app.command()
def progress() -> None:
    """List each exercise and question with its status, and say what is next."""
    echo("\n".join(student.report()))


@app.command()
def solution(name: Annotated[str, Argument(help="An exercise, such as 02_tile.")]) -> None:
    """Show an exercise's solution. A handout has only those that were released."""
    echo(student.solution(name).replace("\r\n", "\n").rstrip("\n"))


@app.command()
def begin(
    name: Annotated[str, Argument(help="An exercise that builds on an earlier one.")],
    ours: Annotated[bool, Option("--ours", help="Start from our answer, and not yours.")] = False,
) -> None:
    """Start a stage from your answer to the one before it. Work in it is never touched."""
    echo(student.begin(name, ours))


@app.command()
def reset(
    name: Annotated[str, Argument(help="An exercise such as 02_tile, a lesson, or a file's path.")],
) -> None:
    """Put an exercise back as it was given, and keep your file beside it."""
    echo(student.reset(name))


@app.command()
def doctor() -> None:
    """Say which backend is in use, why, and how to get the GPU one."""
    echo("\n".join(checkup.report()))
    echo(f"Course:   {material.course_folder()}")


@app.command()
def run(
    names: Annotated[
        list[str] | None, Argument(help="Lessons, such as 03. Default: all but 15.")
    ] = None,
    output: Annotated[Path, Option(help="The folder for the pages.")] = Path("html"),
    slides: Annotated[
        bool, Option("--slides", help="Print where the slides are; both are written.")
    ] = False,
    save: Annotated[
        bool, Option("--save", help="Store the new outputs in the notebooks instead.")
    ] = False,
) -> None:
    """Execute lessons, and write the course as a folder of pages and slides."""
    from halolab.course import lessons  # nbformat is slow to import, and `exec` must start quickly

    paths = lessons.find(names or ())
    if save:
        raise typer.Exit(0 if lessons.each(paths, lessons.refresh, echo, _complain) else 1)
    from halolab.course.site.folder import publish

    raise typer.Exit(0 if publish(paths, output, slides, echo, _complain) else 1)


class _WithProgramArguments(TyperCommand):
    """Keeps what follows -- apart from the files."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.obj = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@app.command("exec", cls=_WithProgramArguments)
def execute(
    context: typer.Context,
    files: Annotated[list[Path], Argument(help="The .cu, .cpp and .c files; then -- and ARGS.")],
    include: Annotated[list[Path] | None, Option("-I", help="A folder of headers.")] = None,
    define: Annotated[list[str] | None, Option("-D", help="A macro, as NAME=VALUE.")] = None,
    backend: Annotated[
        str | None, Option(help="sim or gpu. Default: the GPU, if there is one and nvcc.")
    ] = None,
    sanitize: Annotated[bool, Option(help="Look for bugs; without, it is faster.")] = True,
    profile: Annotated[
        bool, Option("--profile", help="Print each kernel's counters, occupancy and estimate.")
    ] = False,
    steps: Annotated[
        bool, Option("--steps", help="Print each line that one thread ran, and its values.")
    ] = False,
    block: Annotated[str | None, Option(help="That thread's block, as X,Y. Default: 0.")] = None,
    thread: Annotated[str | None, Option(help="That thread, as X,Y. Default: 0.")] = None,
    origin: Annotated[
        str | None, Option(help='Say where an element, such as "out[17]", came from.')
    ] = None,
    launch: Annotated[
        str | None,
        Option(help="Which launch, from 0. Default: the first for steps, the last for an origin."),
    ] = None,
) -> None:
    """Build and run a whole CUDA program, with its own main(), on a GPU or without one."""
    asked = {"steps": steps, "block": block, "thread": thread, "launch": launch, "origin": origin}
    options = include or (), define or (), backend, sanitize, profile, asked
    raise typer.Exit(programs.execute(files, context.obj, *options))


@app.command()
def record(
    parts: Annotated[
        list[str] | None,
        Argument(help="lessons, bench, peers, a group, a lesson or a workload. Default: all."),
    ] = None,
    output: Annotated[Path, Option(help="Where to write the recording.")] = Path(
        recording.FILE_NAME
    ),
    force: Force = False,
    missing: Annotated[
        bool, Option("--missing", help="Add to that recording only the times that it lacks.")
    ] = False,
    again: Annotated[
        bool, Option("--again", help="Measure these parts anew, and keep that recording's others.")
    ] = False,
    only_list: Annotated[
        bool, Option("--list", help="List what the recording in use lacks; needs no GPU.")
    ] = False,
) -> None:
    """Time every lesson and the benchmark on this GPU, for machines that have none."""
    from halolab.course.recording import recorder

    if only_list:
        lacking = recorder.missing(parts or ())
        echo(
            f"{recording.selected_path()} lacks {len(lacking)} of the course's times and readings."
        )
        for what in lacking:
            echo(what)
        raise typer.Exit(1 if lacking else 0)
    adds = missing or again
    if adds and not output.is_file():
        raise HalolabError(f"There is no recording {output} to add to. Name one with --output.")
    _refuse_to_replace(force or adds, output)
    may_replace = force or adds

    def save(so_far: recording.Recording) -> None:
        nonlocal may_replace
        _refuse_to_replace(may_replace, output)  # it may have appeared meanwhile
        so_far.save(output)
        may_replace = True

    made = recorder.record(echo, recording.load(output) if adds else None, parts or (), save, again)
    echo(
        f"Wrote {len(made.entries)} times on {made.gpu} to {output}. To use them, put that file "
        "beside"
    )
    echo(f"notebooks/ as {recording.FILE_NAME}, or set HALOLAB_RECORDING to its path.")


@app.command()
def bench(
    names: Annotated[
        list[str] | None,
        Argument(help=f"{', '.join(GROUPS)}, or workloads such as resnet-56. Default: all."),
    ] = None,
    recorded: Annotated[
        bool, Option("--recorded", help="Show the saved run; needs no GPU.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    figure: Annotated[Path | None, Option(help="Default: bench.png, or none with --json.")] = None,
) -> None:
    """Check and time halolab against cuDNN, cupyx, PyTorch and the roofline."""
    from halolab.course.recording import recorder

    failed: list[str] = []
    if not recorded and backend.choose() == "gpu":
        if not names:
            echo("The whole benchmark takes many minutes. Name workloads for less.", err=True)
        results, failed = recorder.race(partial(echo, err=True), names or list(GROUPS))
    else:
        if not recorded:
            echo("No GPU is in use, so this is the recorded run.", err=True)
        results = benchmark.race(names or list(GROUPS), recorded=True)
    echo(json.dumps(benchmark.rows(results), indent=1) if as_json else benchmark.table(results))
    for note in benchmark.omissions(results):
        echo(note, err=True)
    shown = benchmark.for_a_figure(results)
    if figure and not shown.series:
        echo("There is no figure, since it shows only forward workloads.", err=True)
    elif shown.series and (figure := figure or (None if as_json else Path("bench.png"))):
        from halolab import draw

        draw.times(shown, "halolab against the vendor's libraries").save(figure)
        echo(f"The figure is in {figure}.", err=True)
    if failed:
        raise HalolabError(f"These failed, as said above: {', '.join(failed)}.")


@app.command()
def train(
    data: Annotated[
        Path | None, Option(help="A folder of Fashion-MNIST's files. Default: the course's subset.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Default: 40; with --data, 15 passes.")] = None,
    batch: Annotated[int | None, Option(min=1, help="Default: 32; with --data, 128.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    race: Annotated[
        bool, Option("--bench", help="Time one step against PyTorch's, and train nothing.")
    ] = False,
) -> None:
    """Train lesson 14's network on the course's kernels, and test it."""
    from halolab.course import train_command

    if race and (data or steps or batch or seed):
        raise HalolabError("--bench times one fixed step on random data, and takes no options.")
    for line in train_command.bench() if race else train_command.train(data, steps, batch, seed):
        echo(line)


@app.command()
def verify(
    names: Annotated[list[str] | None, Argument(help="Exercises. Default: all.")] = None,
) -> None:
    """Check that each solution passes, no skeleton does, and known answers get their verdicts."""
    raise typer.Exit(0 if instructor.verify(names or (), echo) else 1)


@app.command()
def handout(
    folder: Annotated[Path, Argument(help="A new folder, an earlier handout, or NAME.zip.")],
    add: Annotated[
        list[Path] | None,
        Option(help="An exercise, a lesson or a path whose new code is for students."),
    ] = None,
    without: Annotated[
        list[Path] | None, Option(help="An exercise, a lesson or a path to hold back.")
    ] = None,
    release: Annotated[
        list[str] | None, Option(help="An exercise whose solution students may now have.")
    ] = None,
) -> None:
    """Copy this course folder for students, with no new code but what you name."""
    instructor.hand_out(folder, add or (), without or (), echo, release or ())


Submissions = Annotated[
    Path, Argument(help="A Canvas, Moodle or Gradescope export, or a subfolder for each student.")
]
Only = Annotated[list[str] | None, Option(help="Mark this exercise alone; may be repeated.")]
Course = Annotated[Path | None, Option(help="Your course folder. Default: the one you are in.")]
Seconds = Annotated[float, Option(min=0.1, help="The limit of processor time for one exercise.")]
Megabytes = Annotated[int, Option(min=256, help="The memory limit for one student.")]


@app.command()
def grade(
    folder: Submissions,
    only: Only = None,
    course: Course = None,
    assignment: Annotated[
        str | None,
        Option(help="Import the total under this title. Default: a column for each exercise."),
    ] = None,
    seconds: Seconds = marks.SECONDS,
    megabytes: Megabytes = marks.MEGABYTES,
    force: Force = False,
) -> None:
    """Mark submissions; write grades.csv, files to import, feedback/ and a report here."""
    _refuse_to_replace(force, *map(Path, marks.OUTPUTS), *Path(results.FEEDBACK).glob("*.txt"))
    count = marks.grade(folder, Path(), echo, seconds, megabytes, only or (), course, assignment)
    students = "1 student" if count == 1 else f"{count} students"
    echo(f"Marked {students}: see {results.GRADES} and {results.FEEDBACK}/.")


@app.command()
def rank(
    folder: Submissions,
    exercise: Annotated[str, Argument(help="A kernel or a solve that has a timed_on case.")],
    course: Course = None,
    seconds: Seconds = marks.SECONDS,
    megabytes: Megabytes = marks.MEGABYTES,
    force: Force = False,
) -> None:
    """Verify each answer, time it on this GPU, and write ranking.csv here."""
    _refuse_to_replace(force, Path(ranking.RANKING))
    choice = marks.Choice(marks.instructors_folder(course, folder), [exercise], seconds, megabytes)
    ranking.rank(folder, Path(), choice, echo)


@app.command("gradescope")
def build_autograder(
    target: Annotated[Path, Argument(help="The zip to write.")] = Path("autograder.zip"),
    only: Only = None,
    course: Course = None,
    add: Annotated[
        list[Path] | None, Option(help="Data in your course folder, outside kernels/.")
    ] = None,
    visibility: Annotated[
        gradescope.Visibility, Option(help="When students see their marks.")
    ] = gradescope.Visibility.AFTER_PUBLISHED,
    seconds: Seconds = marks.SECONDS,
    megabytes: Megabytes = marks.MEGABYTES,
    force: Force = False,
) -> None:
    """Build an autograder for Gradescope, with your hidden cases and your seed."""
    _refuse_to_replace(force, target)
    choice = marks.Choice(marks.instructors_folder(course), only or (), seconds, megabytes)
    gradescope.build(target, choice, visibility, add or (), echo)


@app.command(hidden=True)
def autograde() -> None:
    """What that autograder's run_autograder does."""
    gradescope.run(Path.cwd(), echo)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # a name may lie outside the console's code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl+C
    try:
        app(prog_name="halolab")
    except (HalolabError, OSError) as error:
        sys.exit(f"halolab: {error}")
