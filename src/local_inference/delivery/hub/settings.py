"""The hub's address, and the settings that its own client, `huggingface_hub`, has read.

That client is imported only for an address on the hub, so that a launch with an installed model goes without it.
"""

import logging
import os
import re
from types import ModuleType

from local_inference.delivery.errors import DownloadError

HUB = "https://huggingface.co"

logger = logging.getLogger(__name__)


def client_settings() -> ModuleType:
    """The client's constants, which it reads from the environment when it is first imported."""
    try:
        from huggingface_hub import constants
    except ValueError as error:
        raise DownloadError(f"A variable such as HF_HUB_DOWNLOAD_TIMEOUT must be a whole number: {error}.") from None
    return constants


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT", "").strip() or HUB).rstrip("/")


def address(path: str) -> str:
    if not re.fullmatch(r"(?i)https?://([^\s\[\]/?#]+|\[[0-9a-f:]+](:\d+)?)(/\S*)?", endpoint()):
        raise DownloadError("HF_ENDPOINT must be an address such as https://mirror.example.")
    return f"{endpoint()}/{path}"


def is_hub(url: str) -> bool:
    return url.startswith(f"{endpoint()}/")


def through_endpoint(url: str) -> str:
    """Moves an address on huggingface.co to the mirror that HF_ENDPOINT names. Any other address stays."""
    hub = re.match(rf"\s*(https://(huggingface|hf)\.co(:443)?|{re.escape(endpoint())})/", url, re.I | re.ASCII)
    return address(url[hub.end() :]) if hub else url


def not_cached(what: str) -> DownloadError:
    return DownloadError(f"HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, and the hub's cache has no copy of {what}.")


def patience_for(url: str) -> int:
    """The seconds of silence that the user allows, since a mirror may fetch a whole file before it answers."""
    return min(client_settings().HF_HUB_DOWNLOAD_TIMEOUT, 86_400) if is_hub(url) else 0


def token_for(url: str) -> str | None:
    if not is_hub(url) or client_settings().HF_HUB_DISABLE_IMPLICIT_TOKEN:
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
