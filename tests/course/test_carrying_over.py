"""`halolab start` carries over the work in a clone, a download, or an earlier release's folder."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import releases
from halolab import HalolabError, lab
from halolab.base import digests, material
from halolab.course import files, manifest, package
from halolab.course.instructor import commands as instructor
from halolab.course.student import commands as student
from halolab.course.student import progress
from halolab.exercises import skeletons
from halolab.exercises.verdict import Status
from paths import ROOT
from releases import FIRST, SECOND
from tools.digests import today

TILE, LESSON = "kernels/exercises/02_tile.cu", "notebooks/01_conv1d.ipynb"
WORK = (TILE, LESSON, "kernels/2d/registers.cu", "kernels/é.h", "docs/glossary.md")
TODAY = files.of_course(ROOT)
DIGESTS = today()
SOLUTION = TODAY["kernels/solutions/02_tile.cu"]


def start(folder=None, **options):
    said = []
    return student.prepare(folder, said.append, **options), "\n".join(said)


def statuses():
    lines = student.report()
    return dict(line.split(maxsplit=1) for line in lines[: lines.index("")])


def git(folder, *arguments, check=True):
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, encoding="utf-8", check=check
    )
    return done.stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "more")


def work_in(folder, names=WORK):
    files.write(folder, dict.fromkeys(names, b"my work\n"))


def has_the_work(folder, names=WORK):
    return [(folder / name).read_bytes() for name in names] == [b"my work\n"] * len(names)


@pytest.fixture(autouse=True)
def unmarked(monkeypatch):
    """Marking takes seconds, so a changed file is only reported as such."""
    real = progress.of
    monkeypatch.setattr(progress, "of", lambda folder, *_, **__: real(folder, None))
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A repository with the course of each release as a tag, and then today's."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    folder = tmp_path_factory.mktemp("history")
    (settings := folder.with_name("gitconfig")).write_text("[user]\nname = test\nemail = test\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(settings))
        git(folder, "init", "-q")
        for release in (FIRST, SECOND):
            releases.unpack(release, folder, "notebooks", "kernels", ".gitignore", ".gitattributes")
            commit(folder)
            git(folder, "tag", f"v-{release}")
            git(folder, "rm", "-rq", "notebooks", "kernels")
        files.write(folder, TODAY | {".gitignore": (ROOT / ".gitignore").read_bytes()})
        commit(folder)
        yield folder


@pytest.fixture
def clone(history, tmp_path, monkeypatch):
    """A clone that halolab runs from, as course.py leaves things."""
    git(tmp_path, "clone", "-q", history, "origin")
    git(tmp_path, "clone", "-q", "origin", "clone")
    clone = (tmp_path / "clone").resolve()
    monkeypatch.setattr(material, "shipped", lambda: clone)
    monkeypatch.setattr(digests, "listed", lambda: DIGESTS)
    monkeypatch.setenv(material.COURSE_VARIABLE, str(clone / "my-course"))
    monkeypatch.chdir(clone)
    return clone


@pytest.fixture
def download(clone):
    (clone / ".git").rename(clone.parent / "no-git")
    return clone


def pull_a_change(clone, name):
    files.write(clone.parent / "origin", {name: b"as pulled\n"})
    commit(clone.parent / "origin")
    git(clone, "pull", "-q", "--no-rebase", "--no-edit", "origin", "HEAD")
    git(clone, "fetch", "-q")


def test_the_digests_are_todays():
    if digests.listed() != DIGESTS:
        stop = pytest.fail if os.environ.get("HALOLAB_REQUIRE_RECORDED") else pytest.skip
        stop("a lesson or a kernel has changed: run python -m tools.digests")


def test_a_clean_clone_gets_a_folder_that_git_ignores(clone):
    folder, _ = start()
    assert folder == clone / "my-course" == material.course_folder() == start(clone)[0]
    work_in(folder, [TILE])
    pull_a_change(clone, "kernels/1d/basic.cu")
    assert start()[0] == folder
    assert statuses()["02_tile"] == Status.UNMARKED
    assert (folder / "kernels/1d/basic.cu").read_text() == "as pulled\n"
    assert git(clone, "status", "--porcelain") == ""


@pytest.mark.slow
def test_a_released_kernel_takes_along_the_headers_that_a_pull_deleted(clone, monkeypatch):
    kernels = "layers/register_gemm.cu", "nchw/jam.cu", "nchw/flat.cu"
    for name in kernels:
        old = git(clone, "show", f"v-{SECOND}:kernels/{name}")
        files.write(clone, {f"kernels/{name}": f"{old}// my work\n".encode()})
    folder, _ = start()
    assert not (folder / "kernels/layers/winograd.cuh").exists()
    monkeypatch.chdir(folder)
    for name in kernels:
        lab.plan(name, lab.Layer(2, 3, 5, 7, 6, 3, 2)).verify()


def test_other_commands_make_the_folder_unless_there_is_work_to_carry_over(clone):
    assert set(statuses().values()) == {"not solved yet"}
    shutil.rmtree(clone / "my-course")
    work_in(clone, [LESSON])
    with pytest.raises(HalolabError, match=r"01_conv1d.*start`, which carries"):
        student.report()
    assert has_the_work(clone, [LESSON])


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("place", ["changed", "staged", "committed", "on a branch"])
@pytest.mark.parametrize("was_there", [False, True])
def test_work_in_a_clone_is_carried_over_once(clone, place, was_there):
    if was_there:
        start()
    work_in(clone)
    (clone / "kernels/exercises/03_tile.cu").unlink()
    if place == "on a branch":
        git(clone, "checkout", "-qb", "mine")
    if place != "changed":
        git(clone, "add", "-A")
    if is_committed := place in ("committed", "on a branch"):
        commit(clone)
    own, said = start()
    assert TILE in said.partition("Taken along")[2]
    assert has_the_work(own) and statuses()["02_tile"] == Status.UNMARKED
    assert files.of_course(clone) == TODAY and git(clone, "status", "--porcelain") == ""
    assert (git(clone, "show", f"HEAD~:{TILE}") == "my work\n") == is_committed

    pull_a_change(clone, LESSON)
    assert "Taken along" not in start()[1] and has_the_work(own)
    student.reset("02_tile")
    assert (own / TILE).read_bytes() == TODAY[TILE]


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("release", [FIRST, SECOND])
@pytest.mark.parametrize("route", ["pull", "stash", "merge"])
def test_work_in_the_clone_of_an_earlier_release(clone, release, route):
    """Git pulls only over files that the course has not changed. For a lesson, it takes more."""
    git(clone, "reset", "-q", "--hard", f"v-{release}")
    work = [TILE] if route == "pull" else [TILE, LESSON]
    work_in(clone, work)
    files.write(clone, kept := {".halolab/skeletons/mine.cu": b"", "recording.json": b"{}"})
    if route == "merge":
        git(clone, "commit", "-qam", "mine")
    git(clone, "pull", "--no-rebase", "--autostash", check=route == "pull")
    if route == "stash":
        assert f"UU {LESSON}" in git(clone, "status", "--short")
    if route == "merge":
        with pytest.raises(HalolabError, match="middle of a merge"):
            start()
        work_in(clone, work)
        commit(clone)
    own, _ = start()
    assert has_the_work(own, work) and all((own / name).is_file() for name in kept)
    assert files.of_course(clone) == TODAY and git(clone, "status", "--porcelain") == ""
    pull_a_change(clone, LESSON)


def test_work_in_both_places_is_all_kept(clone):
    own, _ = start()
    (own / TILE).write_text("here")
    (clone / TILE).write_text("there")
    assert f"{TILE}.old-1" in start(confirm=lambda *_: False)[1]
    start()
    kept = sorted((own / TILE).parent.glob("02_tile.cu*"))
    assert [file.read_text() for file in kept] == ["here", "there"]


def test_a_version_that_was_only_staged_is_kept_too(clone):
    (clone / TILE).write_text("staged")
    git(clone, "add", TILE)
    work_in(clone, [TILE])
    start()
    assert has_the_work(clone / "my-course", [TILE])
    assert (clone / f"my-course/{TILE}.old-1").read_text() == "staged"


def test_a_file_that_is_saved_while_the_question_waits_is_not_put_back(clone):
    (clone / TILE).write_text("a first try")
    with pytest.raises(HalolabError, match="saved just now"):
        start(confirm=lambda *_: work_in(clone, [TILE]) is None)
    assert has_the_work(clone, [TILE])


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_an_original_is_not_written_through_a_link(clone, write):
    (clone / TILE).unlink()
    (clone / TILE).symlink_to(elsewhere := write("my work\n"))
    assert has_the_work(start()[0], [TILE]) and elsewhere.read_text() == "my work\n"


def test_a_maintainers_edits_stay_in_the_clone(clone, tmp_path, monkeypatch):
    monkeypatch.delenv(material.COURSE_VARIABLE)
    work_in(clone)
    instructor.verify(["08_pad"], print)
    assert not (clone / "my-course").exists()
    trial, said = start(tmp_path / "trial")
    assert "still in" in said and has_the_work(trial) and has_the_work(clone)
    start(confirm=lambda *_: False)
    assert has_the_work(clone)

    listed = today()
    monkeypatch.setattr(digests, "listed", lambda: listed)
    assert "Taken along" not in start()[1] and has_the_work(clone)
    assert package.survey().originals[TILE] == b"my work\n"

    git(clone, "reset", "-q", "--hard")
    monkeypatch.setattr(digests, "listed", lambda: DIGESTS)
    start(trial)
    assert has_the_work(trial)


def test_an_answer_in_the_packages_own_skeleton_does_not_pass_for_the_skeleton(clone):
    assert lab.exercise("02_tile").status == "not solved yet"
    skeletons.require_originals()
    (clone / TILE).write_bytes(SOLUTION)
    assert lab.exercise("02_tile").status == "solved"
    with pytest.raises(HalolabError, match=r"02_tile\.cu has been written in"):
        skeletons.require_originals()


def test_an_answer_that_was_pushed_is_still_work(clone):
    pull_a_change(clone, TILE)
    own, said = start()
    assert f"no originals of them:\n  {TILE}" in said
    assert (own / TILE).read_text() == "as pulled\n" and statuses()["02_tile"] == Status.UNMARKED


@pytest.mark.parametrize("was_there", [False, True])
def test_work_in_a_download_outlives_the_next_download(download, tmp_path, was_there):
    if was_there:
        assert "no originals" not in start()[1]
    work_in(download)
    own, said = start()
    assert own == download / "my-course" and LESSON in said.partition("no originals")[2]
    assert has_the_work(own) and has_the_work(download)
    assert statuses()["02_tile"] == Status.UNMARKED
    with pytest.raises(HalolabError, match="afresh"):
        student.reset("02_tile")
    with pytest.raises(HalolabError, match="fresh download"):
        instructor.hand_out(tmp_path / "out", (), (), print)

    files.write(download, TODAY)
    assert "no originals" not in start()[1] and has_the_work(own)


def released_folder(folder, commit):
    """As that release laid it out."""
    releases.unpack(commit, folder, "notebooks", "kernels")
    if commit != FIRST:
        list_as_given(folder)
    return folder


def list_as_given(folder):
    given = {n: manifest.version_of(n, data) for n, data in files.of_course(folder).items()}
    files.write(folder, {manifest.PATH: json.dumps({"format": 1, "files": given}).encode()})


@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_an_update_removes_only_unchanged_solutions(tmp_path, commit):
    folder = released_folder(tmp_path / "old", commit)
    solutions = folder / "kernels/solutions"
    crlf = solutions / "01_convolve.cu"
    crlf.write_bytes(crlf.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    mine = {"02_tile.cu": (solutions / "02_tile.cu").read_text() + "// why?", "sobel.cu": "mine"}
    for name, text in mine.items():
        (solutions / name).write_text(text)
    assert "solution NAME` shows" in start(folder)[1]
    assert "kernels/solutions/" not in start(folder)[1]
    assert {file.name: file.read_text() for file in solutions.iterdir()} == mine


def test_work_that_an_earlier_release_listed_as_given_is_kept(tmp_path):
    folder = released_folder(tmp_path / "old", SECOND)
    work_in(folder)
    list_as_given(folder)
    for _ in range(2):
        start(folder)
        assert has_the_work(folder)
    assert progress.of(folder).status["02_tile"] == Status.UNMARKED


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_an_earlier_download_opens_as_a_course_folder(tmp_path, monkeypatch, release):
    old = releases.unpack(release, tmp_path / "old", "notebooks", "kernels")
    work_in(old, [LESSON])
    (old / TILE).write_bytes(SOLUTION)
    start(old)
    monkeypatch.chdir(old)
    assert has_the_work(old, [LESSON]) and lab.exercise("02_tile").status == "solved"
    assert statuses()["06_reorder"] == "not solved yet"


@pytest.mark.slow
def test_what_the_second_release_itself_wrote_opens_whole(tmp_path, monkeypatch):
    old = releases.unpack(SECOND, tmp_path / "old", "helpers", "notebooks", "kernels", "docs")

    def run_old(folder, *words):
        env = os.environ | {"PYTHONPATH": str(old / "helpers")}
        subprocess.run([sys.executable, *words], cwd=tmp_path / folder, env=env, check=True)

    run_old(".", "-m", "halolab", "start", "course", "--no-lab")
    run_old("course", "-m", "halolab", "handout", "../week.zip")
    run_old(".", "-m", "halolab", "start", "student", "--from", "week.zip", "--no-lab")
    start(tmp_path / "late", source=tmp_path / "week.zip")
    for folder in (tmp_path / "course", tmp_path / "student", tmp_path / "late"):
        if folder.name != "late":
            run_old(folder, "-c", "from halolab import lab; lab.answer('loads_1d', 1.125)")
        (folder / TILE).write_bytes(SOLUTION)
        start(folder)
        monkeypatch.chdir(folder)
        assert material.is_handout(folder) == (folder.name != "course")
        assert (statuses()["loads_1d"] == "solved") == (folder.name != "late")
        assert lab.exercise("02_tile").status == "solved"
        student.reset("02_tile")
        assert lab.exercise("02_tile").status == "not solved yet"
