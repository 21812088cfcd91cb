"""The exact files that one install needs."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from local_inference.delivery import hub_settings
from local_inference.delivery.manifest import ModelEntry
from local_inference.delivery.transport import shown
from local_inference.delivery.verify import Expected


@dataclass(frozen=True)
class PlannedFile:
    """`copies` are places on this machine where the same file may already lie."""

    expected: Expected
    url: str
    copies: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Plan:
    """With `is_checkpoint` the files are imported, as `quant` or else the importer's default."""

    source: str
    files: tuple[PlannedFile, ...]
    revision: str | None = None
    is_checkpoint: bool = False
    quant: str | None = None

    @property
    def size(self) -> int:
        return sum(file.expected.size for file in self.files)


def plan_entry(entry: ModelEntry) -> Plan:
    file = entry.file
    url = hub_settings.through_endpoint(file.url)
    on_hub = re.match(rf"{re.escape(hub_settings.endpoint())}/([\w.-]+/[\w.-]+)/resolve/[^/]+/([^?#]+)", url)
    copies = hub_settings.cached_copies(on_hub[1], unquote(on_hub[2]), file.sha256) if on_hub else ()
    return Plan(shown(file.url), (PlannedFile(Expected(file.name, file.size_bytes, file.sha256), url, copies),))
