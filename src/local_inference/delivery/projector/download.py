"""Downloads the projector of an installed model. The caller holds the model's lock."""

from dataclasses import dataclass
from pathlib import Path

from local_inference.core.errors import ModelNotFoundError
from local_inference.delivery.errors import no_projector
from local_inference.delivery.hub.listing import Listing, with_listing
from local_inference.delivery.hub.settings import not_cached
from local_inference.delivery.install import Installer
from local_inference.delivery.manifest import ModelFile
from local_inference.delivery.names import HubReference, projector_of
from local_inference.delivery.network import Network
from local_inference.delivery.plan import plan_address, promise_in
from local_inference.delivery.projector.record import (
    NO_PROJECTOR,
    Promise,
    is_from_listing,
    projector_id,
    read_promise,
    write_promise,
)
from local_inference.delivery.store import InstalledModel, ModelStore
from local_inference.system.machine import Machine
from local_inference.system.progress import ProgressCallback


@dataclass(frozen=True)
class ProjectorDownload:
    store: ModelStore
    model: InstalledModel
    name: str
    progress: ProgressCallback
    network: Network
    machine: Machine

    def run(self, in_manifest: ModelFile | None) -> Path:
        """Fetches the manifest's projector, or else the one that was promised, or else the repository's."""
        if in_manifest:
            return self._install(Promise(in_manifest.url, in_manifest.size_bytes, in_manifest.sha256))
        promise = read_promise(self.store, self.model.id)
        reference = HubReference.parse(self.model.source) if is_from_listing(self.model) else None
        if reference is None or promise == NO_PROJECTOR:
            return self._install(promise or NO_PROJECTOR)
        try:
            promise = promise or with_listing(reference.repo, self.model.revision, self.network, self._look_in)
            return self._install(promise)
        except ModelNotFoundError as error:
            if promise == NO_PROJECTOR:
                raise
            # Publishers squash a repository's history, and the model's commit is then gone.
            moved = with_listing(reference.repo, None, self.network, lambda main: self._look_in_main(main, promise))
            if moved is None:
                raise ModelNotFoundError(
                    f"{reference.repo} no longer has {projector_of(self.name)}. Remove the model and install it again."
                ) from error
            return self._install(moved)

    def _own_name(self, listing: Listing) -> str | None:
        return next((file.name for file in listing.files if file.digest == self.model.files[0].sha256), None)

    def _look_in(self, listing: Listing) -> Promise:
        promise = promise_in(listing, self._own_name(listing) or self.model.path.name)
        if promise is None:
            raise not_cached(projector_of(self.name))
        write_promise(self.store, self.model.id, promise)
        return promise

    def _look_in_main(self, main: Listing, earlier: Promise | None) -> Promise | None:
        """The main branch's projector, if it or the model there has the same bytes as before."""
        own_name = self._own_name(main)
        promise = promise_in(main, own_name or self.model.path.name)
        is_same = promise and earlier and promise.digest == earlier.digest
        return promise if own_name or is_same else None

    def _install(self, promise: Promise) -> Path:
        if promise == NO_PROJECTOR:
            raise no_projector(self.name)
        installer = Installer(self.store, projector_id(self.model.id), projector_of(self.name), self.progress)
        return installer.install(plan_address(*promise), self.network, self.machine).path
