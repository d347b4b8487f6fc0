import json
import re

import pytest

import tracetruth
from tracetruth.support.errors import InputError
from tracetruth.workshop.grading import grade_workshop
from tracetruth.workshop.material import bare_lines
from tracetruth.workshop.offers import offers_for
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
def quick(tmp_path, monkeypatch):
    monkeypatch.setattr("tracetruth.workshop.packs.FEWEST_FOR_ODDS", 2)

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
        assert counts == [0, *[1] * (len(counts) - 2), 2]

    def test_solved_sheets_get_full_marks_and_blank_ones_none(self, half_day):
        out, _ = half_day
        solved = grade_workshop(out, out.glob("teacher/*/*.csv"))
        assert [sheet.points for sheet in solved.sheets] == [solved.out_of] * 3
        assert [sheet.points for sheet in grade_workshop(out, out).sheets] == [0] * 3

    def test_a_pack_holds_no_secret_seed_or_truth(self, half_day):
        out, _ = half_day
        seeds = [json.loads(path.read_text())["seed"] for path in out.glob("teacher/x/*/truth.json")]
        files = [path for path in (out / "students/x").rglob("*") if path.is_file()]
        everything = b"".join(path.read_bytes() for path in files)
        for word in (SECRET, *map(str, seeds), "late_sender", "late sender", "impact", "by_nature"):
            assert word.encode() not in everything
        assert len(set(seeds)) == len(half_day[1].students[0].solutions)
        assert len({path.stat().st_mtime for path in files}) == 1

    def test_the_healthy_run_and_the_other_look_alike_from_outside(self, half_day):
        pack = half_day[0] / "students/x"
        folders = sorted(pack.glob("exercise-*"))[-2:]
        first, second = (sorted(path.relative_to(each) for path in each.rglob("*")) for each in folders)
        assert first == second
        sections = (pack / "handout.html").read_text().split("<section")[-2:]
        first, second = (re.sub(r"<ol .*?</ol>|\d+", "", each.split("</section>")[0], flags=re.S) for each in sections)
        assert first == second

    def test_line_numbers_point_into_the_listing(self, half_day):
        for number in ("01", "02", "04", "08"):
            folder = half_day[0] / f"students/x/exercise-{number}"
            regions = [each for each in tracetruth.read(folder / "data").definitions.regions if each.line]
            own = [each for each in regions if each.name.isidentifier() and each.name not in ("main", "omp_set_lock")]
            assert len(own) >= 3
            for region in own:
                assert f'"{region.name}"' in (folder / region.file).read_text().split("\n")[region.line - 1]

    def test_the_fixed_twin_is_faster_by_the_cost(self, half_day):
        out, key = half_day
        for solution in key.students[0].solutions[:5]:
            fixed = tracetruth.read(out / f"teacher/x/exercise-0{solution.number}/fixed")
            assert solution.runtime_s - fixed.runtime_s == pytest.approx(solution.causes[0].impact_s)

    def test_only_the_guided_exercise_shows_its_data(self, half_day):
        pack = half_day[0] / "students/x"
        guided, *others = (pack / "handout.html").read_text().split("<section")[1:]
        assert all(word in guided for word in ("<table", "<img", "It took"))
        assert not any(word in each for each in others for word in ("<table", "<img", "It took", "tracetruth replay"))
        assert {path.parent.name for path in pack.rglob("*.png")} == {"exercise-01"}

    def test_names_stay_text_and_links_stay_inside(self, half_day):
        out, _ = half_day
        assert sorted(path.name for path in (out / "students").iterdir()) == ["1-1", "script-alert-1-script", "x"]
        assert ",'=1+1\n" in (out / "students/1-1/answers-1-1.csv").read_text()
        for page in out.rglob("*.html"):
            assert "<script>alert" not in page.read_text()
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
    assert not any("<script" in page.read_text() for page in out.rglob("*.html") if page.stem != "timeline")
    assert (out / "students/student-01/exercise-01/timeline.html").read_text().count("<script>") == 1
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
        ("count = 2", "questions = ['problem', 'fix']", "fix needs a trace"),
        ('"halo"', '"hallo"', "Exercise 1.*no program 'hallo'"),
    ],
)
def test_a_bad_course_is_explained_and_leaves_nothing(quick, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        quick(1, text=QUICK.replace(old, new))
    assert [path.name for path in tmp_path.iterdir()] == ["course.toml"]


def filled_in(tmp_path, folder):
    """The student solves the sheet in their own pack."""
    sheet = tmp_path / f"out/students/{folder}/answers-{folder}.csv"
    sheet.write_bytes((tmp_path / "out/teacher" / folder / sheet.name).read_bytes())
    return sheet


@pytest.mark.parametrize(
    "again",
    [
        {"students": ["A"], "secret": None},
        {"students": ["B"]},
        {"students": ["A"], "text": QUICK.replace("ranks = 8", "ranks = 4").replace("count = 2", "count = 1")},
    ],
)
def test_sheets_that_were_handed_out_outlive_force(quick, tmp_path, again):
    quick(["A"])
    filled_in(tmp_path, "a")
    for _ in range(2):
        quick(**again, force=True)
    frame = grade_workshop(tmp_path / "out", tmp_path / "out/students").to_frame().set_index("student")
    assert frame.loc["A", ["points", "out_of"]].tolist() == [20, 20]


def test_a_damaged_key_is_not_replaced(quick, tmp_path):
    quick(1)
    (tmp_path / "out/teacher/key.json").write_text("{")
    with pytest.raises(InputError, match="only key"):
        quick(1, force=True)


@pytest.mark.parametrize(("roster", "out"), [("Team,8\nTeam,7", "out"), ("Team,7\nTeam,8", "elsewhere")])
def test_a_second_student_of_the_same_name_leaves_the_first_alone(quick, tmp_path, roster, out):
    (tmp_path / "roster.csv").write_text("name,id\nTeam,7\n")
    (first,) = quick(tmp_path / "roster.csv").students
    sheet = filled_in(tmp_path, "team")
    (tmp_path / "roster.csv").write_text(f"name,id\n{roster}\n")
    assert first in quick(tmp_path / "roster.csv", out, force=True).students
    marks = {each.student: each.points for each in grade_workshop(tmp_path / out, sheet).sheets}
    assert marks == {"Team": 20, "Team (8)": None}


def test_the_teacher_is_told_what_guessing_and_copying_earn(cli, tmp_path):
    """Without a cause, every student's answer is `nothing`."""
    (tmp_path / "course.toml").write_text(QUICK.split("[[exercise.variant]]")[0].replace("count = 2", ""))
    said = cli("workshop", "create", tmp_path / "course.toml", "--students", 1, "--workers", 1, "--out", tmp_path).out
    assert "guesses earns 100%, and a copied sheet 100%" in said
    assert "can be guessed in exercise 1" in said


def test_each_fix_on_offer_has_the_runtime_that_follows_by_hand():
    """In lockstep and without noise, an iteration lasts as long as its slowest rank."""
    shares = dict(
        zip(("sources", "assemble", "solve", "fluxes", "update", "residual"), (1, 1, 3, 1, 1, 1), strict=True)
    )
    program = {"name": "tracetruth.workshop.programs.heat:heat", "ranks": 4, "iterations": 2, "seconds": 0.1}
    slow = {"kind": "imbalance", "region": "residual", "ranks": [3], "factor": 5}
    tables = {"program": {**program, "shares": list(shares.values()), "nbytes": 0}, "noise": {"level": 0}}
    trace = tracetruth.simulate(tracetruth.Scenario({**tables, "cause": [slow]})).data
    offers = offers_for(trace, 1)
    for offer in offers:
        region, factor, ranks = re.fullmatch(r"Make `(\w+)` ([\d.]+) times as fast on (.*)", offer.text).groups()
        work = shares[region] * (2.5 if region == "residual" else 1) * (1 - 1 / float(factor))
        # Work before the exchange must be saved on all ranks. Rank 3 is 2 shares behind the others after it.
        late = {"all ranks": work, "ranks 0-1": 0, "ranks 2-3": min(work, 2)}
        saved = late[ranks] if region in ("fluxes", "update", "residual") or ranks == "all ranks" else 0
        assert offer.runtime_s == pytest.approx(2 * 0.1 * (9.5 - saved), rel=0.002)
    assert len(offers) == 6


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
