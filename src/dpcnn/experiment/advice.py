"""What a finished run's figures do not say by themselves, and what to try next."""

from dpcnn.config.schema import Settings
from dpcnn.console import some
from dpcnn.experiment.result import Result
from dpcnn.inference.scores import Scores


def notes_on(result: Result, settings: Settings) -> list[str]:
    notes = []
    scores = result.test or result.val
    if scores:
        notes += _one_answer(scores, settings)
    for part, own in (("validation", result.val), ("test", result.test)):
        unscored = [label.label for label in own.labels if not label.rows] if own else []
        if unscored:
            notes.append(f"No {part} row has {some(unscored)}, so that figure says nothing about them.")
    return notes + _linear_wins(result, settings)


def _one_answer(scores: Scores, settings: Settings) -> list[str]:
    """A model that always says the same has learnt nothing, however low its error."""
    if scores.confusion is None:
        if any(label.recall for label in scores.labels):
            return []
        finding = "The model finds no label on any row that has it."
    else:
        predicted = {chosen for _, chosen, _ in scores.confusion}
        if len(predicted) > 1 or scores.rows == 1:
            return []
        finding = f"The model predicts {some([scores.labels[predicted.pop()].label])} for every row."
    ideas = ["check the text and label columns", "train for longer"]
    if not settings.recipe.class_weights:
        ideas.append("add recipe.class_weights=true if a class is rare")
    return [f"{finding} To mend that: {', or '.join(ideas)}."]


def _linear_wins(result: Result, settings: Settings) -> list[str]:
    if not result.baseline or result.baseline.val_error >= result.val_error:
        return []
    ideas = []
    if settings.vectors.name == "none":
        ideas.append("vectors=encoder")
    if not settings.tv.unlabeled:
        ideas.append("tv=paper tv.unlabeled=FILE with more text of the same kind")
    return [f"The linear baseline wins here. Try {', or '.join(ideas) or 'more labelled rows'}."]
