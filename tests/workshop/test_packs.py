import json
import re
from pathlib import Path

import pytest

import tracetruth
from tracetruth.support.errors import InputError
from tracetruth.workshop.grading import grade_workshop
from tracetruth.workshop.listing import bare_lines
from tracetruth.workshop.packs import create_workshop

SECRET = "only for these tests"
NAMES = ["<script>alert(1)</script>", "=1+1", "../x"]
# Profiles need no pictures, and so build quickly.
QUICK = """
[[exercise]]
title = "<i>Slow?</i>"
story = "Look at `solve`."
count = 2
scenario = { program = { name = "halo", ranks = 8, iterations = 4 }, output = { data = "profile" } }
[[exercise.variant]]
[[exercise.variant]]
solution = "SPOILER"
cause = [{ kind = "imbalance", region = { pick = "any" }, ranks = { pick = 1 }, factor = 2 }]
"""


@pytest.fixture
def quick(tmp_path):
    def create(students, out="out", text=QUICK, **options):
        (tmp_path / "course.toml").write_text(text)
        options = {"secret": SECRET, "workers": 1} | options
        return create_workshop(tmp_path / "course.toml", students, tmp_path / out, **options)

    return create


@pytest.fixture(scope="module")
def half_day(tmp_path_factory):
    out = tmp_path_factory.mktemp("half-day")
    return out, create_workshop("half-day", NAMES, out, same=True, secret=SECRET, workers=1)


class TestTheShippedCourse:
    def test_it_has_one_healthy_run_and_one_with_two_causes(self, half_day):
        counts = sorted(len(solution.causes) for solution in half_day[1].students[0].solutions)
        assert counts == [0, *[1] * 11, 2]

    def test_solved_sheets_get_full_marks_and_blank_ones_none(self, half_day):
        out, _ = half_day
        assert [sheet.points for sheet in grade_workshop(out, out.glob("teacher/*/*.csv")).sheets] == [130] * 3
        assert [sheet.points for sheet in grade_workshop(out, out).sheets] == [0] * 3

    def test_a_pack_holds_no_secret_seed_or_truth(self, half_day):
        out, _ = half_day
        seeds = [json.loads(path.read_text())["seed"] for path in out.glob("teacher/x/*/truth.json")]
        files = [path for path in (out / "students/x").rglob("*") if path.is_file()]
        everything = b"".join(path.read_bytes() for path in files)
        for word in (SECRET, *map(str, seeds), "late_sender", "impact", "by_nature"):
            assert word.encode() not in everything
        assert len(set(seeds)) == 13
        assert len({path.stat().st_mtime for path in files}) == 1

    def test_the_healthy_run_and_the_other_look_alike_from_outside(self, half_day):
        pack = half_day[0] / "students/x"
        folders = [pack / "exercise-12", pack / "exercise-13"]
        first, second = (sorted(path.relative_to(each) for path in each.rglob("*")) for each in folders)
        assert first == second
        sections = (pack / "handout.html").read_text().split("<section")[-2:]
        first, second = (
            re.sub(r"<tbody>.*?</tbody>|[\d.]+", "", each.split("</section>")[0], flags=re.S) for each in sections
        )
        assert first == second

    def test_line_numbers_point_into_the_listing(self, half_day):
        for number in ("01", "03", "07"):
            folder = half_day[0] / f"students/x/exercise-{number}"
            regions = [each for each in tracetruth.read(folder / "data").definitions.regions if each.line]
            own = [each for each in regions if each.name.isidentifier() and each.name not in ("main", "omp_set_lock")]
            assert len(own) >= 3
            for region in own:
                assert f'"{region.name}"' in (folder / region.file).read_text().split("\n")[region.line - 1]

    def test_the_fixed_twin_is_faster_by_the_cost(self, half_day):
        out, key = half_day
        for solution in key.students[0].solutions[:4]:
            fixed = tracetruth.read(out / f"teacher/x/exercise-0{solution.number}/fixed")
            assert solution.runtime_s - fixed.runtime_s == pytest.approx(solution.causes[0].impact_s)

    def test_the_handouts_placement_fix_saves_the_cost(self, half_day, cli, monkeypatch):
        out, key = half_day
        monkeypatch.chdir(out / "students/x")
        commands = re.findall(r"tracetruth (replay exercise-08.*)", Path("handout.html").read_text())
        as_placed, block = (json.loads(cli(*command.split(), "--json").out)["runtime_s"] for command in commands)
        assert as_placed - block == pytest.approx(key.students[0].solutions[7].causes[0].impact_s, rel=0.1)

    def test_names_stay_text_and_links_stay_inside(self, half_day):
        out, _ = half_day
        assert sorted(path.name for path in (out / "students").iterdir()) == ["1-1", "script-alert-1-script", "x"]
        assert ",'=1+1\n" in (out / "students/1-1/answers-1-1.csv").read_text()
        for page in out.rglob("*.html"):
            assert "<script" not in page.read_text()
            for link in re.findall(r'(?:src|href)="(?!data:|#)([^"#]*)', page.read_text()):
                assert (page.parent / link).is_file()


def test_a_variant_depends_on_the_secret_and_the_name_alone(quick):
    first, second = quick(["A", "B"]).students
    assert first.solutions != second.solutions
    assert quick(["B"], "again").students[0].solutions == second.solutions
    assert quick(["B"], "other", secret=None).students[0].solutions != second.solutions


def test_workers_make_the_same_packs_and_deal_in_a_secret_order(quick, tmp_path):
    key = quick(8, workers=2)
    assert key.students[0] == quick(1, "alone").students[0]
    assert {tuple(len(each.causes) for each in student.solutions) for student in key.students} == {(0, 1), (1, 0)}
    handout = (tmp_path / "out/students/student-01/handout.html").read_text()
    assert "&lt;i&gt;Slow?" in handout
    assert "<code>solve</code>" in handout
    assert "SPOILER" not in handout
    assert "SPOILER" in (tmp_path / "out/teacher/student-01/solutions.html").read_text()


def test_a_region_named_like_markup_stays_text(quick, tmp_path):
    program = "task-chain", 'threads = 2, iterations = 2, fill = 0.3, chain = "<script>", filler = "=1+1"'
    quick(1, text='[[exercise]]\ntitle = "Chain"\nscenario.program = {{ name = "{}", {} }}'.format(*program))
    out = tmp_path / "out"
    assert not any("<script" in page.read_text() for page in out.rglob("*.html"))
    assert "&lt;script&gt;" in (out / "teacher/index.html").read_text()
    assert grade_workshop(out, out / "teacher/student-01").sheets[0].points == 10


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("count = 2", "count = 3", "only 2 variants"),
        ("count = 2", "level = 'simple'", r"not 'simple'\.$"),
        ("count = 2", "hint = []", "Did you mean 'hints'"),
        ("count = 2", "questions = ['rank']", "Did you mean 'ranks'"),
        ("count = 2", "count = 2\nquestions = ['region']", "answers none of the questions"),
        ("count = 2", "count = 2\ncost = [0.9, 1]", "in 60, a cause costs less than `cost` allows"),
        ('"halo"', '"hallo"', "Exercise 1.*no program 'hallo'"),
    ],
)
def test_a_bad_course_is_explained_and_leaves_nothing(quick, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        quick(1, text=QUICK.replace(old, new))
    assert [path.name for path in tmp_path.iterdir()] == ["course.toml"]


def test_a_key_is_not_replaced_unasked(quick):
    quick(1)
    with pytest.raises(InputError, match="already exists"):
        quick(1)


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "who takes part"), (["--students", 0], "1 or more"), (["--students", 1, "--secret", "1"], "guessed")],
)
def test_bad_options(cli, tmp_path, options, words):
    outcome = cli("workshop", "create", "--out", tmp_path, *options)
    assert outcome.code == 2
    assert words in outcome.err


def test_a_listing_keeps_its_line_numbers_and_drops_what_the_author_said():
    source = '''"""Spoiler."""
SIZE = 3  # Spoiler.
def _spoiler(): ...
@nature(_spoiler)
def program(mpi):
    """Spoiler."""
    return helper("#")
def helper(text):
    return SIZE
'''
    kept = {2: "SIZE = 3", 5: "def program(mpi):", 7: '    return helper("#")', 8: "def helper(text):"}
    assert bare_lines(source, "program") == (*(kept.get(number, "") for number in range(1, 9)), "    return SIZE")
