"""The checks on a model's bytes: the format's magic, then the size, then the hash."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from local_inference.delivery.errors import VerificationError
from local_inference.delivery.names import is_litert_file

HEAD_BYTES = 512
_BLOCK_BYTES = 2**20


def is_web_page(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")


def check_magic(head: bytes, name: str) -> None:
    """Checks the start of a file. A checkpoint's JSON and weights have no magic, but are no web page either."""
    # A template may start with a tag. Weights start with a length, whose low byte may be that of "<".
    if is_web_page(head) and not name.endswith(".jinja") and b"\0" not in head[:8]:
        raise VerificationError(
            f"A web page is in the place of {name}. The address may be wrong, or the network may want a sign-in.",
            "web_page",
        )
    if is_litert_file(name):
        if not head.startswith(b"LITERTLM"):
            raise VerificationError(f"{name} is not a LiteRT-LM file: it starts with {head[:8]!r}.", "magic")
    elif not name.endswith((".json", ".jinja", ".safetensors")) and not head.startswith(b"GGUF"):
        raise VerificationError(f"{name} is not a GGUF file: it starts with {head[:8]!r}.", "magic")


def check_file_magic(path: Path, name: str) -> None:
    with path.open("rb") as file:
        check_magic(file.read(HEAD_BYTES), name)


def hash_into(digest: "hashlib._Hash", path: Path, advance: Callable[[int], object]) -> "hashlib._Hash":
    """Adds a file to `digest`, and returns it. `advance` is told how many bytes have been read so far."""
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
            advance(file.tell())
    return digest


def sha256_of(path: Path, advance: Callable[[int], object] = lambda _: None) -> str:
    return hash_into(hashlib.sha256(), path, advance).hexdigest()


@dataclass(frozen=True)
class Expected:
    """A promised file. `digest` is its SHA-256, or git's object id for a file that the hub keeps outside LFS."""

    name: str
    size: int
    digest: str

    def new_digest(self) -> "hashlib._Hash":
        return hashlib.sha256() if len(self.digest) == 64 else hashlib.sha1(b"blob %d\0" % self.size)

    def check_size(self, size: int) -> None:
        if size != self.size:
            raise VerificationError(f"{self.name} has {size:,} bytes where {self.size:,} are expected.", "size")

    def check_digest(self, digest: "hashlib._Hash") -> None:
        if (found := digest.hexdigest()) != self.digest:
            raise VerificationError(f"{self.name} fails its checksum: it hashes to {found}, not {self.digest}.")

    def check_file(self, path: Path, advance: Callable[[int], object]) -> None:
        check_file_magic(path, self.name)
        self.check_size(path.stat().st_size)
        self.check_digest(hash_into(self.new_digest(), path, advance))
