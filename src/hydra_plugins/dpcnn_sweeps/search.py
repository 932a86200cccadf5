"""`hydra/sweeper=search`: Optuna chooses each job's settings by validation error. Trial n is job n."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


@dataclass
class SearchSweeperConfig:
    _target_: str = f"{__name__}.SearchSweeper"
    n_trials: int = 20  # in all, counting those of earlier starts in the same folder
    n_jobs: int | None = None  # trials to ask for at a time; by default one for each free GPU
    seed: int = 0
    params: dict[str, str] = field(default_factory=dict)


ConfigStore.instance().store("search", SearchSweeperConfig, "hydra/sweeper", provider="dpcnn")


class SearchSweeper(Sweeper):
    def __init__(self, n_trials: int, n_jobs: int | None, seed: int, params: Any) -> None:
        self.n_trials, self.n_jobs, self.seed = n_trials, n_jobs, seed

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> None:
        import optuna

        from dpcnn.config.arguments import quoted
        from dpcnn.errors import InputError
        from dpcnn.experiment.trials import open_study
        from dpcnn.sweeps.gpus import free_gpus
        from dpcnn.sweeps.jobs import JobFailedError, sweep_overrides
        from dpcnn.sweeps.ranking import ending_with_ranking

        assert self.config
        folder = Path(self.config.hydra.sweep.dir).absolute()
        overrides = sweep_overrides(self.config.hydra)
        space = {item.get_key_element(): _distribution(item) for item in overrides if item.is_sweep_override()}
        fixed = [str(item.input_line) for item in overrides if not item.is_sweep_override()]
        self.validate_batch_is_legal([fixed])

        folder.mkdir(parents=True, exist_ok=True)
        storage = str(folder / "study.journal")
        self._study = study = open_study(storage)
        definition = sorted(str(item.input_line) for item in overrides)
        if study.trials and study.user_attrs["overrides"] != definition:
            raise InputError(f"{folder} holds a search with other settings. Choose another hydra.sweep.dir.")
        study.set_user_attr("overrides", definition)
        OmegaConf.save(self.config, folder / "multirun.yaml")
        # With the first seed again, a resumed study would repeat its first trials.
        study.sampler = optuna.samplers.TPESampler(seed=self.seed + len(study.trials), n_startup_trials=5)

        self._fixed, at_once = [*fixed, f"trial.storage={quoted(storage)}"], self.n_jobs or len(free_gpus()) or 1
        with ending_with_ranking(folder):
            cut_off = study.get_trials(states=[optuna.trial.TrialState.RUNNING])
            for _, neighbours in groupby(enumerate(cut_off), lambda pair: pair[1].number - pair[0]):
                self._run([trial for _, trial in neighbours])
            while (left := self.n_trials - len(study.trials)) > 0:
                self._run([study.ask(space) for _ in range(min(left, at_once))])
            if failed := study.get_trials(states=[optuna.trial.TrialState.FAIL]):
                raise JobFailedError(f"These trials failed: {', '.join(str(trial.number) for trial in failed)}.")

    def _run(self, trials: list[Any]) -> None:
        """Their numbers follow one another, as a launcher's job numbers do."""
        from optuna.trial import TrialState

        from dpcnn.experiment.run_folder import RunFolder

        assert self.launcher
        jobs = [
            [*self._fixed, *(f"{key}={value}" for key, value in trial.params.items()), f"trial.number={trial.number}"]
            for trial in trials
        ]
        for trial, ending in zip(trials, self.launcher.launch(jobs, trials[0].number), strict=True):
            folder = ending.hydra_cfg.hydra.runtime.output_dir if ending.hydra_cfg else ending.working_dir
            result = RunFolder(Path(str(folder))).result() if ending.status == JobStatus.COMPLETED else None
            if result and not result["pruned"]:
                self._study.tell(trial.number, result["val_error"])
            else:
                self._study.tell(trial.number, state=TrialState.PRUNED if result else TrialState.FAIL)


def _distribution(override: Override) -> Any:
    """From Hydra's `interval(a, b)`, `tag(log, interval(a, b))`, `int(interval(a, b))`, `range(...)` or `a,b,c`."""
    from optuna import distributions

    if not override.is_interval_sweep():
        return distributions.CategoricalDistribution(list(override.sweep_string_iterator()))
    interval: Any = override.value()
    kind = distributions.IntDistribution if isinstance(interval.start, int) else distributions.FloatDistribution
    return kind(interval.start, interval.end, log="log" in interval.tags)
