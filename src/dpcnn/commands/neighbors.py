"""`dpcnn neighbors`"""

from argparse import Namespace
from collections.abc import Iterator

from dpcnn.commands.files import open_texts
from dpcnn.commands.models import load_classifier
from dpcnn.console import show_table
from dpcnn.text.tokenizer import Tokens


def run(options: Namespace) -> None:
    model = load_classifier(options, "dpcnn neighbors")
    from dpcnn.inference.neighbors import choose_view, nearest_regions

    view = choose_view(model, options.embedding)

    def corpus() -> Iterator[Tokens]:
        for records in open_texts(options.corpus, options, model.description):
            with records.naming_rows():
                yield from model.tokenize(records.texts)

    regions = nearest_regions(model, view, options.phrase, corpus(), options.top_k)
    show_table([(f"{similarity:.3f}", text) for text, similarity in regions], ["Cosine", f"Region under {view}"])
