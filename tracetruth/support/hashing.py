"""Names for content, which are the same on every machine."""

import hashlib
import json
from pathlib import Path
from typing import Any

HASH_DIGITS = 16


def content_hash(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, default=str).encode()).hexdigest()[:HASH_DIGITS]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
