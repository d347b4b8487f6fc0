import pytest

from tracetruth.support.errors import InputError
from tracetruth.workshop.roster import Person, folder_names, read_roster, told_apart


@pytest.fixture
def names_in(tmp_path):
    def read(text):
        (tmp_path / "roster.csv").write_bytes(text.encode("utf-8-sig"))
        return [person.name for person in told_apart(read_roster(tmp_path / "roster.csv"))]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Team North\nTeam South",
        "# Spring\r\n Team  North \r\n\r\nTeam South,\r\n",
        "NAME\nTeam North\nTeam South\n",
        "Spring class;;\n;;\nID;Full Name;Mark\n1;Team North;1,5\n;;\n2;Team South;2,5\n",
        "Last name,First name\nNorth,Team\nSouth,Team\n",
    ],
)
def test_rosters_as_people_save_them(names_in, text):
    assert names_in(text) == ["Team North", "Team South"]


def test_a_comma_in_a_list_of_names_is_part_of_the_name(names_in):
    assert names_in('North, Team\n"South, Team"\n') == ["North, Team", "South, Team"]


def test_equal_names_need_an_id(names_in):
    assert names_in("name,id\nTeam,07\nteam,08\nOther,09\n") == ["Team", "team (08)", "Other"]
    with pytest.raises(InputError, match=r"'[Tt]eam' twice"):
        names_in("Team\nteam\n")
    with pytest.raises(InputError, match=r"'[Tt]eam' twice"):
        names_in("name,id\nTeam,07\nTeam,07\n")


def test_names_and_folders_that_were_given_out_stay_with_their_owners():
    newcomer_first = [Person("Team", "08"), Person("Team", "07")]
    assert [each.name for each in told_apart(newcomer_first, [Person("Team", "07")])] == ["Team (08)", "Team"]
    assert folder_names(["../x", "X"], {"X": "x"}) == ["x-2", "x"]


@pytest.mark.parametrize("name", ["टीम हिंदी", "அணி தமிழ்", "ทีม น้ำ", "فَرِيق أَوَّل"])
def test_a_folder_keeps_its_vowel_signs(name):
    assert folder_names([name]) == [name.replace(" ", "-")]


@pytest.mark.parametrize(
    ("text", "words"), [("", "empty"), ("name\n", "at least one"), ("a;b\nc;d\n", "headed `name`")]
)
def test_unusable_rosters(names_in, text, words):
    with pytest.raises(InputError, match=words):
        names_in(text)


def test_folder_names_are_harmless_and_distinct():
    names = ["../x", "X", "<script>", "=1+1", "..", "CON", "Süd", "a" * 300]
    assert folder_names(names) == ["x", "x-2", "script", "1-1", "student", "student-con", "süd", "a" * 40]
