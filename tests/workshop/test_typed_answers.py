import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workshop_helpers import IMBALANCE, solution

from tracetruth.data.finding import KINDS
from tracetruth.workshop import typed
from tracetruth.workshop.questions import QUESTIONS


@pytest.mark.parametrize("kind", KINDS)
def test_each_name_in_the_handout_means_its_own_kind(kind):
    assert typed.problems_in(kind) == typed.problems_in(kind.replace("_", " ").title()) == {kind}


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Load-Imbalance", {"imbalance"}),
        ("inbalance", {"imbalance"}),
        ("an imbalance, not a delay", {"imbalance"}),
        ("not a delay but an imbalance", {"imbalance"}),
        ("imbalance in every step", {"imbalance"}),
        ("imbalance (the others wait in the network)", {"imbalance"}),
        ("delay because of more work", {"delay"}),
        ("load is not balanced", {"imbalance"}),
        ("imbalance or delay", {"imbalance", "delay"}),
        ("contention (lock)", {"contention/lock"}),
        ("contention, lock", {"contention/lock"}),
        ("contention for memory", {"contention/memory"}),
        ("blocking", set()),
        ("serialisation", {"serialization"}),
        ("in every step one rank has more work", {"imbalance"}),
        ("stalls on remote memory", {"remote_memory"}),
        ("NUMA", {"remote_memory"}),
        ("the chain starts too late", {"critical_path_suspension"}),
        ("None", {"nothing"}),
        ("Nothing is wrong, just jitter", {"nothing"}),
        ("no problem", {"nothing"}),
        ("no imbalance", {"nothing"}),
        ("just noise", {"nothing"}),
        ("the run is healthy", {"nothing"}),
        ("nothing just jitter", {"nothing"}),
        ("fine-grained tasks", {"task_overhead"}),
        ("noise burst on rank 3", {"variability"}),
        ("ok so rank 3 has more work", {"imbalance"}),
        ("load imbalance, because the others stall", {"imbalance"}),
        ("slow because of a lock", {"contention/lock"}),
        ("imbalance of the critical path", {"critical_path_imbalance"}),
        ("no idea", set()),
        ("late sender", set()),
    ],
)
def test_problems(text, kinds):
    assert typed.problems_in(text) == kinds


@pytest.mark.parametrize(
    "text",
    [
        *("3-5", "Ranks 3 \N{EN DASH} 5", "rank 3 to rank 5", "3..5", "3, 4 and 5", "[3,4,5]", "r3 r4 r5", "'3-5"),
        *("3-5 (50% slower)", "3-5 of 8", "between 3 and 5", "all from 3 to 5"),
        *("05-Mar", "3-May", "03. Mai", "2026-03-05", "3/5/2026", "05.03.2026"),
    ],
)
def test_ways_to_write_three_to_five(text):
    assert typed.members_in(text, 8) == {3, 4, 5}


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("Rank 3", {3}),
        ("3.0", {3}),
        ("rank 3 in all iterations", {3}),
        ("ALL", {0, 1, 2, 3}),
        ("all 4", {0, 1, 2, 3}),
        ("all but 2", {0, 1, 3}),
        ("from 2", {2, 3}),
        ("2 to the end", {2, 3}),
        ("2+", {2, 3}),
        ("the slow one", set()),
    ],
)
def test_members(text, members):
    assert typed.members_in(text, 4) == members


@pytest.mark.parametrize(
    "text", ["12.5%", "about 12,5 %", "12.5", "0.125", "250 ms", "0,25 s", "10-15%", "250000 us", "250 msec", "1/8"]
)
def test_ways_to_write_an_eighth_of_two_seconds(text):
    assert typed.share_in(text, 2.0) == pytest.approx(0.125)


@pytest.mark.parametrize("text", ["800-1600", "between n=800 and n=1,600", "800,1600", "800 and 1.6k", "800; 1 600"])
def test_ways_to_write_an_interval(text):
    assert typed.values_in(text) == [800, 1600]


@pytest.mark.parametrize(
    ("text", "growth"),
    [
        ("p²", (2, False)),
        ("O(p**2)", (2, False)),
        ("3 + 0.2 * p^(2)", (2, False)),
        ("quadratically", (2, False)),
        ("p*sqrt(p)", (1.5, False)),
        ("p^(3/2)", (1.5, False)),
        ("1,5", (1.5, False)),
        ("p * log2(p)", (1, True)),
        ("n log n", (1, True)),
        ("p^2 in p", (2, False)),
        ("square root of p", (0.5, False)),
        ("superlinear", None),
        ("fast", None),
    ],
)
def test_growth(text, growth):
    assert typed.growth_in(text) == growth


@pytest.mark.parametrize("text", ["Mark_Cells()", "step/mark cells", "in mark_cells, line 3", "mark_cels"])
def test_ways_to_write_a_region(text):
    assert typed.names_in(text, ["cells_left", "mark_cells", "solve"]) == {"mark_cells"}


@settings(max_examples=100)
@given(st.text("0123456789 -.,/^%e()pns>;²", max_size=16) | st.text(max_size=16))
def test_any_text_earns_between_none_and_all(text):
    for question in QUESTIONS.values():
        cause = IMBALANCE.model_copy(update={"arrows": [("a", "b")], "lead": {"p": [2, 0]}, "between": (1, 2)})
        cause = cause.model_copy(update={"longest_visits_s": [(1, 2)]})
        asked = solution(cause, offers=[{"letter": "E", "text": "", "runtime_s": 1}])
        assert 0 <= (question.credit(text, cause, asked) or 0) <= 1
