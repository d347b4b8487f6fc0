"""Profiles as Score-P's and TAU's other modes write them, made after their source."""

import gzip
import io
import struct
import tarfile
import tracemalloc
import zlib
from xml.sax.saxutils import escape

import numpy as np
import pytest
from profiles_helpers import cells, make_profile, row

from tracetruth import analyze, read, write
from tracetruth.data.profile import summed_profile
from tracetruth.support.errors import InputError, TracetruthWarning

pytestmark = pytest.mark.filterwarnings("ignore:The threads spend")

PARALLEL = [("main", "compiler", "function"), ("!$omp parallel @a.c:3", "openmp", "parallel")]
TEAM = [*PARALLEL, ("solve", "compiler", "function"), ("!$omp implicit barrier @a.c:9", "openmp", "implicit barrier")]
KEY_THREADS = ["master thread", "fastest thread", "slowest thread", "aggregated worker threads"]
TUPLE = np.dtype("<u4,<f8,<f8,<f8,<f8")


def archive(path, members):
    with tarfile.open(path, "w") as file:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))
    return path


def cubex(folder, regions, ranks, **metrics):
    """The last two regions are siblings, the others a chain. A rank lists its locations as `name` or `name:type`."""
    members, xml = {}, "<cube><metrics>"
    for number, (name, values) in enumerate(metrics.items()):
        values = np.asarray(values, getattr(values, "dtype", float))
        xml += f'<metric id="{number}" type="EXCLUSIVE"><uniq_name>{name}</uniq_name><uom>sec</uom>'
        xml += f"<dtype>{'TAU_ATOMIC' if values.dtype == TUPLE else 'DOUBLE'}</dtype></metric>"
        members[f"{number}.index"] = b"CUBEX.INDEX" + struct.pack("<ihb", 1, 0, 0)
        members[f"{number}.data"] = b"CUBEX.DATA" + values.tobytes()
    xml += "</metrics><program>"
    for number, (name, paradigm, role) in enumerate(regions):
        xml += f'<region id="{number}"><name>{name}</name><paradigm>{paradigm}</paradigm><role>{role}</role></region>'
    chain = len(regions) - 2
    xml += "".join(f'<cnode calleeId="{each}"{"/" * (each >= chain)}>' for each in range(len(regions)))
    xml += "</cnode>" * chain + "</program><system><systemtreenode>"
    column = 0
    for rank, locations in enumerate(ranks):
        xml += f"<locationgroup><rank>{rank}</rank>"
        for thread, (name, _, sort) in enumerate(location.partition(":") for location in locations):
            xml += f'<location Id="{column}"><name>{name}</name><rank>{thread}</rank><type>{sort}</type></location>'
            column += 1
        xml += "</locationgroup>"
    return archive(folder / "p.cubex", members | {"anchor.xml": f"{xml}</systemtreenode></system></cube>".encode()})


def test_key_threads_of_a_balanced_team_are_sixteen_equal_threads(tmp_path):
    path = cubex(tmp_path, TEAM, [KEY_THREADS], time=[[0.01, 0, 0, 0], [0] * 4, [10, 10, 10, 130], [1, 1, 1, 13]])
    assert row(read(path), "main/!$omp parallel @a.c:3/solve") == [10] * 16
    assert analyze(path) == []


def test_the_slowest_of_key_threads_is_an_imbalance_of_no_known_thread(tmp_path):
    time, counts = [[0] * 4, [0] * 4, [10, 10, 18, 50], [8, 8, 0, 40]], [[1, 0, 0, 0], *[[1, 1, 1, 5]] * 3]
    (finding,) = analyze(cubex(tmp_path, TEAM, [KEY_THREADS], time=time, **{"number of threads": counts}))
    assert (finding.region, finding.threads, finding.impact_s) == ("solve", None, pytest.approx(18 - 88 / 8))


@pytest.mark.parametrize("as_tuples", [False, True])
def test_serial_code_shows_in_a_sum_of_all_threads(tmp_path, as_tuples):
    time, counts = [[4], [0], [40], [0]], [[1], [4], [4], [4]]
    tuples = np.array([[(count, 0, 0, total, 0)] for (total,), (count,) in zip(time, counts, strict=True)], TUPLE)
    metrics = {"time": tuples} if as_tuples else {"time": time, "num_threads": counts}
    (finding,) = analyze(cubex(tmp_path, TEAM, [["aggregated threads"]], **metrics))
    assert (finding.kind, finding.region, finding.impact_s) == ("serialization", "main", 3)


def test_clusters_of_threads_are_taken_apart(tmp_path):
    time, counts = [[1, 0], [0, 0], [10, 30], [0, 0]], [[1, 0], *[[1, 3]] * 3]
    profile = read(cubex(tmp_path, TEAM, [["cluster 0", "cluster 1"]], time=time, num_threads=counts))
    assert profile.values["time"].sum(axis=0).tolist() == [11, 10, 10, 10]


def test_a_metric_location_is_no_thread_and_its_values_go_to_its_rank(tmp_path):
    regions = [PARALLEL[0], TEAM[2], ("MPI_Allreduce", "mpi", "all2all")]
    time, energy = [[0] * 4, [10, 0, 10, 0], [1, 0, 1, 0]], [[0, 7, 0, 8], [0] * 4, [0] * 4]
    profile = read(cubex(tmp_path, regions, [["Master thread", "energy:metric"]] * 2, time=time, energy=energy))
    assert (row(profile, "main/solve"), row(profile, "main", "energy")) == ([10, 10], [7, 8])


@pytest.mark.parametrize(
    ("work", "region"), [(("stencil", "kokkos", "parallel"), "stencil"), (("cuCtxSynchronize", "cuda", "wrapper"), "f")]
)
def test_an_imbalance_in_kernels_shows_in_a_profile(tmp_path, work, region):
    regions = [("f", "compiler", "function"), work, ("MPI_Allreduce", "mpi", "all2all")]
    time = [[0] * 6, [10, 0, 16, 0, 10, 0], [6, 0, 0, 0, 6, 0]]
    (finding,) = analyze(cubex(tmp_path, regions, [["Master thread", "CUDA:accelerator"]] * 3, time=time))
    assert (finding.region, finding.ranks, finding.impact_s) == (region, (1,), 4)


def test_an_anchor_that_unpacks_to_gigabytes_is_refused_in_little_memory(tmp_path):
    packer = zlib.compressobj(wbits=31)
    start, piece = (packer.compress(text) + packer.flush(zlib.Z_FULL_FLUSH) for text in (b"<cube>", b" " * 2**20))
    path = archive(tmp_path / "huge.cubex", {"anchor.xml": start + piece * 10_000})
    tracemalloc.start()
    with pytest.raises(InputError, match="TRACETRUTH_MAX_GZIP_RATIO"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def snapshot(rank, *solve_us, events=True):
    key, timers = f"{rank}.0.0.77", {"main": "TAU_USER", "main => apply_damping<T>": "TAU_CALLPATH | MPI"}
    named = "".join(
        f'<event id="{number}"><name>{escape(name)} </name><group>{group}</group></event>'
        for number, (name, group) in enumerate(timers.items())
    )
    shared = f'<profile_xml><definitions thread="*">{named}</definitions></profile_xml>' * (not events and not rank)
    text = f'{shared}<profile_xml><thread id="{key}" node="{rank}" context="0" thread="0"/><definitions thread="{key}">'
    text += f'<metric id="0"><name>TIME</name></metric>{named * events}</definitions></profile_xml>'
    for us in solve_us:
        table = f'<interval_data metrics="0 ">\n0 1 9 0 {us}\n1 9 0 {us} {us}\n</interval_data>'
        text += f'<profile_xml><profile thread="{key}">{table}</profile></profile_xml>\n'
    return text


@pytest.mark.parametrize("name", ["tauprofile.xml", "tauprofile.xml.gz", "renamed"])
def test_a_merged_tau_profile_is_diagnosed(tmp_path, name):
    content = "".join(snapshot(rank, us, events=False) for rank, us in enumerate([1e6, 3e6])).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    (finding,) = analyze(tmp_path / name)
    assert (finding.kind, finding.region, finding.ranks, finding.impact_s) == ("imbalance", "apply_damping<T>", (1,), 1)


def test_the_last_snapshot_of_each_thread_counts(tmp_path):
    for rank in range(2):
        (tmp_path / f"snapshot.{rank}.0.0").write_text(snapshot(rank, 1e6, 2e6 + rank * 1e6))
    assert row(read(tmp_path), "main/apply_damping<T>") == [2, 3]
    (tmp_path / "snapshot.1.0.0").write_text(snapshot(1, 1e6)[:-30])
    with pytest.raises(InputError, match=r"snapshot\.1\.0\.0 is cut off"):
        read(tmp_path)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_without_its_tau_file_is_named(tmp_path, rank):
    write(make_profile({"main": [1, 2, 3]}), tmp_path, format="tau")
    (tmp_path / f"profile.{rank}.0.0").unlink()
    with pytest.warns(TracetruthWarning, match=f"rank {rank} is missing"):
        read(tmp_path)


def test_sampled_time_is_written_with_a_call_because_paraprof_skips_timers_without(tmp_path):
    write(make_profile({"main": 1, "main/f (sampled)": 9}, visits={"main": 1}), tmp_path, format="tau")
    assert '"f (sampled)" 1 0 9000000 9000000' in (tmp_path / "profile.0.0.0").read_text()


@pytest.mark.parametrize("name", ["a => b", "a\\", "a\\/b", "a\\=>b", "=> b", "operator/=", "C:\\new"])
def test_a_name_with_a_separator_stays_one_region_in_a_table(tmp_path, name):
    profile = summed_profile([("main", name, name)], make_profile({"a": 1}).locations, {"time": np.ones((1, 1))})
    write(profile, tmp_path, format="profile-csv")
    assert (read(tmp_path).callpaths, cells(read(tmp_path))) == (profile.callpaths, cells(profile))
