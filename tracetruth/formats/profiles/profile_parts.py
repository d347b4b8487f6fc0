"""What the readers and writers of profiles share."""

import re
import zlib

import numpy as np

from tracetruth.data.profile import Profile
from tracetruth.data.region_kinds import region_from_name as region_from_name
from tracetruth.support.errors import InputError
from tracetruth.support.limits import RANKS, UNPACKED_BYTES

GZIP_MAGIC = b"\x1f\x8b"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PIECE_BYTES = 1 << 24
# No counter gets near this, and squares of values below it cannot overflow.
_LARGEST_VALUE = 1e100


def xml_safe(text: str) -> str:
    return _NOT_IN_XML.sub("?", text)


def inflate(packed: bytes, source: str) -> bytes:
    """The content of a gzip file, unpacked piece by piece so that the limit holds."""
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    content = bytearray()
    try:
        while not stream.eof and (piece := stream.decompress(packed, _PIECE_BYTES)):
            UNPACKED_BYTES.check(len(content) + len(piece), source)
            content += piece
            packed = stream.unconsumed_tail
    except zlib.error as error:
        raise InputError(f"{source} is damaged: {error}. Copy or write it again.") from error
    if not stream.eof:
        raise InputError(f"{source} is cut off. Copy or write it again.")
    return bytes(content)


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
