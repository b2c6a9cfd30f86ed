"""Carry work that was done in halolab's own clone over to a course folder.

The clone's lessons and kernels are the originals, which marking and the library read. So once the
work is safe in the folder, they are put back.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.course import files, package, workspace
from halolab.measuring import recording

Confirm = Callable[[str], bool]


def require_settled(survey: package.Survey) -> None:
    if survey.work and package.git("rev-parse", "--verify", "MERGE_HEAD"):
        raise HalolabError(
            f"Git is in the middle of a merge in {material.shipped()}. Finish it, keeping your own "
            "version of each file in conflict, and start again."
        )


def take_along(folder: Path, survey: package.Survey, changes: workspace.Changes) -> None:
    """Copy the work, and with it the progress, handout records and times that the folder lacks."""
    if not survey.work:
        return
    require_settled(survey)
    work = survey.work
    for name, data in (*_stashed(work), *work.items(), *_staged(work), *_lost_headers(survey)):
        workspace.take(folder, name, data, survey.originals, changes)
    root = material.shipped()
    for path in filter(Path.is_file, (root / recording.FILE_NAME, *root.glob(".halolab/**/*"))):
        if not os.path.lexists(folder / (name := path.relative_to(root).as_posix())):
            files.write(folder, {name: path.read_bytes()})


def _stashed(work: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """After `git stash`, `git pull` and `git stash pop`, the student's side of each conflict."""
    for name, data in work.items():
        if b"\n<<<<<<< " in b"\n" + data and (theirs := package.git("show", f":3:{name}")):
            yield name, theirs


def _staged(work: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """A version that was added and never committed is lost when the original is put back."""
    listed = package.git("diff", "--cached", "--name-only", "-z") or b""
    for name in map(os.fsdecode, listed.split(b"\0")):
        if name in work and (data := package.git("show", f":0:{name}")):
            yield name, data


def _lost_headers(survey: package.Survey) -> Iterator[tuple[str, bytes]]:
    """Those that the work includes and a pull has deleted, as they last were."""
    deletions = "log", "--no-renames", "--diff-filter=D"
    listed = package.git(*deletions, "--name-only", "--format=", "-z", "--", "kernels") or b""
    lost = set(map(os.fsdecode, listed.split(b"\0"))) - {*survey.originals, *survey.work}
    headers = sorted(name for name in lost if name.endswith(".cuh"))
    texts = [data for name, data in survey.work.items() if name.startswith("kernels/")]
    for text in texts:  # which grows, since a header may include others
        for name in [name for name in headers if os.fsencode(Path(name).name) in text]:
            headers.remove(name)
            commit = package.git(*deletions, "-1", "--format=%H", "--", name) or b""
            if data := package.git("show", f"{commit.decode().strip()}^:{name}"):
                texts.append(data)
                yield name, data


def put_back(survey: package.Survey, confirm: Confirm) -> Iterator[str]:
    """Make the clone's files the originals again, and say what was done or is left to do."""
    root, head = material.shipped(), package.committed()
    deleted = [name for name in survey.originals if not os.path.lexists(root / name)]
    names = [name for name in (*survey.work, *deleted) if name not in survey.lost] if head else []
    question = f"{root} has changes, such as {''.join(names[:1])}. Put the originals back there?"
    if names and not confirm(question):
        yield f"The changes are still in {root} too. They may make `git pull` fail."
    elif names:
        if package.survey() != survey:
            raise HalolabError(f"A file in {root} was saved just now. Start again, to take it too.")
        for name in names:
            (root / name).unlink(missing_ok=True)  # it may be a link to the student's own file
            if name in survey.originals:
                files.write(root, {name: survey.originals[name]})
        yield f"{root} has its originals again. From now on, work in your folder."
        yield from _tell_git([n for n in names if head.get(n) != survey.originals.get(n)], names)
    if survey.lost:
        heading = f"These were changed in {root}, and halolab has no originals of them"
        yield from workspace.listed(heading, survey.lost)
        yield (
            "So they cannot be reset, `conv2d` may go wrong, and `grade` and `handout` may refuse. "
            "Download halolab afresh to another place, and start it with the path of your folder."
        )


def _tell_git(in_commits: list[str], names: list[str]) -> Iterator[str]:
    """Work that was committed is undone by one more commit, so that history keeps it."""
    steps = [("reset", "--quiet", "--", *names)]
    if in_commits:
        message = "Move my work to a course folder"
        steps += [("add", "--force", "--", *in_commits), ("commit", "-m", message, *in_commits)]
    if any(package.git(*step) is None for step in steps):
        yield "Git did not take that in. Before you pull, run `git add -A` and `git commit` there."
    elif in_commits:
        yield "Your commits are kept, and a new one undoes their changes to lessons and kernels."
