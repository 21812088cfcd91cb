"""Defaults that the commands show without importing a server."""

from local_inference.engine.open import is_litert

DEFAULT_PORT = 8000
# A slot costs little, since all share one context, and each keeps one more conversation's cache.
DEFAULT_SLOTS = 8
DEFAULT_MAX_REQUESTS = 64
MAX_REQUESTS = 1024


def default_slots(model: str) -> int:
    """LiteRT-LM writes one reply at a time."""
    return 1 if is_litert(model) else DEFAULT_SLOTS
