"""What a repository holds at one commit: the size and hash of each file."""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from local_inference.core.errors import ModelLoadError
from local_inference.delivery.errors import DownloadError, TransientError
from local_inference.delivery.fields import problem_text
from local_inference.delivery.hub.settings import address, client_settings, not_cached, through_endpoint
from local_inference.delivery.names import DIGEST
from local_inference.delivery.network import Network
from local_inference.delivery.transport import shown
from local_inference.delivery.verify import Expected, is_web_page

T = TypeVar("T")

_MAX_PAGE_BYTES = 16 * 2**20
_MAX_PAGES = 50


class Listing(NamedTuple):
    """The files of a commit. Unless `is_whole`, these are only the ones that the client's cache happens to have."""

    repo: str
    revision: str
    files: Sequence[Expected]
    is_whole: bool = True


class _Revision(BaseModel):
    sha: str = Field(pattern=DIGEST)


class _TreeEntry(BaseModel):
    type: str
    path: str
    size: NonNegativeInt = 0
    # A gated repository lists its files to anyone, with the hashes starred out.
    digest: str = Field(validation_alias=AliasChoices(AliasPath("lfs", "oid"), "oid"))


def _ask(network: Network, url: str, shape: type[T]) -> tuple[T, str | None]:
    body, next_page = network.retrying(lambda: network.document(url, _MAX_PAGE_BYTES))
    try:
        return TypeAdapter(shape).validate_json(body), next_page
    except ValidationError as error:
        what = "a web page (the network may want a sign-in)" if is_web_page(body) else problem_text(error)
        raise DownloadError(f"{shown(url)} did not answer as the hub does: {what}.") from None


def with_listing(repo: str, revision: str | None, network: Network, use: Callable[[Listing], T]) -> T:
    """Hands `use` the files at `revision`, or else on the main branch, from the hub or else from its client's cache."""
    if client_settings().HF_HUB_OFFLINE:
        return use(_list_cached(repo, revision))
    try:
        return use(_list_online(repo, revision, network))
    except DownloadError as error:
        # The hub is out of reach, and its own client would use the cache too.
        if isinstance(error.__cause__, TransientError):
            with suppress(ModelLoadError):
                return use(_list_cached(repo, revision))
        raise


def _list_online(repo: str, revision: str | None, network: Network) -> Listing:
    """Asks the hub.

    The client's `list_repo_tree` cannot do this for us. It ignores REQUESTS_CA_BUNDLE, cannot be stopped while it
    waits, and follows any number of pages to any host, with the token.
    """
    revision = revision or _ask(network, address(f"api/models/{repo}/revision/main"), _Revision)[0].sha
    url = address(f"api/models/{repo}/tree/{revision}?recursive=true")
    files = []
    for _ in range(_MAX_PAGES):
        entries, next_page = _ask(network, url, list[_TreeEntry])
        files += [Expected(entry.path, entry.size, entry.digest) for entry in entries if entry.type == "file"]
        if not next_page:
            return Listing(repo, revision, files)
        # A mirror passes on the hub's own links.
        url = through_endpoint(next_page)
    raise DownloadError(f"{repo} has too many files to list.")


def cached_snapshot(repo: str, revision: str | None) -> Path:
    """The folder in which the hub's client keeps what it has of a commit or the main branch. Its name is the commit."""
    from huggingface_hub import snapshot_download

    try:
        # With every file ignored, the client does not mind that some are missing.
        return Path(snapshot_download(repo, revision=revision, local_files_only=True, ignore_patterns="*"))
    except (FileNotFoundError, ValueError):
        raise not_cached(repo) from None


def _list_cached(repo: str, revision: str | None) -> Listing:
    """Reads the client's cache, where a file is a link to a blob that is named by its hash. Others have no hash."""
    snapshot = cached_snapshot(repo, revision)
    files = {path.relative_to(snapshot).as_posix(): path for path in snapshot.rglob("*") if path.is_file()}
    listed = [
        Expected(name, path.stat().st_size, path.readlink().name if path.is_symlink() else "")
        for name, path in files.items()
    ]
    return Listing(repo, snapshot.name, listed, is_whole=False)


def cached_copies(repo: str, name: str, digest: str) -> tuple[Path, ...]:
    """Where the client may have put a file, at any commit. A small file's blob has git's id, and Windows has none."""
    cache = client_settings().HF_HUB_CACHE
    from huggingface_hub.file_download import repo_folder_name

    try:
        folder = Path(cache, repo_folder_name(repo_id=repo, repo_type="model"))
    except ValueError:
        # The client refuses such a name, so it has cached nothing under it.
        return ()
    paths = (folder / "blobs" / digest, *folder.glob(f"snapshots/*/{glob.escape(name)}"))
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))
