import csv
import io
import json

import pytest
from trace_helpers import Sketch

from tracetruth.formats.registry import write


def test_analyze_names_the_cause_its_place_and_its_symptom(cli, recordings):
    outcome = cli("analyze", recordings / "imbalance_barrier")
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out.startswith("1. imbalance in solve, rank 2, iterations 0-19: costs ")
    assert "MPI_Barrier (wait at barrier)" in outcome.out
    assert "timestep/solve" in outcome.out


def test_a_healthy_run_has_no_findings(cli, recordings):
    assert cli("analyze", recordings / "balanced").out.startswith("No findings.\n")
    assert json.loads(cli("analyze", recordings / "balanced", "--json").out)["findings"] == []


def test_no_findings_does_not_hide_where_the_time_went(cli, tmp_path):
    run = Sketch(2)
    for now in range(0, 40, 10):
        for rank in (0, 1):
            run[rank].region("solve", now, now + 2)
        run.collective("MPI_Alltoall", now + 2, now + 8).collective("MPI_Barrier", now + 8, now + 10)
    write(run.trace(), tmp_path)
    outcome = cli("analyze", tmp_path)
    assert outcome.out.startswith("No findings.")
    assert " 8 ms  20.0%  useful" in outcome.out
    assert "32 ms  80.0%  MPI transfer" in outcome.out


def test_the_least_impact_is_a_share_or_a_percentage(cli, recordings):
    outcomes = [
        cli("analyze", recordings / "imbalance_barrier", "--least-impact", each) for each in ("0.1", "90%", "7")
    ]
    assert [each.out[:12] for each in outcomes] == ["1. imbalance", "No findings.", ""]
    assert "least_impact is a share" in outcomes[2].err


def test_an_unknown_iteration_region_is_bad_input(cli, recordings):
    outcome = cli("analyze", recordings / "balanced", "--iteration-region", "timesteps")
    assert (outcome.code, outcome.out) == (2, "")
    assert "Did you mean 'timestep'" in outcome.err


def test_profile_prints_every_value_as_csv(cli, recordings):
    rows = list(csv.DictReader(io.StringIO(cli("profile", recordings / "late_sender", "--csv").out)))
    assert list(rows[0]) == ["metric", "callpath", "rank", "thread", "value"]
    (late,) = (row for row in rows if row["metric"] == "late_sender")
    assert (late["callpath"].split("/")[-1], late["rank"]) == ("MPI_Recv", "1")
    assert float(late["value"]) == pytest.approx(0.4, rel=0.01)


def test_the_profile_summary_has_the_efficiencies(cli, recordings):
    # Three ranks work 15 ms per iteration and one works 35 ms: 20 / 35.
    assert "load balance 57." in cli("profile", recordings / "imbalance_barrier").out


def test_other_peoples_traces_go_through_both_commands(cli, shared_data):
    for folder in sorted((shared_data / "public" / "otf2").iterdir()):
        for command in ("analyze", "profile"):
            outcome = cli(command, folder)
            assert outcome.code == 0
            assert ("GPU" in outcome.out) == ("cuda" in folder.name or "mi300" in folder.name)
