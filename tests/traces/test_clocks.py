import numpy as np
import otf2
import pytest
from trace_helpers import Sketch

from tracetruth.assembly.clocks import corrected
from tracetruth.data.events import Kind
from tracetruth.formats.registry import read, write
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.programs.halo import halo
from tracetruth.support.errors import TracetruthWarning


def neighbours_only(mpi):
    for _ in mpi.iterations(30):
        yield from mpi.compute("work", 0.02 if mpi.rank == 1 else 0.01)
        requests = [mpi.irecv(peer) for peer in mpi.neighbours()]
        yield from mpi.waitall(requests + [mpi.isend(peer, 8) for peer in mpi.neighbours()])


def simulated(program):
    return run(Setup(program, 9, noise=Noise())).trace


def error_ms(trace, truth):
    return np.ptp(trace.events.time_ns - truth.events.time_ns) / 1e6


def test_a_receive_tens_of_microseconds_early_is_left_alone():
    sketch = Sketch(ranks=2)
    sketch[0].send(1, 10, 11)
    sketch[1].recv(0, 0, 9.95)
    trace = sketch.trace()
    assert corrected(trace) is trace


def test_a_barrier_shows_the_skew():
    sketch = Sketch(ranks=2).collective("MPI_Barrier", enters=[0, 49], leaves=[10, 50])
    with pytest.warns(TracetruthWarning, match="up to 40 ms"):
        visits = corrected(sketch.trace()).visits
    assert visits.enter_ns.tolist() == [0, 9_000_000]


def test_a_late_exit_from_one_of_two_barriers_is_not_taken_for_skew():
    sketch = Sketch(ranks=2).collective("MPI_Barrier", enters=[10, 50], leaves=[10, 54])
    sketch.collective("MPI_Barrier", enters=[20, 60], leaves=[20, 60])
    with pytest.warns(TracetruthWarning, match="up to 40 ms"):
        corrected(sketch.trace())


@pytest.mark.parametrize("program", [halo, neighbours_only])
def test_skew_is_found_from_collectives_or_from_messages_alone(program):
    truth = simulated(program)
    skewed = Flaws(clock_skew_s=0.05).apply(truth, seed=1)
    assert error_ms(skewed, truth) > 20
    with pytest.warns(TracetruthWarning, match="corrected"):
        assert error_ms(corrected(skewed), truth) < 0.2


def test_drift_is_found():
    truth = simulated(halo)
    drifting = Flaws(clock_drift_ppm=2000).apply(truth, seed=1)
    with pytest.warns(TracetruthWarning, match="corrected"):
        trace = corrected(drifting)
    exits_ns = [each.events.time_ns[each.collectives.end_event[-9:]] for each in (drifting, trace)]
    assert np.ptp(exits_ns[0]) > 2_000_000
    assert np.ptp(exits_ns[1]) < 50_000


def test_lost_records_do_not_pass_for_bad_clocks():
    flawed = Flaws(lost_records=0.1).apply(simulated(halo), seed=1)
    assert corrected(flawed) is flawed


def test_flaws_depend_on_the_seed_alone():
    truth, flaws = simulated(halo), Flaws(clock_skew_s=0.01, lost_records=0.1)
    assert flaws.apply(truth, 1) == flaws.apply(truth, 1) != flaws.apply(truth, 2)
    assert len(flaws.apply(truth, 1).unmended) == pytest.approx(0.9 * len(truth.events), rel=0.01)
    assert Flaws().apply(truth, 1) is truth


def test_a_truncated_trace_has_open_regions_in_the_file_and_reads_back_mended(tmp_path):
    sketch = Sketch()
    sketch[0].enter("main", 0).region("solve", 1, 4).region("solve", 5, 9).leave("main", 10)
    flawed = Flaws(truncate_at=0.6).apply(sketch.trace(), seed=1)
    write(flawed, tmp_path)
    with otf2.reader.open(str(tmp_path / "traces.otf2")) as archive:
        assert [type(event).__name__ for _, event in archive.events] == ["Enter", "Enter", "Leave", "Enter"]
    assert read(tmp_path) == flawed
    assert len(flawed.events.of_kind(Kind.LEAVE)) == 3


@pytest.mark.parametrize("name", ["mpi01", "omp00", "omp06"])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_real_trace_with_every_flaw_reads_back(recordings, tmp_path, name, seed):
    flaws = Flaws(clock_skew_s=0.05, clock_drift_ppm=100, lost_records=0.1, truncate_at=0.8)
    flawed = flaws.apply(read(recordings / name), seed)
    write(flawed, tmp_path)
    assert read(tmp_path) == flawed
