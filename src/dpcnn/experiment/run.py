"""One run, from settings to result. Lightning is imported only once the data has been read without fault."""

import time
from contextlib import nullcontext
from typing import Any

from dpcnn.config.schema import Settings
from dpcnn.console import is_main_process, say, show_table
from dpcnn.data.prepare import prepare_corpus
from dpcnn.data.sources.find import find_files
from dpcnn.data.summary import summarize
from dpcnn.experiment.closing import show_result
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.storage import locked
from dpcnn.text.vocabulary import Vocabulary, most_frequent


def run(settings: Settings, folder: RunFolder, overrides: list[str], flags: list[str]) -> dict[str, Any] | None:
    """The result; None on all ranks but the first."""
    started = time.perf_counter()
    files = find_files(settings.dataset, settings.tv.unlabeled)
    corpus = prepare_corpus(files, settings.dataset)
    words = most_frequent(corpus.words, corpus.train_word_counts, settings.model.vocabulary_size)

    with locked(folder.path / "run") if is_main_process() else nullcontext():
        if is_main_process():
            folder.claim(settings, overrides, flags, corpus.facts.content_key)
        if folder.is_finished(settings):  # SLURM starts every rank, and none may be left waiting for the first
            say(f"The run in {folder.path} is already finished; skipping it.")
            return show_result(folder) if is_main_process() else None
        if is_main_process():
            show_table([*summarize(corpus, Vocabulary(words).lookup(corpus.words) > 0), ("Run folder", folder.path)])

        from dpcnn.experiment.train import train

        train(settings, corpus, words, folder, files.official, started)
        return show_result(folder) if is_main_process() else None
