"""A search's Optuna study, as the sweeper and its jobs share it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dpcnn.config.schema import TrialSettings

if TYPE_CHECKING:
    import optuna

_STUDY = "dpcnn"
_TRIALS_BEFORE_PRUNING = 5
_EPOCHS_BEFORE_PRUNING = 3


def open_study(path: str, sampler: Any = None) -> "optuna.Study":
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Unlike SQLite, a journal is safe on a network drive. Its default lock is a symlink, which Windows may refuse.
    journal = JournalFileBackend(path, JournalFileOpenLock(path))
    return optuna.create_study(
        storage=optuna.storages.JournalStorage(journal),
        study_name=_STUDY,
        sampler=sampler,
        pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _EPOCHS_BEFORE_PRUNING),
        load_if_exists=True,
    )


def pruning_rule(settings: TrialSettings) -> Callable[[int, float], bool] | None:
    """Reports an epoch's validation error, and answers whether the trial is too far behind to go on."""
    if settings.storage is None or settings.number is None:
        return None
    import optuna

    study = open_study(settings.storage)
    trial_id = settings.number  # the journal numbers its trials from 0, and holds only this study

    def should_prune(epoch: int, error: float) -> bool:
        trial = optuna.Trial(study, trial_id)
        if epoch not in study.trials[trial_id].intermediate_values:  # a resumed trial may repeat an epoch
            trial.report(error, epoch)
        return bool(trial.should_prune())

    return should_prune
