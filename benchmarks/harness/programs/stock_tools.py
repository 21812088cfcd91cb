"""The tools of the assistant that `interfaces.py` times."""

from local_inference import tool


@tool
def stock(item: str) -> int:
    """Count an item in the shop."""
    return len(item)
