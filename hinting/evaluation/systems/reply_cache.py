"""An endpoint's replies on disk, outside DVC's outputs, so that no request is paid for twice."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

CACHE_VARIABLE = "HINTING_REPLY_CACHE"
RequestBody = Mapping[str, object]


class Reply(NamedTuple):
    text: str
    hit_limit: bool
    is_filtered: bool
    """Whether a content filter or a refusal withheld some or all of the text."""
    served_model: str | None
    """The server's name for the model that replied, which may differ from the requested one."""


def get_cache_directory(project_root: Path) -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or project_root / ".reply_cache")


class ReplyCache:
    """Has one file for each request to `base_url`, so it needs no lock on a shared file system."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        # Under `dvc exp run --temp` or `--queue`, DVC_ROOT is the workspace that this one copies.
        self._directory = get_cache_directory(Path(os.environ.get("DVC_ROOT") or "."))
        self._directory.mkdir(parents=True, exist_ok=True)

    def read_reply(self, body: RequestBody) -> Reply | None:
        """Return None if the file is missing, or is not valid JSON after an interrupted write."""
        try:
            return Reply(**json.loads(self._get_path(body).read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write_reply(self, body: RequestBody, reply: Reply) -> None:
        # `atomic_write` has one temporary name for each path, and concurrent stages share paths.
        self._get_path(body).write_bytes(json.dumps(reply._asdict()).encode())

    def _get_path(self, body: RequestBody) -> Path:
        request = json.dumps([self._base_url, body], sort_keys=True)
        return self._directory / f"{hashlib.sha256(request.encode()).hexdigest()}.json"
