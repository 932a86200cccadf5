"""Finds the downloads that format 1 cached under an md5."""

from dpcnn.storage import cache_path, digest

_MD5S = {
    "sha256:9a8c300eabb45750237fcc669f61cb8a3448f3ef6f6098e1ce340e444f6872be": "md5:2c2d85915f1ca34b29e754ce3b403c81",
    "sha256:4af62eeee139d0142e0747340b68646d23483d9475c33ea0641ee9175b423443": "md5:289723722b64d337a40f809edd29d0f0",
}


def download_key(checksum: str) -> str:
    """The cache key of the archive with this checksum."""
    earlier = digest(_MD5S.get(checksum, checksum))
    return earlier if cache_path("downloads", earlier).exists() else digest(checksum)
