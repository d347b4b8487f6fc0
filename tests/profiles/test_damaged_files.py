"""Whatever happens to a file, reading it gives a profile that can be analysed, or an InputError."""

import gzip
import os
import random
import struct
from contextlib import suppress

import pytest
from profiles_helpers import make_profile, row

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.language import parse_rules, rule_texts
from tracetruth.formats.registry import read, write
from tracetruth.support.errors import InputError

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore::tracetruth.support.errors.TracetruthWarning"),
]

ROUNDS = int(os.environ.get("TRACETRUTH_FUZZ_ROUNDS", "120"))
TIME = {"main": [1, 1, 1, 1], "main/solve": [1, 2, 3, 9], "main/MPI_Barrier": [8, 7, 6, 0]}
PROFILE = make_profile(TIME, threads=2, visits=dict.fromkeys(TIME, 5))
SPLINTERS = [
    b"\0",
    b"\xff\xff\xff\x7f",
    b"-",
    b"9" * 30,
    b"nan",
    b"1e999",
    b'"',
    b"\n",
    b"<",
    b"(",
    b"{",
    b" => ",
    b"r2",
]


def packed_content():
    """One thread, on which main is called twice and takes 3 s."""

    def text(word):
        return struct.pack(">H", len(word)) + word.encode()

    def ints(*numbers):
        return struct.pack(f">{len(numbers)}i", *numbers)

    header = ints(0, 1) + text("n") + text("64") + ints(0)
    names = ints(1) + text("TIME") + ints(1) + text("TAU_USER") + ints(1) + text("main") + ints(1, 0, 0)
    thread = ints(1, 0, 0, 0, 1, 0) + struct.pack(">4d", 2, 0, 3e6, 3e6) + ints(0)
    return "PPK".encode("utf-16-be") + ints(2, 1, len(header)) + header + names + thread


def damaged(content, seed):
    chance = random.Random(seed)
    spots = [index for index, byte in enumerate(content) if byte]
    for _ in range(chance.randint(1, 3)):
        at = chance.choice(spots)
        splinter = chance.choice([*SPLINTERS, chance.randbytes(1), b"%d" % chance.randrange(10)])
        head, tail = content[:at], content[at:]
        replaced = head + splinter + tail[len(splinter) :]
        content = chance.choice([head, head + splinter + tail, head + tail[chance.randint(1, 30) :], *[replaced] * 4])
    return content


def refusals(path, format, versions):
    count = 0
    for content in versions:
        path.write_bytes(content)
        try:
            analyze(read(path, format=format))
        except InputError:
            count += 1
    return count


@pytest.mark.parametrize("format", ["cube", "tau", "profile-csv"])
def test_damaged_profiles(tmp_path, format):
    write(PROFILE, tmp_path, format=format)
    path = min(tmp_path.iterdir())
    whole = path.read_bytes()
    assert refusals(path, format, (damaged(whole, seed) for seed in range(ROUNDS))) > ROUNDS / 10


def test_damaged_packed_profiles(tmp_path):
    path = tmp_path / "run.ppk"
    path.write_bytes(gzip.compress(packed_content()))
    assert (row(read(path), "main"), row(read(path), "main", "visits"), read(path).metadata) == ([3], [2], {"n": "64"})
    inside = [gzip.compress(damaged(packed_content(), seed)) for seed in range(ROUNDS)]
    outside = [damaged(gzip.compress(packed_content(), mtime=0), seed) for seed in range(ROUNDS)]
    assert refusals(path, "ppk", inside + outside) > ROUNDS


def test_damaged_rules():
    whole, applied = "\n".join(rule_texts().values()).encode(), 0
    for seed in range(ROUNDS):
        with suppress(InputError):
            apply_rules(PROFILE, rules=parse_rules(damaged(whole, seed).decode(errors="replace")))
            applied += 1
    assert 0 < applied < ROUNDS


@pytest.mark.parametrize("format", ["cube", "tau"])
def test_a_truncated_file_is_refused_by_the_command(tmp_path, cli, format):
    write(PROFILE, tmp_path, format=format)
    path = min(tmp_path.iterdir())
    path.write_bytes(path.read_bytes().rstrip(b"\0")[:-20])
    outcome = cli("analyze", tmp_path)
    assert (outcome.code, "cut off" in outcome.err) == (2, True)


@pytest.mark.parametrize("format", ["cube", "tau", "profile-csv"])
@pytest.mark.parametrize("limit", ["RANKS", "NESTING", "UNPACKED_BYTES"])
def test_limits_hold(tmp_path, monkeypatch, format, limit):
    write(PROFILE, tmp_path, format=format)
    monkeypatch.setenv(f"TRACETRUTH_MAX_{limit}", "1")
    with pytest.raises(InputError, match=f"TRACETRUTH_MAX_{limit}"):
        read(tmp_path)


def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    (tmp_path / "big.ppk").write_bytes(gzip.compress(packed_content() + bytes(2_000_000)))
    monkeypatch.setenv("TRACETRUTH_MAX_UNPACKED_BYTES", "1e6")
    with pytest.raises(InputError, match="when unpacked"):
        read(tmp_path / "big.ppk")
