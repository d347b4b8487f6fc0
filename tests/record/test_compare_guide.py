"""The steps of docs/compare.md: from `record` to a failed check that names the function."""

from pathlib import Path

HEAT = Path(__file__).resolve().parents[2] / "examples" / "compare" / "heat.c"


def test_the_gate_names_the_function_that_a_change_made_slower(built, cli, tmp_path):
    for version, flags in (("before", ()), ("after", ("-DCHANGED",))):
        program = built("mpicc", str(HEAT), "-O2", "-finstrument-functions", "-Wl,--no-as-needed,-lm", *flags)
        assert cli("record", "--out", tmp_path / version / "1", "--", "mpirun", "-np", "2", program).code == 0
    outcome = cli("compare", tmp_path / "before", tmp_path / "after", "--fail-above", "5%")
    assert outcome.code == 1 and "See residual" in outcome.out
