"""Works out the exact files that one install needs, and where each can be had."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from local_inference.delivery.builtin import HubEntry
from local_inference.delivery.errors import DownloadError, DownloadRefusedError
from local_inference.delivery.hub.choice import choose_files, models_among
from local_inference.delivery.hub.listing import Listing, cached_copies, cached_snapshot, with_listing
from local_inference.delivery.hub.settings import HUB, address, endpoint, through_endpoint
from local_inference.delivery.importer.files import wanted
from local_inference.delivery.manifest import ModelEntry, ModelFile, ModelInfo, file_name_in
from local_inference.delivery.names import DIGEST, HubReference, is_file_name
from local_inference.delivery.network import Network
from local_inference.delivery.projector.choice import choose_projector
from local_inference.delivery.projector.record import NO_PROJECTOR, Promise
from local_inference.delivery.transport import shown
from local_inference.delivery.verify import Expected

# What a catalog entry takes if its repository has dropped the file that it names. Both are about the same size.
_FOUR_BIT_QUANTS = ("Q4_0", "Q4_K_M")


@dataclass(frozen=True)
class PlannedFile:
    """One file to fetch. `copies` are places on this machine where the same file may already lie."""

    expected: Expected
    url: str
    copies: tuple[Path, ...] = ()


@dataclass(frozen=True)
class InstallPlan:
    """The files of one model. With `is_checkpoint` they are imported, as `quant` or else the importer's default.

    `projector` is only recorded, to be fetched when an image is first used. It is None where that is not known.
    """

    source: str
    files: tuple[PlannedFile, ...]
    revision: str | None = None
    is_checkpoint: bool = False
    quant: str | None = None
    projector: Promise | None = None


def plan_for(source: HubReference | ModelInfo, network: Network) -> InstallPlan:
    """Plans an install. What is not pinned already is pinned to the repository's main branch as it is now."""
    if isinstance(source, ModelEntry):
        plan = plan_address(source.file.url, source.file.size_bytes, source.file.sha256)
        return replace(plan, projector=promise_of(source.projector) if source.projector else None)
    if isinstance(source, HubReference):
        return _plan_main_branch(source, (), network)
    assert isinstance(source, HubEntry)
    if source.revision:
        return _plan_commit(source.reference, (), Listing(source.reference.repo, source.revision, source.files))
    return _plan_main_branch(source.reference, _FOUR_BIT_QUANTS, network)


def plan_address(published_at: str, size: int, digest: str) -> InstallPlan:
    """Plans the install of one file whose size and hash are known."""
    expected = Expected(file_name_in(published_at), size, digest)
    _check_name(shown(published_at), expected.name)
    url = through_endpoint(published_at)
    on_hub = re.match(rf"{re.escape(endpoint())}/(?P<repo>[\w.-]+/[\w.-]+)/resolve/[^/]+/(?P<name>[^?#]+)", url)
    copies = cached_copies(on_hub["repo"], unquote(on_hub["name"]), digest) if on_hub else ()
    return InstallPlan(shown(published_at), (PlannedFile(expected, url, copies),))


def promise_of(projector: ModelFile) -> Promise:
    """What is recorded of a manifest's projector. A password or a signature in its address stays off the disk."""
    return Promise(shown(projector.url), projector.size_bytes, projector.sha256)


def promise_in(listing: Listing, model: str) -> Promise | None:
    """The projector that a commit has for the file `model`, or NO_PROJECTOR. None if the listing cannot tell."""
    by_name = {file.name: file for file in listing.files}
    name = choose_projector(model, by_name)
    if name is None:
        return NO_PROJECTOR if listing.is_whole else None
    if not re.fullmatch(DIGEST, by_name[name].digest):
        return None
    return Promise(f"{HUB}/{_file_path(listing, name)}", by_name[name].size, by_name[name].digest)


def _file_path(listing: Listing, name: str) -> str:
    return f"{listing.repo}/resolve/{listing.revision}/{quote(name)}"


def _check_name(source: object, name: str) -> None:
    if not all(map(is_file_name, name.split("/"))):
        raise DownloadError(f"{source} has a file whose name is not safe to write: {name!r:.200}.")


def _plan_main_branch(reference: HubReference, other_quants: Sequence[str], network: Network) -> InstallPlan:
    def plan(listing: Listing) -> InstallPlan:
        # The cache may lack a file that the repository still has.
        return _plan_commit(reference, other_quants if listing.is_whole else (), listing)

    return with_listing(reference.repo, None, network, plan)


def _plan_commit(reference: HubReference, other_quants: Sequence[str], listing: Listing) -> InstallPlan:
    by_name = {file.name: file for file in listing.files}
    names = wanted(by_name)
    has_weights = any(name.endswith(".safetensors") for name in names)
    is_checkpoint = has_weights and not reference.file and not models_among(by_name, reference)
    if is_checkpoint:
        # config.json comes first, so that an unknown architecture is refused before the weights are fetched.
        names.sort(key=lambda name: (name != "config.json", by_name[name].size))
    else:
        names = choose_files(reference, by_name, other_quants)
    planned = tuple(_plan_hub_file(reference, listing, by_name[name]) for name in names)
    projector = None if is_checkpoint else promise_in(listing, names[0])
    return InstallPlan(str(reference), planned, listing.revision, is_checkpoint, reference.quant, projector)


def _plan_hub_file(reference: HubReference, listing: Listing, file: Expected) -> PlannedFile:
    _check_name(reference, file.name)
    if not file.digest:
        path = cached_snapshot(reference.repo, listing.revision) / file.name
        raise DownloadError(f"The hub's cache has no hash to verify {path} by. Name it by its path, or go online.")
    if not re.fullmatch(DIGEST, file.digest):
        raise DownloadRefusedError(f"The hub gives no hash for {file.name}. A gated model needs HF_TOKEN.")
    url = address(_file_path(listing, file.name))
    return PlannedFile(file, url, cached_copies(reference.repo, file.name, file.digest))
