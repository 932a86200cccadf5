import errno
import os
import stat
import subprocess
import sys

import pytest
from support import dpcnn, refusal

from dpcnn import InputError
from dpcnn.storage import cache_path, cached, staged, write_text

CONTENT = bytes(range(1, 200)) * 50


def build(folder):
    (folder / "table").write_bytes(CONTENT)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_overlapping_writers_each_leave_a_whole_file(tmp_path):
    target = tmp_path / "out.csv"
    with staged(target) as first:
        first.write_text("first")
        with staged(target) as second:
            second.write_text("second")
        assert target.read_text() == "second"
    assert target.read_text() == "first"
    assert list(tmp_path.iterdir()) == [target]


def test_a_killed_writers_draft_is_cleared(tmp_path):
    (tmp_path / ".out.csv.left.partial").mkdir()
    (tmp_path / ".out.csv.left.partial/draft").write_text("half")
    write_text(tmp_path / "out.csv", "whole")
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_a_replaced_file_keeps_its_mode_and_a_new_one_has_the_usual(tmp_path):
    (tmp_path / "usual").touch()
    (tmp_path / "private").touch(0o600)
    write_text(tmp_path / "private", "a")
    write_text(tmp_path / "new", "a")
    assert (mode(tmp_path / "private"), mode(tmp_path / "new")) == (0o600, mode(tmp_path / "usual"))


def test_the_cache_is_the_users_own(empty_cache):
    cached("corpora", "key", build)
    (empty_cache / "tv").mkdir(0o755)
    cached("tv", "key", build)
    assert [mode(path) for path in (empty_cache, empty_cache / "corpora", empty_cache / "tv")] == [0o700] * 3


@pytest.mark.parametrize("kind", ["corpora", "tv"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(CONTENT[:-100]),
        lambda path: path.write_bytes(CONTENT[:-100] + bytes(100)),
        lambda path: path.unlink(),
        lambda path: path.with_name(".checksums.json").write_bytes(bytes(10)),
    ],
)
def test_a_damaged_entry_is_rebuilt(empty_cache, capsys, kind, damage):
    damage(cached(kind, "key", build) / "table")
    assert (cached(kind, "key", build) / "table").read_bytes() == CONTENT
    assert "is damaged, and is made again" in capsys.readouterr().err
    assert cached(kind, "key", pytest.fail).is_dir()


@pytest.mark.parametrize("kind", ["tv", "ngrams", "vectors", "downloads", "corpora"])
def test_costly_entries_of_format_1_are_kept(empty_cache, kind):
    cache_path(kind, "key").mkdir(parents=True)
    (cache_path(kind, "key") / "table").write_bytes(b"earlier")
    assert (cached(kind, "key", build) / "table").read_bytes() == (CONTENT if kind == "corpora" else b"earlier")


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        OSError("4096 requested and 0 written"),
        RuntimeError("PytorchStreamWriter failed writing file data/0: file write failed"),
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, error):
    write_text(tmp_path / "model", "earlier")
    with pytest.raises(InputError, match=r"disk is full, so .*model was not written"), staged(tmp_path / "model"):
        raise error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_full_disk_gives_one_line(capsys, monkeypatch):
    def fill_the_disk(options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("dpcnn.commands.predict.run", fill_the_disk)
    message = "Error: The disk is full, so the output was not written. Free some space and try again."
    assert refusal(capsys, "predict", "MODEL") == message


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_a_report_replaces_only_a_report(run, tmp_path, capsys, name):
    path = tmp_path / name
    for _ in range(2):
        dpcnn("report", run.path, "--output", tmp_path)
    for text in ("# My findings\n", path.read_text() + "My conclusion.\n"):
        path.write_text(text)
        assert f"{name} was written or edited by hand" in refusal(capsys, "report", run.path, "--output", tmp_path)
        assert path.read_text() == text


def test_a_report_of_format_1_is_replaced(run, tmp_path):
    method = "Mean ± standard deviation over seeds, ranked by validation error."
    (tmp_path / "report.md").write_text(f"{method}\n\n## old\n\n9 training rows.\n\n| Settings | Runs |\n")
    head = '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>dpcnn report</title></head>'
    (tmp_path / "report.html").write_text(f"{head}<body>\n## old\n</body></html>\n")
    dpcnn("report", run.path, "--output", tmp_path)
    assert not any("## old" in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.slow
def test_jobs_that_start_together_build_once(tmp_path, empty_cache):
    script = f"""if True:
        import time
        from dpcnn.storage import cached
        def build(folder):
            open({str(tmp_path / "builds")!r}, "a").write("x")
            time.sleep(1)
            (folder / "done").write_text("whole")
        print((cached("kind", "key", build) / "done").read_text())"""
    jobs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [job.communicate()[0] for job in jobs] == ["whole\n"] * 3
    assert (tmp_path / "builds").read_text() == "x"
