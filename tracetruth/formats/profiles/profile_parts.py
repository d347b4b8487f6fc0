"""What the readers and writers of profiles share."""

import gzip
import io
import re
import warnings
import zlib

import numpy as np

from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import RANKS, UNPACKED_BYTES, Limit
from tracetruth.support.wording import numbered

GZIP_MAGIC = b"\x1f\x8b"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PIECE_BYTES = 1 << 24
# Parsed text takes ten times its size in memory. Real files pack to a fiftieth at best.
_GZIP_BYTES = Limit("bytes when unpacked", "TRACETRUTH_MAX_GZIP_BYTES", 1 << 29)
_GZIP_RATIO = Limit("unpacked bytes for each packed one", "TRACETRUTH_MAX_GZIP_RATIO", 200)
_ANY_RATIO_UP_TO_BYTES = 1 << 25
# No counter gets near this, and squares of values below it cannot overflow.
_LARGEST_VALUE = 1e100


def xml_safe(text: str) -> str:
    return _NOT_IN_XML.sub("?", text)


def inflate(packed: bytes, source: str) -> bytes:
    """The content of a gzip file. It is first measured piece by piece, so one past the limits takes no memory."""
    file, size = io.BytesIO(packed), 0
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            while piece := stream.read(_PIECE_BYTES):
                size += len(piece)
                for limit in (UNPACKED_BYTES, _GZIP_BYTES):
                    limit.check(size, f"The first part of {source} alone")
                if size > _ANY_RATIO_UP_TO_BYTES:
                    _GZIP_RATIO.check(size // file.tell(), source)
        return gzip.decompress(packed)
    except EOFError:
        raise InputError(f"{source} is cut off. Copy or write it again.") from None
    except (zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{source} is damaged: {error}. Copy or write it again.") from error


def check_size(metrics: int, callpaths: int, locations: int, source: str) -> None:
    """Refuse a profile whose tables would pass the limits, before they are allocated."""
    RANKS.check(locations, source)
    UNPACKED_BYTES.check(8 * metrics * callpaths * locations, source)


def checked(profile: Profile, source: str) -> Profile:
    """The profile, if it holds something and all of it is numbers."""
    if not (profile.values and profile.callpaths and profile.locations):
        raise InputError(f"{source} holds no measurements.")
    for metric, values in profile.values.items():
        if not (np.abs(values) < _LARGEST_VALUE).all():
            raise InputError(f"{source} is damaged: the metric {metric} has values that are not numbers or too large.")
    return profile


def warn_of_missing_ranks(profile: Profile, source: str, first: int | None = None) -> None:
    """For a format whose ranks can get lost one by one. They count from `first`, or else from the lowest one there."""
    ranks = {location.rank for location in profile.locations}
    RANKS.check(max(ranks), source)
    if missing := sorted(set(range(min(ranks) if first is None else first, max(ranks))) - ranks):
        who = f"{numbered('rank', missing)} {'is' if len(missing) == 1 else 'are'}"
        warnings.warn(f"In {source}, {who} missing. A cause there cannot be found.", TracetruthWarning, stacklevel=2)
