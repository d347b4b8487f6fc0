import pytest
from trace_helpers import Sketch

from tracetruth.data.events import Kind
from tracetruth.data.trace import TABLES
from tracetruth.model.time_profile import time_profile
from tracetruth.support.errors import InputError


def test_frames_name_regions_ranks_and_operations():
    run = Sketch(ranks=2, threads=2)
    run[0].enter("main", 0).send(1, 1, 2).leave("main", 9)
    run[1, 1].recv(0, 0, 3)
    trace = run.collective("MPI_Barrier", 4, 5).trace()
    visits = trace.frame("visits")
    assert visits[visits["rank"] == 0].callpath.tolist() == ["main", "main/MPI_Send", "main/MPI_Barrier"]
    message = trace.frame("messages").loc[0]
    assert (message.receiver, message.receiver_thread, message.communicator) == (1, 1, "MPI_COMM_WORLD")
    assert visits.region[message.receive_visit] == "MPI_Recv"
    assert trace.frame("collectives").operation.tolist() == ["barrier", "barrier"]
    assert trace.frame("events").loc[2, ["kind", "region"]].tolist() == ["send", "MPI_Send"]


@pytest.mark.parametrize("table", TABLES)
def test_an_empty_table_is_an_empty_frame(table):
    assert Sketch().trace().frame(table).empty


def test_an_unknown_table_lists_the_known_ones():
    with pytest.raises(InputError, match="Did you mean 'visits'"):
        Sketch().trace().frame("visit")


def test_counters_are_exclusive_in_the_profile():
    run = Sketch(ranks=2)
    for rank, start in enumerate((100, 5000)):
        line = run[rank].reading("ops", 0, start).enter("main", 0).reading("ops", 1, start + 10).enter("solve", 1)
        line.reading("ops", 2, start + 40).leave("solve", 2).reading("ops", 3, start + 45).leave("main", 3)
    assert time_profile(run.trace()).values["ops"].tolist() == [[15, 15], [30, 30]]


def test_a_task_that_moves_counts_on_each_thread_that_ran_it():
    run = Sketch(threads=2)
    team = run.team()
    run[0, 0].event(Kind.TASK_SWITCH, 0, team, 0, 1).enter("work", 0).event(Kind.TASK_SWITCH, 2, team, 0, 0)
    run[0, 1].event(Kind.TASK_SWITCH, 4, team, 0, 1).leave("work", 7)
    assert time_profile(run.trace()).values["time"].tolist() == [[0.002, 0.003]]
