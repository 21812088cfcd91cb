"""The hub's address, token and cache, as its own client finds them."""

import glob
import logging
import os
import re
from pathlib import Path

from local_inference.delivery.errors import DownloadError

PUBLIC_HUB = "https://huggingface.co"

logger = logging.getLogger(__name__)


def _is_on(*variables: str) -> bool:
    """The first one that is set decides."""
    return next(filter(None, map(os.environ.get, variables)), "").upper() in ("1", "ON", "YES", "TRUE")


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT", "").strip() or PUBLIC_HUB).rstrip("/")


def address(path: str) -> str:
    if not re.fullmatch(r"(?i)https?://([^\s\[\]/?#]+|\[[0-9a-f:]+](:\d+)?)(/\S*)?", endpoint()):
        raise DownloadError("HF_ENDPOINT must be an address such as https://mirror.example.")
    return f"{endpoint()}/{path}"


def is_offline() -> bool:
    return _is_on("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")


def not_cached(what: str) -> DownloadError:
    return DownloadError(f"HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, and the hub's cache has no copy of {what}.")


def is_hub(url: str) -> bool:
    return url.startswith(f"{endpoint()}/")


def through_endpoint(url: str) -> str:
    """An address on huggingface.co, in the spelling of HF_ENDPOINT and on the mirror that it names."""
    hub = re.match(rf"\s*(https://(huggingface|hf)\.co(:443)?|{re.escape(endpoint())})/", url, re.I | re.ASCII)
    return address(url[hub.end() :]) if hub else url


def patience_for(url: str) -> int:
    """The seconds of silence that the user allows, since a mirror may fetch a whole file before it answers."""
    seconds = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    return min(int(seconds), 86_400) if seconds.isdecimal() and is_hub(url) else 0


def token_for(url: str) -> str | None:
    if not is_hub(url) or _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return None
    from huggingface_hub import get_token

    try:
        token = get_token()
    except Exception as error:
        logger.warning("Going on without the hub's login, which cannot be read: %s", error)
        return None
    if token and not (token.isascii() and token.isprintable()):
        raise DownloadError("The hub's token has a character that no token has. Check HF_TOKEN.")
    return token


def cache_folder(repo: str) -> Path:
    from huggingface_hub import constants

    root = os.path.expandvars(os.path.expanduser(os.environ.get("HF_HUB_CACHE") or constants.HF_HUB_CACHE))
    return Path(root, f"models--{repo.replace('/', '--')}")


def cached_copies(repo: str, name: str, digest: str) -> tuple[Path, ...]:
    """Where the hub's client may have put a file. A small file's blob has git's id for a name, and Windows has none."""
    folder = cache_folder(repo)
    paths = (folder / "blobs" / digest, *folder.glob(f"snapshots/*/{glob.escape(name)}"))
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))
