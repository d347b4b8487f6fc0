import csv
import json
import unicodedata

import pytest
from workshop_helpers import key_in

from tracetruth.support.errors import InputError
from tracetruth.workshop.grading import grade_workshop
from tracetruth.workshop.sheets import write_sheet

RIGHT = """exercise,question,answer
,student,Team North
1,problem,imbalance
1,region,solve
1,ranks,3, 4, 5
1,iterations,all
1,cost,10,5%
2,problem,nothing
"""


@pytest.fixture
def key(tmp_path):
    (tmp_path / "in").mkdir()
    return key_in(tmp_path, {"Team North": "team-north", "=1+1": "1-1", "Équipe Süd": "équipe-süd"})


def points(folder):
    return [(sheet.student, sheet.points) for sheet in grade_workshop(folder, folder / "in").sheets]


@pytest.mark.parametrize(
    "content",
    [
        RIGHT.encode(),
        RIGHT.upper().replace("\n", "\r\n").encode("utf-8-sig"),
        RIGHT.replace(",", "\t", 1000).replace("10\t5", "10.5").encode("utf-16"),
        ("My answers\n\n" + RIGHT.replace(",", " ; ").replace("10 ; 5", "10,5").replace("\n1", "\n\n1")).encode(),
        RIGHT.replace("\n1,", "\n,").replace(",problem,imb", "Exercise 1,Problem 1:,imb").encode(),
    ],
)
def test_a_sheet_as_people_save_it(key, tmp_path, content):
    (tmp_path / "in/sheet.csv").write_bytes(content)
    assert points(tmp_path)[0] == ("Team North", 20)


def test_broken_sheets_get_a_note_and_the_rest_are_marked(key, tmp_path, cli):
    (tmp_path / "in/good.csv").write_text(RIGHT)
    (tmp_path / "in/answers-1-1.xlsx").write_bytes(b"PK\3\4\0\0")
    (tmp_path / "in/empty.csv").write_text("")
    (tmp_path / "in/stranger.csv").write_text(RIGHT.replace("North", "West"))
    assert cli("workshop", "grade", tmp_path, tmp_path / "in", "--out", tmp_path / "marks").code == 0
    with (tmp_path / "marks/marks.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["student"], row["points"]) for row in rows[:3]] == [
        ("Team North", "20.0"),
        ("'=1+1", ""),
        ("Équipe Süd", ""),
    ]
    for row, words in zip(rows[1:], ["Save the sheet as CSV", "No sheet", "is empty", "Team West"], strict=True):
        assert words in row["notes"]
    assert "20 of 20 points" in (tmp_path / "marks/feedback/team-north.txt").read_text()


def test_a_sheet_without_a_name_is_known_by_its_file_or_folder(key, tmp_path):
    nameless = RIGHT.replace(",student,Team North\n", "")
    (tmp_path / "in/Team North (1).csv").write_text(nameless)
    as_on_a_mac = tmp_path / "in" / unicodedata.normalize("NFD", "équipe-süd")
    as_on_a_mac.mkdir()
    (as_on_a_mac / "answers.csv").write_text(nameless)
    assert points(tmp_path) == [("Team North", 20), ("=1+1", None), ("Équipe Süd", 20)]


def test_a_blank_sheet_gives_way_and_two_filled_ones_are_both_shown(key, tmp_path):
    write_sheet(key.students[0], key.workshop_id, tmp_path / "in")
    assert points(tmp_path)[0] == ("Team North", 0)
    (tmp_path / "in/first.csv").write_text(RIGHT)
    (tmp_path / "in/second.csv").write_text(RIGHT.replace("nothing", "delay"))
    first, second, *_ = grade_workshop(tmp_path, tmp_path / "in").sheets
    assert (first.points, second.points, first.notes) == (20, 10, ("This student has 2 sheets.",))


def test_feedback_is_named_like_the_students_own_pack(tmp_path):
    key = key_in(tmp_path, {"X": "x", "../x": "x-2"})
    write_sheet(key.students[1], key.workshop_id, tmp_path, solved=True)
    grade_workshop(tmp_path, tmp_path).write(tmp_path / "marks")
    assert [path.name for path in (tmp_path / "marks/feedback").iterdir()] == ["x-2.txt"]


def test_rows_that_were_passed_over_are_noted(key, tmp_path):
    (tmp_path / "in/sheet.csv").write_text(RIGHT + "1,colour,red\n1,region,update\n7,region,solve\n")
    sheet = grade_workshop(tmp_path, tmp_path / "in").sheets[0]
    assert sheet.points == 20
    assert [note[:12] for note in sheet.notes] == ["Line 9 is no", "Line 10 answ", "There is no "]


def test_a_sheet_from_another_workshop_is_not_marked(key, tmp_path):
    write_sheet(key.students[0], "w00000000", tmp_path / "in", solved=True)
    sheet = grade_workshop(tmp_path, tmp_path / "in").sheets[0]
    assert sheet.points is None
    assert "Use its own key" in sheet.notes[0]


def test_no_key_or_no_sheets_is_an_error(key, tmp_path):
    with pytest.raises(InputError, match="holds no key"):
        grade_workshop(tmp_path / "in", tmp_path)
    with pytest.raises(InputError, match="no answer sheets"):
        grade_workshop(tmp_path, tmp_path / "in")


@pytest.mark.parametrize(
    ("typed", "pack", "file", "owner"),
    [
        ("Beta Alpha", "p1", "answers-alpha-beta", "Alpha Beta"),
        ("Beta, Alpha", "", "sheet", "Alpha Beta"),
        ("Alpah B.", "p1", "sheet", "Alpha Beta"),
        ("", "", "Beta Alpha", "Alpha Beta"),
        ("", "", "upload_123_answers-alpha-beta (2)", "Alpha Beta"),
        ("Alpha", "p1", "answers-alpha", "Alpha"),
        ("Alpha", "p1", "answers-alpha-beta", None),
        ("Alpha", "p1", "sheet", None),
        ("Alpha", "", "answers-alpha-beta", None),
        ("Alpha Bta", "", "answers-alpha", None),
        ("", "", "Alpha Gamma", None),
        ("Alpha", "p9", "answers-alpha", None),
    ],
)
def test_a_sheet_in_doubt_has_a_note_and_nobody_is_guessed(tmp_path, typed, pack, file, owner):
    key_in(tmp_path, {"Alpha": "alpha", "Alpha Beta": "alpha-beta"})
    path = tmp_path / f"{file}.csv"
    path.write_text(RIGHT.replace("Team North", f'"{typed}"\n,pack,{pack}'))
    (sheet,) = (each for each in grade_workshop(tmp_path, path).sheets if each.path)
    assert sheet.notes
    assert (sheet.student, sheet.points) == (owner, 20) if owner else sheet.points is None


def test_a_key_of_the_first_format_gives_the_marks_that_it_gave(tmp_path):
    """Problem, region, iterations and cost are 8 of 10 points, even on the wrong rank."""
    cause = {"kind": "imbalance", "region": "solve", "ranks": [0], "iterations": [0, 7], "impact_s": 0.105}
    asked = {"questions": ["problem", "region", "ranks", "iterations", "cost"], "names": ["solve"], "runtime_s": 1}
    solution = {"number": 1, "title": "", "points": 10, "causes": [cause], "ranks": 8, "iterations": 8, **asked}
    student = {"name": "Team North", "folder": "team-north", "solutions": [solution]}
    old = {"format": 1, "version": "0.1.0", "title": "", "secret": "an-example-secret", "students": [student]}
    (tmp_path / "key.json").write_text(json.dumps(old))
    (tmp_path / "sheet.csv").write_text(RIGHT + ",workshop,w0e3d5abb\n,format,1\n")
    assert grade_workshop(tmp_path, tmp_path / "sheet.csv").sheets[0].points == 8
