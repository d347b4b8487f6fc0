import pytest
from workshop_helpers import DELAY, IMBALANCE, solution

from tracetruth.data.truth import TrueCause
from tracetruth.workshop.key import Offer
from tracetruth.workshop.marking import mark_exercise, model_answers, odds_of

RIGHT = {"problem": "load imbalance", "region": "Solve", "ranks": "3-5", "iterations": "all", "cost": "10%"}
STALL = {"problem": "stall", "region": "update", "ranks": "Rank 1", "iterations": "7", "cost": "100 ms"}


@pytest.mark.parametrize(
    ("change", "points"),
    [
        ({}, 10),
        ({"region": "halo.py:21"}, 10),
        ({"problem": "delay"}, 7),
        ({"problem": "delay or imbalance"}, 8.5),
        ({"region": "assemble, solve, update"}, 8),
        ({"ranks": "all"}, 8.8),
        ({"ranks": ""}, 8),
        ({"iterations": "0-19"}, 9.5),
        ({"cost": "12%"}, 10),
        ({"cost": "14%"}, 9.5),
        ({"cost": "16%"}, 9),
        ({"problem": "delay", "region": "update"}, 0),
    ],
)
def test_partial_credit_under_a_key_of_the_first_format(change, points):
    assert mark_exercise([RIGHT | change], solution(IMBALANCE)).points == points


@pytest.mark.parametrize(
    ("claims", "points"),
    [
        ([RIGHT, STALL], 10),
        ([STALL, RIGHT], 10),
        ([STALL], 5),
        ([RIGHT, RIGHT], 5),
        ([{"problem": "none"}], 0),
        ([], 0),
    ],
)
def test_two_causes_share_the_points_in_any_order(claims, points):
    assert mark_exercise(claims, solution(IMBALANCE, DELAY)).points == points


def test_a_problem_too_many_costs_half_but_denying_a_second_is_free():
    assert mark_exercise([RIGHT, STALL], solution(IMBALANCE)).points == 5
    assert mark_exercise([RIGHT, {"problem": "no"}], solution(IMBALANCE)).points == 10


@pytest.mark.parametrize(
    ("claims", "points"),
    [([{"problem": "nothing", "cost": "0"}], 10), ([], 0), ([RIGHT], 0), ([{"problem": "nothing"}, RIGHT], 0)],
)
def test_a_healthy_run_must_be_called_healthy(claims, points):
    assert mark_exercise(claims, solution()).points == points


def test_an_iteration_counted_from_one_earns_half():
    marks = [mark_exercise([STALL | {"iterations": text}], solution(DELAY)).points for text in ("6", "7", "8")]
    assert marks == [9, 10, 9.5]


def test_the_onset_alone_describes_a_degradation():
    step = TrueCause(kind="degradation", iterations=(20, 39))
    asked = solution(step, questions=("iterations",))
    assert [mark_exercise([{"iterations": text}], asked).points for text in ("22", "30")] == [10, 5]


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("a, b -> c; c -> d; a -> d", 10),
        ("a->c, b->c, c->d, a->d", 10),
        ("a -> c, b -> c, a, c -> d", 10),
        ("a -> c -> d; c <- B; a → d", 10),
        ("a -> c; d -> c", 3.8),
        ("a -> c; b -> c; b -> d", 2.5),
        ("a, b, c, d -> a, b, c, d", 0),
    ],
)
def test_arrows(text, points):
    graph = TrueCause(arrows=["ac", "bc", "cd", "ad"])
    asked = solution(graph, questions=("arrows",), names=tuple("abcd"))
    assert mark_exercise([{"arrows": text}], asked).points == points


@pytest.mark.parametrize(("text", "points"), [("800 and 1600", 10), ("1600", 10), ("400-1600", 5), ("100-6400", 0)])
def test_a_switch(text, points):
    asked = solution(TrueCause(between=(800, 1600)), questions=("between",))
    assert mark_exercise([{"between": text}], asked).points == points


def test_the_key_to_a_switch_at_a_large_size_earns_full_marks():
    asked = solution(TrueCause(between=(2**20, 2**21)), questions=("between",))
    assert mark_exercise(model_answers(asked), asked).points == 10


@pytest.mark.parametrize(("text", "points"), [("p^2", 10), ("p^2 log p", 5), ("p^1.5", 5), ("linear", 0)])
def test_growth(text, points):
    asked = solution(TrueCause(lead={"p": [2, 0]}), questions=("growth",))
    assert mark_exercise([{"growth": text}], asked).points == points


def test_feedback_gives_the_right_answer_and_what_was_not_understood():
    mark = mark_exercise([RIGHT | {"ranks": "2", "cost": "a lot"}], solution(IMBALANCE))
    assert 'ranks: "2" is wrong. The key has "3-5".' in mark.feedback
    assert mark.unread == ("a lot",)


@pytest.mark.parametrize(
    ("change", "points"),
    [
        ({}, 10),
        ({"problem": "delay"}, 7),
        ({"ranks": "2"}, 0),
        ({"region": "update"}, 0),
        ({"region": "solve or update"}, 5),
        ({"ranks": "all", "cost": ""}, 3.4),
    ],
)
def test_a_cause_counts_as_far_as_it_is_placed(change, points):
    assert mark_exercise([RIGHT | change], solution(IMBALANCE, place_first=True)).points == points


@pytest.mark.parametrize(
    ("fix", "runtime", "points"),
    [
        ("B", "1.6 s", 9),
        ("fix b, a faster solver", "1,650 ms", 9),
        ("(B)", "1600", 9),
        ("B", "1.75 s", 7),
        ("B", "2 s", 5),
        ("B", "80%", 5),
        ("A or B", "1.6 s", 6),
        ("A", "1.6 s", 3),
    ],
)
def test_the_best_fix_saves_400_ms_of_2_s(fix, runtime, points):
    """Of 9 points, `nothing` has 3, the fix 2 and the runtime 4."""
    offers = [Offer(letter="A", text="", runtime_s=1.9), Offer(letter="B", text="", runtime_s=1.6)]
    asked = solution(points=9, questions=("problem", "fix", "runtime"), offers=offers, place_first=True)
    assert mark_exercise([{"problem": "nothing", "fix": fix, "runtime": runtime}], asked).points == points


@pytest.mark.parametrize(("text", "points"), [("505 ms", 10), ("0,495 s", 10), ("560", 5), ("400 ms", 0)])
def test_the_evidence_is_a_visit_from_500_to_600_ms(text, points):
    asked = solution(TrueCause(longest_visits_s=[[0.5, 0.6]]), questions=("evidence",))
    assert mark_exercise([{"evidence": text}], asked).points == points


def test_the_odds_of_three_equal_variants_and_two_others():
    """One of the three matches 2 of its 4 neighbours, and each of the two matches none."""
    variants = [solution(DELAY.model_copy(update={"ranks": (rank,)}), place_first=True) for rank in (1, 1, 1, 2, 3)]
    odds = odds_of(variants)
    assert (odds.guess, odds.copying) == (0.5, 0.3)
