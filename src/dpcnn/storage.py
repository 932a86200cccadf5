"""Writing that survives a kill, and the cache that is built on it."""

import errno
import glob
import gzip
import hashlib
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dpcnn.console import say
from dpcnn.errors import InputError

_CHECKSUMS = ".checksums.json"  # in each cache entry
_KINDS_OF_FORMAT_1 = ("tv", "ngrams", "vectors", "downloads")  # costly to make again, and stored without checksums


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or folder to. It replaces `target`, and takes its mode, if the block succeeds."""
    with _naming_a_full_disk(target), _workspace(target) as workspace:
        draft = workspace / "draft"
        yield draft
        for path in files_in(draft):
            with path.open("ab") as file:
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
            if draft.is_dir():  # a folder cannot be renamed over another
                target.replace(workspace / "replaced")
        draft.replace(target)


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A private folder beside `target`, held while in use. Those that killed writers left are removed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name[:50]}."
    for other in target.parent.glob(f"{glob.escape(prefix)}*partial"):
        with suppress(OSError):
            if any(other.iterdir()):  # an empty one may be too new to be held
                with _held(other) as abandoned:
                    if abandoned:
                        shutil.rmtree(other)
    with tempfile.TemporaryDirectory(".partial", prefix, target.parent, True) as name, _held(Path(name)):
        yield Path(name)


@contextmanager
def _held(folder: Path) -> Iterator[bool]:
    """Whether this process could lock the folder. It cannot if another has, or if the system has no such locks."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        is_held = False
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        yield is_held
    finally:
        os.close(descriptor)


@contextmanager
def _naming_a_full_disk(target: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_disk_full(error):
            raise
        raise InputError(
            f"The disk is full, so {target} was not written. Free some space and run this again."
        ) from None


def is_disk_full(error: BaseException | None) -> bool:
    """Whether a write failed for lack of space. numpy, torch and safetensors say so only in words."""
    signs = [os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), os.strerror(errno.EFBIG)]
    signs += [" requested and ", "file write failed"]
    while error and not isinstance(error, InputError):
        if getattr(error, "errno", None) == errno.ENOSPC or any(sign in str(error) for sign in signs):
            return True
        error = error.__context__
    return False


def files_in(path: Path) -> list[Path]:
    """The files under a folder, in order, or else the path itself."""
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def watch(paths: Sequence[Path]) -> Callable[[], None]:
    """Returns a function that raises if any of these files or folders has been written to since this call."""

    def state(path: Path) -> list[tuple[int, ...]]:
        try:
            found = [file.stat() for file in files_in(path)]
        except FileNotFoundError:
            return []
        return [(own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in found]

    before = {path: state(path) for path in paths}

    def check() -> None:
        for path in paths:
            if state(path) != before[path]:
                raise InputError(f"{path} changed while it was read. Run this again once it has been written.")

    return check


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    """Long lists are written several times as fast with no indent."""
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_digest(path: Path, algorithm: str = "sha256", *, gzipped: bool = False) -> str:
    with gzip.open(path) if gzipped else path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def file_crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def content_digest(path: Path) -> str:
    """The sha256 of a file, or a digest of the names and contents of a folder's files."""
    if not path.is_dir():
        return file_digest(path)
    return digest([(file.relative_to(path).as_posix(), file_digest(file)) for file in files_in(path)])


def digest(*parts: Any) -> str:
    """A short name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def cache_path(kind: str, key: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "dpcnn"
    return Path(os.environ.get("DPCNN_CACHE") or default).expanduser() / kind / key


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lets one process at a time work on `path`. The lock dies with its holder."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        say(f"Waiting for another job that is writing {path}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The cache folder for `key`. If it is missing or damaged, one job fills it with `build` while the others wait."""
    folder = cache_path(kind, key)
    with _naming_a_full_disk(folder):
        _make_private(folder.parent)
        if _is_whole(folder, kind):
            return folder
        with locked(folder):
            if _is_whole(folder, kind):
                return folder
            if folder.exists():
                say(f"The cache entry {folder} is damaged, and is made again.")
            with staged(folder) as draft:
                draft.mkdir()
                build(draft)
                (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft)))
    return folder


def _make_private(folder: Path) -> None:
    """Makes the folder for one kind of entry, which only its owner may enter, since entries hold users' text."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    with suppress(OSError):  # it may be read-only, or another user's
        folder.chmod(0o700)


def _is_whole(folder: Path, kind: str) -> bool:
    try:
        if not (folder / _CHECKSUMS).exists():
            return kind in _KINDS_OF_FORMAT_1 and any(folder.iterdir())
        return read_json(folder / _CHECKSUMS).items() <= _checksums(folder).items()
    except (FileNotFoundError, ValueError):
        return False


def _checksums(folder: Path) -> dict[str, str]:
    """Each file's size and CRC-32, which is computed about as fast as the file is read."""
    paths = files_in(folder)
    return {path.relative_to(folder).as_posix(): f"{path.stat().st_size}:{file_crc32(path):08x}" for path in paths}
