"""What a finished run's figures do not say by themselves, and what to try next."""

from dpcnn.config.schema import OutsideModel, Settings
from dpcnn.console import some
from dpcnn.experiment.result import Result
from dpcnn.inference.scores import Scores

_FEW_ROWS = 10_000
_MULTILINGUAL = "vectors.model=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def notes_on(result: Result, settings: Settings) -> list[str]:
    notes = []
    scores = result.test or result.val
    if scores:
        notes += _one_answer(scores, settings)
    for part, own in (("validation", result.val), ("test", result.test)):
        unscored = [label.label for label in own.labels if not label.rows] if own else []
        if unscored:
            notes.append(f"No {part} row has {some(unscored)}, so that figure says nothing about them.")
    if result.baseline and not result.blended and result.baseline.val_error < result.val_error:
        notes.append("The linear part beats this network in validation. To ship both, set blend=true.")
    if settings.teacher.name == "self" and _loses_to_its_teacher(result):
        notes.append(
            "The first model beats its student in validation. To ship that one, run again without the teacher."
        )
    return notes


def _loses_to_its_teacher(result: Result) -> bool:
    """By more than a standard error, which is about a quarter of the 95% interval."""
    if not (result.teacher and result.val and result.val.interval):
        return False
    low, high = result.val.interval
    return result.val_error - result.teacher.val_error > (high - low) / 4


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


def next_to_try(result: Result, settings: Settings) -> list[str]:
    """The option most likely to help on a user's own data, among those that this run did not have."""
    if settings.dataset.download or settings.dataset.name == "demo" or result.val_error == 0:
        return []
    takes_frozen_inputs = not (isinstance(settings.model, OutsideModel) or settings.init_from)
    has_pool = result.unlabeled_rows > 0
    if takes_frozen_inputs and settings.vectors.name == "none":
        return [f"vectors=encoder brings word meanings from a pretrained encoder. Beyond English, add {_MULTILINGUAL}"]
    if has_pool and settings.teacher.name == "none" and result.train_rows <= _FEW_ROWS:
        return [f"teacher=encoder labels your {result.unlabeled_rows:,} unlabelled texts, and learns from them too."]
    if takes_frozen_inputs and not settings.tv.views and result.train_rows + result.unlabeled_rows > _FEW_ROWS:
        return ["tv=paper learns from your text itself, labelled or not."]
    if not has_pool:
        return ["dataset.unlabeled=FILE teacher=encoder learns from more text of the same kind, without labels."]
    return ["dpcnn evaluate MODEL FILE --mistakes OUT.csv, on the training file, lists labels that may be wrong."]
