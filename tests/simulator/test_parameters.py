from tracetruth.simulator.program import PROGRAMS, checked_parameters


def test_a_programs_fixed_words_may_be_in_any_letter_case():
    assert checked_parameters(PROGRAMS.find("particles"), {"migration": " Owner"}) == {"migration": "owner"}
