"""Finds the files of a hub reference, with the size and hash of each, at one commit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from local_inference.core.errors import ModelLoadError
from local_inference.delivery import hub_settings
from local_inference.delivery.builtin import HubEntry
from local_inference.delivery.errors import DownloadError, DownloadRefusedError, TransientError
from local_inference.delivery.fields import problem_text
from local_inference.delivery.hub_choice import choose_files, models_among
from local_inference.delivery.importer.files import wanted
from local_inference.delivery.manifest import ModelEntry, ModelInfo
from local_inference.delivery.names import HubReference, is_file_name
from local_inference.delivery.network import Network
from local_inference.delivery.plan import Plan, PlannedFile, plan_entry
from local_inference.delivery.transport import shown
from local_inference.delivery.verify import Expected, is_web_page

T = TypeVar("T")

_MAX_PAGE_BYTES = 16 * 2**20
_MAX_PAGES = 50
# What a catalog entry takes if its repository has dropped the file that it names. Both are about the same size.
_FOUR_BIT_QUANTS = ("Q4_0", "Q4_K_M")
_DIGEST = "^([0-9a-f]{40}|[0-9a-f]{64})$"


class _Revision(BaseModel):
    sha: str = Field(pattern=_DIGEST)


class _Lfs(BaseModel):
    # A gated repository lists its files to anyone, with the hashes starred out.
    oid: str


class _TreeEntry(BaseModel):
    type: str
    path: str
    size: NonNegativeInt = 0
    oid: str
    lfs: _Lfs | None = None


def _ask(network: Network, url: str, shape: type[T]) -> tuple[T, str | None]:
    body, next_page = network.retrying(lambda: network.document(url, _MAX_PAGE_BYTES))
    try:
        return TypeAdapter(shape).validate_json(body), next_page
    except ValidationError as error:
        what = "a web page (the network may want a sign-in)" if is_web_page(body) else problem_text(error)
        raise DownloadError(f"{shown(url)} did not answer as the hub does: {what}.") from None


def _list_online(repo: str, network: Network) -> tuple[str, list[Expected]]:
    api = hub_settings.address(f"api/models/{repo}")
    revision = _ask(network, f"{api}/revision/main", _Revision)[0].sha
    url, files = f"{api}/tree/{revision}?recursive=true", []
    for _ in range(_MAX_PAGES):
        entries, next_page = _ask(network, url, list[_TreeEntry])
        files += [Expected(x.path, x.size, x.lfs.oid if x.lfs else x.oid) for x in entries if x.type == "file"]
        if not next_page:
            return revision, files
        # A mirror passes on the hub's own links.
        url = hub_settings.through_endpoint(next_page)
    raise DownloadError(f"{repo} has too many files to list.")


def _list_cached(repo: str) -> tuple[str, list[Expected]]:
    """The hub's client links each file of a snapshot to a blob that is named by its hash."""
    folder = hub_settings.cache_folder(repo)
    main = folder / "refs" / "main"
    revision = main.read_text("utf-8", "replace").strip() if main.is_file() else ""
    if not re.fullmatch(_DIGEST, revision):
        raise hub_settings.not_cached(repo)
    snapshot = folder / "snapshots" / revision
    files = {path.relative_to(snapshot).as_posix(): path for path in snapshot.rglob("*") if path.is_file()}
    return revision, [
        Expected(name, path.stat().st_size, path.readlink().name if path.is_symlink() else "")
        for name, path in files.items()
    ]


def _plan_files(reference: HubReference, other_quants: Sequence[str], revision: str, files: Sequence[Expected]) -> Plan:
    by_name = {file.name: file for file in files}
    names = wanted(by_name)
    has_weights = any(name.endswith(".safetensors") for name in names)
    is_checkpoint = has_weights and not reference.file and not models_among(by_name, reference)
    if is_checkpoint:
        # config.json comes first, so that an unknown architecture is refused before the weights are fetched.
        names.sort(key=lambda name: (name != "config.json", by_name[name].size))
    else:
        names = choose_files(reference, by_name, other_quants)
    planned = []
    for file in (by_name[name] for name in names):
        if not all(map(is_file_name, file.name.split("/"))):
            raise DownloadError(f"{reference} has a file whose name is not safe to write: {file.name!r:.200}.")
        if not file.digest:
            path = hub_settings.cache_folder(reference.repo) / "snapshots" / revision / file.name
            raise DownloadError(f"The hub's cache has no hash to verify {path} by. Name it by its path, or go online.")
        if not re.fullmatch(_DIGEST, file.digest):
            raise DownloadRefusedError(f"The hub gives no hash for {file.name}. A gated model needs HF_TOKEN.")
        url = hub_settings.address(f"{reference.repo}/resolve/{revision}/{quote(file.name)}")
        planned.append(PlannedFile(file, url, hub_settings.cached_copies(reference.repo, file.name, file.digest)))
    return Plan(str(reference), tuple(planned), revision, is_checkpoint, reference.quant)


def _plan_main(reference: HubReference, other_quants: Sequence[str], network: Network) -> Plan:
    if hub_settings.is_offline():
        return _plan_files(reference, (), *_list_cached(reference.repo))
    try:
        return _plan_files(reference, other_quants, *_list_online(reference.repo, network))
    except DownloadError as error:
        # The hub is out of reach, and its own client would use the cache too.
        if isinstance(error.__cause__, TransientError):
            with suppress(ModelLoadError):
                return _plan_files(reference, (), *_list_cached(reference.repo))
        raise


def plan_for(source: HubReference | ModelInfo, network: Network) -> Plan:
    """What is not pinned already is pinned to the repository's main branch as it is now."""
    if isinstance(source, ModelEntry):
        return plan_entry(source)
    if isinstance(source, HubReference):
        return _plan_main(source, (), network)
    assert isinstance(source, HubEntry)
    if source.revision:
        return _plan_files(source.reference, (), source.revision, source.files)
    return _plan_main(source.reference, _FOUR_BIT_QUANTS, network)
