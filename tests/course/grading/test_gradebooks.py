"""The seed, the warning about identical answers, and the files that Canvas and Moodle import."""

import csv
import errno
import json
import shutil
from pathlib import Path

import pytest
import typer

from halolab import HalolabError
from halolab.base import material
from halolab.course.grading import gradebooks, marks, seeds
from halolab.course.marker import Marker
from halolab.exercises.catalogue import EXERCISES
from halolab.exercises.verdict import Credit, Status

PAD, LINE = (f"{EXERCISES[name].points:g}" for name in ("08_pad", "01_convolve"))
CANVAS_TITLES = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(typer, "get_app_dir", lambda name: tmp_path / "settings")
    return tmp_path / "settings"


@pytest.fixture
def grade(tmp_path, write, monkeypatch):
    """A file's first comment is its status. Returns the rows of each table, by its name."""

    def mark(marker, exercise, path, student):
        status = Status(path.read_text().partition("\n")[0].strip("/ "))
        earned = exercise.points * {Status.SOLVED: 1, Status.OVER_BUDGET: 0.25}.get(status, 0)
        parts = (Credit("all", earned, exercise.points),)
        return exercise.verdict(status, parts=parts, withheld=f"case 77, seed {marker.seed}")

    def run(files, only=("08_pad",), **options):
        shutil.rmtree(tmp_path / "class", ignore_errors=True)
        for name, text in files.items():
            write(text, f"class/{name}")
        marks.grade(tmp_path / "class", tmp_path, print, only=only, **options)
        texts = {path.name: path.read_text("utf-8") for path in tmp_path.glob("*.csv")}
        return {name: list(csv.reader(text.splitlines())) for name, text in texts.items()}

    monkeypatch.setattr(Marker, "mark", mark)
    return run


def test_canvas_gets_whole_rows_of_certain_students(grade, capsys):
    tables = grade(
        {
            "ann_101_501_08_pad.cu": "// solved",
            "ann_101_502_01_convolve.cu": "// wrong",
            "bo_LATE_102_503_08_pad.cu": "// solved",
            "slow_103_504_08_pad.cu": "// solved",
            "slow_103_505_01_convolve.cu": "// stopped",
            "torn_104_506_work.zip": "no zip",
            "stray.cu": "// solved",
        },
        only=("08_pad", "01_convolve"),
    )
    assert tables.keys() == {"grades.csv", gradebooks.CANVAS}
    assert tables[gradebooks.CANVAS] == [
        [*CANVAS_TITLES, "01_convolve", "08_pad"],
        ["Points Possible", "", "", "", "", LINE, PAD],
        ["ann", "101", "", "", "", "0", PAD],
        ["bo", "102", "", "", "", "0", PAD],
    ]
    assert "identity: slow, stray.cu, torn." in capsys.readouterr().out


def test_an_exercise_that_could_not_be_run_has_no_column_and_no_total(grade):
    files = {
        "a/08_pad.cu": "// solved",
        "a/01_convolve.cu": "// not run",
        "b/08_pad.cu": "// wrong",
    }
    only = ("08_pad", "01_convolve")
    assert grade(files, only)[gradebooks.MOODLE] == [["Name", "08_pad"], ["a", PAD], ["b", "0"]]
    assert grade(files, only, assignment="HW 1")[gradebooks.MOODLE] == [
        ["Name", "HW 1"],
        ["b", "0"],
    ]


def test_moodle_gets_a_worksheet_and_no_earlier_file_stays(grade):
    grade({"a/08_pad.cu": "// solved"})
    tables = grade(
        {
            "Zoë Ng_7_assignsubmission_file/08_pad.cu": "// over budget",
            "Default group_assignsubmission_file/08_pad.cu": "// solved",
        }
    )
    assert tables.keys() == {"grades.csv", gradebooks.WORKSHEET}
    assert tables[gradebooks.WORKSHEET] == [
        ["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)"],
        ["Participant 7", "Zoë Ng", f"{float(PAD) / 4:g}", PAD, "-"],
    ]


def test_gradescopes_ids_are_kept_and_a_group_is_no_copy(grade, capsys):
    def person(name, sid):
        return {":name": name, ":sid": sid, ":email": f"{sid}@example.org"}

    twice = person("Twice", "3")
    records = {
        "submission_1": {":submitters": [person("=A, B", "007"), twice]},
        "submission_2": {":submitters": [twice]},
    }
    files = {f"{key}/08_pad.cu": "// solved\nint same;" for key in records}
    tables = grade(files | {"submission_metadata.yml": json.dumps(records)})
    assert tables[gradebooks.CANVAS][2:] == [["'=A, B", "", "007", "007@example.org", "", PAD]]
    assert tables[gradebooks.MOODLE] == [
        ["Name", "ID number", "Email address", "08_pad"],
        ["'=A, B", "007", "007@example.org", PAD],
    ]
    assert "same code" not in capsys.readouterr().out


def test_anonymous_work_cannot_be_imported(grade):
    assert grade({"anon_Xy1z9_456_08_pad.cu": "// solved"}).keys() == {"grades.csv"}


def test_the_same_code_is_a_warning_that_no_student_sees(grade, tmp_path, capsys):
    skeleton = (material.shipped() / "kernels/exercises/08_pad.cu").read_text()
    files = {
        "ann/08_pad.cu": "// solved\nint x = 1;",
        "bob/08_pad (1).cu": "// solved\r\nint  x=1; /* mine */",
        "cy/08_pad.cu": "// solved\nint x = 2;",
        **{f"idle{n}/08_pad.cu": f"// not run\n{skeleton}" for n in "12"},
        **{f"own{n}/08_pad.cu": '// solved\n#include "k.cuh"' for n in "12"},
        **{f"own{n}/k.cuh": f"int k = {n};" for n in "12"},
    }
    grade(files)
    said = [line for line in capsys.readouterr().out.splitlines() if "same code" in line]
    assert said == ["Check: The same code for 08_pad: ann; bob."]
    with open(tmp_path / "grades.csv", encoding="utf-8-sig") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    assert [rows[name]["warnings"] for name in ("ann", "bob", "cy", "own1")] == list("1100")
    assert rows["ann"]["points"] == PAD
    assert "bob" not in (tmp_path / "feedback/ann.txt").read_text()


def test_only_the_report_has_what_is_withheld(grade, tmp_path):
    grade({"ann/08_pad.cu": "// over budget"})
    feedback = (tmp_path / "feedback/ann.txt").read_text()
    assert f"all: {float(PAD) / 4:g} of {PAD}" in feedback
    assert "case 77" not in feedback
    seed = seeds.of(material.shipped()).number
    assert f"case 77, seed {seed}" in (tmp_path / "grading-report.txt").read_text()


def test_the_seed_is_made_once_and_travels_with_the_course(tmp_path):
    first = seeds.of(tmp_path / "course")
    assert first.is_new
    assert str(first.number) not in first.describe()
    shutil.copytree(tmp_path / "course", tmp_path / "assistants")
    assert seeds.of(tmp_path / "assistants").number == first.number
    assert seeds.of(tmp_path / "another").number != first.number


@pytest.mark.parametrize("kind", ["read-only", "handout", "in the clone"])
def test_a_course_that_must_not_change_has_its_seed_elsewhere(
    kind, tmp_path, write, settings, monkeypatch
):
    course = write("{}", "course/" + (material.HANDOUT if kind == "handout" else "notes")).parent
    make = Path.mkdir

    def refuse(path, *mode, **options):
        if path.is_relative_to(course):
            raise OSError(errno.EROFS, "Read-only file system")
        make(path, *mode, **options)

    with monkeypatch.context() as patch:
        if kind == "read-only":
            patch.setattr(Path, "mkdir", refuse)
        if kind == "in the clone":
            patch.setattr(material, "shipped", lambda: tmp_path)
        first = seeds.of(course)
    assert first.file.is_relative_to(settings)
    assert seeds.of(course).number == first.number
    assert len(list(course.rglob("*"))) == 1


@pytest.mark.parametrize("text", ["", '{"format": 2, "seed": 5}', '{"format": 1, "seed": "5"}'])
def test_a_damaged_seed_is_never_replaced(text, tmp_path, write):
    file = write(text, f"course/{seeds.IN_A_COURSE}")
    with pytest.raises(HalolabError, match="damaged"):
        seeds.of(tmp_path / "course")
    assert file.read_text() == text
