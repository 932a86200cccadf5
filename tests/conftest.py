import os

import pytest
from hypothesis import HealthCheck, settings

# Before torch, Triton and W&B are imported. Subprocesses inherit these too.
os.environ |= {"OMP_NUM_THREADS": "1", "WANDB_MODE": "offline", "HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from support import train, write_topics

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in ("DPCNN_CACHE", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR", "TRITON_CACHE_DIR"):
        os.environ[name] = str(home / name.lower())
    os.environ["NETRC"] = str(home / "netrc")
    os.environ.pop("WANDB_API_KEY", None)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DPCNN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    """A folder with train.csv (134 rows) and test.csv (37)."""
    folder = tmp_path_factory.mktemp("topics")
    write_topics(folder / "train.csv", 134, seed=0)
    write_topics(folder / "test.csv", 37, seed=1)
    return folder


@pytest.fixture(scope="session")
def data(topics):
    return ["dataset=custom", f"dataset.train={topics / 'train.csv'}", f"dataset.test={topics / 'test.csv'}"]


@pytest.fixture(scope="session")
def run(tmp_path_factory, data):
    """A finished run that has learnt the topics."""
    return train(tmp_path_factory.mktemp("run"), *data, "trainer.max_epochs=40")


@pytest.fixture(scope="session")
def vector_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "glove.txt"
    path.write_text("goal 1 0 0\nstriker 0.9 0.1 0\nsoup 0 1 0\nstew 0 0.9 0.1\nrain 0 0 1\nthe 0.3 0.3 0.3\n")
    return path


@pytest.fixture(scope="session")
def full_run(tmp_path_factory, data, vector_file):
    """A finished run with tv-embeddings and word vectors."""
    frozen = ["tv=paper", "tv.dim=8", "tv.min_count=2", "vectors=file", f"vectors.path={vector_file}"]
    return train(tmp_path_factory.mktemp("full"), *data, *frozen, "trainer.max_epochs=30")


@pytest.fixture(scope="session")
def multilabel_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilabel")
    write_topics(folder / "train.csv", 300, seed=0, multilabel=True)
    write_topics(folder / "test.csv", 60, seed=1, multilabel=True)
    return train(
        folder / "run", "dataset=custom", f"dataset.dir={folder}", "trainer.max_epochs=30", "recipe.word_dropout=0"
    )
