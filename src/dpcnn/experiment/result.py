"""What a run found: the contents of `result.json`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpcnn.experiment.provenance import Commit
from dpcnn.inference.scores import Scores

if TYPE_CHECKING:
    from dpcnn.inference.classifier import Classifier


@dataclass(kw_only=True)
class Figures:
    """One model's figures. Errors are in per cent, and for multi-label data are 100 minus macro-F1."""

    val_error: float
    test_error: float | None
    val: Scores | None = field(repr=False)
    test: Scores | None = field(repr=False)

    @classmethod
    def of(cls, val: Scores, test: Scores | None) -> "Figures":
        return cls(val_error=val.error, test_error=test.error if test else None, val=val, test=test)


@dataclass(kw_only=True)
class BaselineFigures(Figures):
    """The linear part's own."""

    train_rows: int
    seconds: float
    cost: float | None = None  # the one that format 1's SVM chose


@dataclass
class TeacherFigures:
    val_error: float
    test_error: float | None
    texts: int  # of the pool that it labelled


@dataclass(kw_only=True, repr=False)
class Result(Figures):
    """Its own figures are those of the model that was saved."""

    folder: Path  # the run's. It is not stored, so a run may be moved
    dataset: str
    official: bool
    paper_error: float | None
    paper_model: str | None
    multilabel: bool
    pruned: bool
    rows_digest: str  # equal for runs that were given the same labelled rows, whatever their fold and fraction
    train_rows: int
    val_rows: int
    test_rows: int
    updates: int
    epochs: float
    best_epoch: float
    train_seconds: float
    setup_seconds: float
    total_seconds: float
    parameters: int
    max_epochs: int | None
    max_steps: int | None
    path: str  # which code ran
    baseline: BaselineFigures | None
    # Format 1 has none of the rest.
    network: Figures | None = None
    teacher: TeacherFigures | None = None
    unlabeled_rows: int = 0
    blended: bool = False
    predict_seconds: float | None = None  # for 10,000 documents
    commit: Commit | None = None
    fallbacks: list[str] = field(default_factory=list)  # why a faster path was not taken
    settings: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return f"Result(val_error={self.val_error}, test_error={self.test_error}, folder={str(self.folder)!r})"

    def load(self, device: str | None = None, **options: Any) -> "Classifier":
        """The saved model. It takes `Classifier.load`'s options; an outside network's class is the run's own."""
        from dpcnn.config.targets import import_target, users_modules_importable
        from dpcnn.experiment.run_folder import RunFolder
        from dpcnn.inference.classifier import Classifier

        folder = RunFolder(self.folder)
        target = getattr(folder.settings().model, "_target_", None)
        if target and "network" not in options:
            with users_modules_importable(folder.state().command.config_dir):
                options["network"] = import_target(target, "model._target_")
        return Classifier.load(folder.model, device, **options)

    def to_json(self) -> dict[str, Any]:
        """Its plain values first, so that the file opens with what most readers want."""
        values = {name: value for name, value in asdict(self).items() if name != "folder"}
        return dict(sorted(values.items(), key=lambda item: isinstance(item[1], dict)))

    @classmethod
    def from_json(cls, saved: dict[str, Any], folder: Path) -> "Result":
        parts: dict[str, Any] = {
            name: kind(**_with_scores(saved[name])) if saved.get(name) else None
            for name, kind in (("baseline", BaselineFigures), ("network", Figures))
        }
        parts["teacher"] = TeacherFigures(**saved["teacher"]) if saved.get("teacher") else None
        parts["commit"] = Commit(**saved["commit"]) if saved.get("commit") else None
        return cls(folder=folder, **_with_scores(saved) | parts)


def _with_scores(saved: dict[str, Any]) -> dict[str, Any]:
    return saved | {part: Scores.from_json(saved[part]) if saved[part] else None for part in ("val", "test")}
