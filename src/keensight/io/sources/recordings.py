"""Which recordings a command has been given."""

import os
from collections.abc import Sequence
from pathlib import Path

from keensight.core.errors import SourceError
from keensight.io.bags.bag import storage_files
from keensight.io.files import user_path
from keensight.io.sources.addresses import is_live
from keensight.io.sources.contents import list_contents

MAX_RECORDINGS = 10_000


def list_recordings(sources: Sequence[str | os.PathLike[str]]) -> tuple[list[Path], list[str]] | None:
    """Each recording, and what lies beside them and is not searched. None for one source that stands by itself."""
    if any(is_live(os.fspath(source)) for source in sources):
        if len(sources) > 1:
            raise SourceError("A live stream never ends, so it cannot be one of several sources. Run it by itself.")
        return None
    paths: list[Path] = []
    notes: list[str] = []
    for path in map(user_path, sources):
        inside = _recordings_in(path)
        if inside is None and len(sources) == 1:
            return None
        paths += inside[0] if inside else [path]
        notes += inside[1] if inside else []
    if len(paths) > MAX_RECORDINGS:
        raise SourceError(f"There are {len(paths):,} recordings, and the limit is {MAX_RECORDINGS:,}. Give fewer.")
    return list({os.path.realpath(path): Path(os.path.abspath(path)) for path in paths}.values()), notes  # noqa: PTH100


def _recordings_in(path: Path) -> tuple[list[Path], list[str]] | None:
    """None for a file, a bag, or a folder with photos, such as a drone's card: each of those is one source."""
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return None
    contents = list_contents(path)
    if contents.photos or not (contents.videos or set(contents.bags) - {path}):
        return None
    loose = storage_files(path) if path in contents.bags else []
    return [*contents.videos, *loose, *(bag for bag in contents.bags if bag != path)], contents.notes
