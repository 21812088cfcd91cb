"""How large a request's body may be. Images may take far more room than its text and structure, which cost more."""

import re

MAX_BODY_BYTES = 8 << 20
MAX_BODY_BYTES_WITH_IMAGES = 64 << 20
# So much of each such string counts as text, so that a million short ones are no way round the limit.
_COUNTED_BYTES = 1024
# A quote inside a text is escaped, so no text can pass for one of these fields.
_IMAGE_FIELD = re.compile(rb'"(?:url|image_url|data)"\s*:\s*"[^"]*')


def exceeds_without_images(body: bytes, limit: int) -> bool:
    """Whether a JSON body has more than `limit` bytes besides the strings that may hold images. It is not parsed."""
    if len(body) <= limit:
        return False
    size = len(body)
    for field in _IMAGE_FIELD.finditer(body):
        size -= max(field.end() - field.start() - _COUNTED_BYTES, 0)
        if field.end() - (len(body) - size) > limit:
            break
    return size > limit
