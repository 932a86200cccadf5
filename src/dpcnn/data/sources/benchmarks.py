"""Finds a benchmark's train.csv and test.csv in a local folder, or downloads them."""

import shutil
import tarfile
from functools import partial
from pathlib import Path, PurePosixPath

from dpcnn.console import say
from dpcnn.data.format1.downloads import download_key
from dpcnn.data.settings import DownloadSettings
from dpcnn.errors import InputError
from dpcnn.storage import cache_path, cached, file_digest, is_disk_full

_PARTS = ("train", "test")
_TRIES = 3


def local_file(folder: Path, stem: str) -> Path:
    for name in (f"{stem}.csv", f"{stem}.csv.gz"):
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder} has no {stem}.csv or {stem}.csv.gz. Point dataset.dir at the folder that does.")


def own_folder(folder: Path, name: str, download: DownloadSettings) -> Path:
    """In a folder of several benchmarks, this one's: named as its archive is, or as the dataset is."""
    if any(folder.glob("train.csv*")):
        return folder
    archive = PurePosixPath(download.url).stem
    return next((folder / own for own in (archive, name) if (folder / own).is_dir()), folder)


def benchmark_files(download: DownloadSettings, folder: Path | None) -> tuple[Path, Path, bool]:
    """The training file, the test file, and whether both are known to be the official ones."""
    key = download_key(download.checksum)
    source = folder or cached("downloads", key, partial(_fetch, download))
    train, test = (local_file(source, part) for part in _PARTS)
    if folder is None:
        return train, test, True
    official = download.file_md5s
    downloaded = cache_path("downloads", key)
    if not official and downloaded.exists():
        official = [_content_md5(local_file(downloaded, part)) for part in _PARTS]
    return train, test, bool(official) and [_content_md5(train), _content_md5(test)] == official


def _content_md5(path: Path) -> str:
    return file_digest(path, "md5", gzipped=path.suffix == ".gz")


def _fetch(download: DownloadSettings, folder: Path) -> None:
    import pooch

    way_out = "Or get it another way, unpack it, and pass the folder as dataset.dir=DIR."
    say(f"Downloading {download.url}")
    pooch.get_logger().setLevel("WARNING")
    name = "archive.tgz"
    fetcher = pooch.Pooch(folder, "", {name: download.checksum}, {name: download.url}, retry_if_failed=_TRIES - 1)
    try:
        archive = Path(fetcher.fetch(name, progressbar=True))
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(f"Could not download {download.url} ({type(error).__name__}). Try again.\n{way_out}") from None
    except ValueError:
        raise InputError(f"The download of {download.url} has the wrong checksum. Try again.\n{way_out}") from None

    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            name = PurePosixPath(member.name).name
            content = members.extractfile(member) if member.isfile() else None
            if content and name in (f"{part}.csv" for part in _PARTS):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    archive.unlink()
