import subprocess
import sys

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from support import ROOT, dpcnn, refusal, train, write_topics

from dpcnn.config.arguments import split_arguments
from dpcnn.config.checks import check
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.experiment.paper import paper_reference
from dpcnn.sweeps.jobs import sweep_overrides
from dpcnn.training.schedules import SCHEDULES, Schedule, plan_length

# Epochs, region size, rate, dropout, tv dimension, tv epochs, error, classes.
PAPER = {
    "ag": (50, 5, 0.05, 0.5, 100, 10, 6.87, 4),
    "sogou": (15, 3, 0.05, 0.5, 100, 1, 1.84, 5),
    "dbpedia": (30, 3, 0.1, 0.5, 100, 2, 0.88, 14),
    "yelp": (30, 3, 0.05, 0.5, 300, 2, 2.64, 2),
    "yelp_full": (30, 1, 0.05, 0.5, 300, 2, 30.58, 5),
    "yahoo": (15, 5, 0.025, 0, 300, 1, 23.90, 10),
    "amazon_full": (15, 3, 0.025, 0, 300, 1, 34.81, 5),
    "amazon": (15, 3, 0.025, 0, 300, 1, 3.32, 2),
}


def composed(*overrides):
    return compose(Command(list(overrides)))


def settings_of(*overrides):
    return to_settings(composed(*overrides), overrides)


def paper_error(settings):
    return paper_reference(settings)[0]


def steps_of(*overrides, batches=24):
    settings = settings_of(*overrides)
    return plan_length(settings.recipe, settings.trainer, batches).steps


def main_settings(settings):
    epochs = settings.recipe.epochs or settings.recipe.default_epochs
    return epochs, settings.model.region_size, settings.recipe.lr, settings.model.dropout


@pytest.mark.parametrize("dataset", PAPER)
def test_what_each_benchmark_composes_to(dataset):
    paper = settings_of(f"dataset={dataset}")
    check(paper)
    found = (*main_settings(paper), paper.tv.dim, paper.tv.epochs, paper_error(paper), len(paper.dataset.classes))
    assert found == PAPER[dataset]
    assert (paper.recipe.name, len(paper.tv.views), paper.tv.max_regions) == ("paper", 4, None)
    assert (paper.recipe.word_dropout, paper.recipe.clip_norm, paper.recipe.label_smoothing) == (0, None, 0)
    assert main_settings(settings_of(f"dataset={dataset}", "recipe=tuned")) == (15, 3, 0.25, 0.5)


def test_the_papers_settings_without_tv():
    assert main_settings(settings_of("dataset=yelp_full", "tv=none")) == (30, 3, 0.05, 0.5)
    assert main_settings(settings_of("dataset=yahoo", "tv=none")) == (15, 5, 0.05, 0)
    assert settings_of("dataset=yahoo", "tv=paper", "tv.inputs=[]").recipe.lr == 0.05
    assert paper_error(settings_of("dataset=yahoo", "tv=none")) == 24.64
    assert paper_reference(settings_of("dataset=ag", "tv=none"))[1] == "depth 15 with tv"
    assert paper_error(settings_of("dataset=custom")) is None


def test_defaults_elsewhere():
    for dataset, updates in [("demo", 1008), ("custom", 3000), ("toxic", 3000)]:
        settings = settings_of(f"dataset={dataset}")
        assert (settings.recipe.name, settings.tv.views, settings.vectors.name) == ("tuned", [], "none")
        assert steps_of(f"dataset={dataset}") == updates
    assert steps_of("dataset=custom", batches=1000) == 15_000
    assert steps_of("trainer.max_epochs=2") == steps_of("dataset=custom", "recipe.epochs=2") == 48
    assert steps_of("recipe.epochs=2", "recipe.min_updates=100") == 120
    assert settings_of("recipe.optimizer=adamw").recipe.lr == 1e-3
    assert main_settings(settings_of("dataset=custom", "recipe=paper")) == (30, 3, 0.05, 0.5)
    assert main_settings(settings_of("model=dpcnn_bn")) == (4, 1, 1e-3, 0.5)
    assert settings_of("model=dpcnn_bn", "recipe=tuned").recipe.lr == 0.25


def test_schedules():
    assert [Schedule("drop", 10).factor(step) for step in range(10)] == [1] * 8 + [0.1] * 2
    assert [Schedule("steps", 4).factor(step) for step in range(4)] == [1, 0.5, 0.1, 0.1]
    assert [Schedule("linear", 100).factor(n) for n in (0, 4, 52, 99)] == pytest.approx([0.1, 0.9, 0.5, 0.5 / 95])
    assert [Schedule("cosine", 100).factor(n) for n in (0, 5, 52, 99)] == pytest.approx([0.1, 1, 0.5, 0], abs=1e-3)
    assert all(Schedule(shape, 10).factor(25) == Schedule(shape, 10).factor(9) > 0 for shape in SCHEDULES)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.dept=7", "no setting model.dept. Did you mean model.depth?"),
        ("+model.dept=7", "no setting model.dept. Did you mean model.depth?"),
        ("++trainer.max_epoch=7", "Did you mean trainer.max_epochs?"),
        ("+lr=0.1", "Did you mean recipe.lr?"),
        ("datset=ag", "Did you mean dataset?"),
        ("dataset=imdb", "no dataset=imdb. Choose from ag, "),
        ("model.depth=14", "odd and at least 1: try 13 or 15"),
        ("model.depth=7.5", "model.depth: Value '7.5'"),
        ("model.region_size=[3,4]", "must be an odd number"),
        ("model.region_size=1,3", "Add -m"),
        ("--model.depth=7", "without dashes: model.depth=7"),
        ("file.csv", "key=value"),
        ("recipe.lr=-1", "above 0"),
        ("trainer.precision=16-mixed", "bf16-mixed"),
        ("dataset=custom", "dataset.train=FILE"),
        ("dataset.train=a.csv", "add dataset=custom"),
        ("dataset=custom dataset.train=/no/such.csv", "dataset.train: there is no file /no/such.csv"),
        ("dataset=ag dataset.dir=/no/such", "no folder /no/such"),
        ("dataset=toxic", "dataset.dir=DIR"),
        ("vectors=file", "vectors.path=FILE"),
        ("tv.dim=300", "tv.dim would be ignored, since the tv-embeddings are off. Add tv=paper"),
        ("vectors.max_words=5", "Add vectors=encoder"),
        ("logger.name=off", "logger.name=off cannot be used"),
        ("logger=none logger.mode=offline", "would be ignored"),
        ("logger.project=a/b", "logger.entity"),
        ("logger.projct=a", "Did you mean logger.project?"),
        ("logger=csv logger.prefx=a", "Did you mean logger.prefix?"),
        ("trainer.val_check_intervall=0.5", "Did you mean trainer.val_check_interval?"),
        ("+trainer.val_check_interval=1.5", "Lightning refuses"),
        ("+trainer.fast_dev_run=true", "trainer.fast_dev_run cannot be honoured. It saves nothing. Use trainer.max_s"),
        ("trainer.strategy=fsdp", "ddp"),
        ("callbacks=early_stopping callbacks.early_stopping.patiense=1", "mean callbacks.early_stopping.patience?"),
        ("callbacks.mine.patience=1", "callbacks.mine._target_"),
        ("+callbacks.mine._target_=no_such.Callback", "cannot be imported"),
        ("+callbacks.mine._target_=pathlib.Path", "subclass of pytorch_lightning.Callback"),
        ("+callbacks.mine._target_=pytorch_lightning.callbacks.EarlyStopping", "Add callbacks.mine.monitor="),
        ("recipe.optimizer=adamx", "one of sgd, adam, adamw"),
        ("recipe.optimizer_args.nestrov=true", "mean recipe.optimizer_args.nesterov?"),
        ("model.name=lstm", "one of dpcnn"),
        ("resume=/no/such", "not a run's folder"),
    ],
)
def test_a_mistake_fails_in_one_line_before_any_data_loads(capsys, tmp_path, empty_cache, overrides, message):
    found = refusal(capsys, "train", *overrides.split(), f"hydra.run.dir={tmp_path / 'new/run'}")
    assert message in found
    assert "\n" not in found
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mistake", ["model.depth=4", "-m model.dept=3,5", "trainer.accelerator=tpu", "dataset.text=x"])
def test_a_refused_command_leaves_no_folder(tmp_path, data, capsys, monkeypatch, mistake):
    monkeypatch.chdir(tmp_path)
    refusal(capsys, "train", *data, *mistake.split())
    assert not list(tmp_path.iterdir())


def test_a_users_file_for_a_built_in_network_needs_only_what_differs(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/short.yaml").write_text("name: dpcnn\ndepth: 9\n")
    model = to_settings(compose(Command(["model=short", "model.channels=8"], ["--config-dir", str(tmp_path)]))).model
    assert (model.depth, model.channels, model.region_size) == (9, 8, 3)


def test_paths_and_column_names_as_people_have_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = write_topics(tmp_path / "数据 (1),e=1 it's #2.csv", 20, 0)
    path.write_text(path.read_text().replace("text,label", "正文 (cn),2024_01"))
    overrides = ["dataset=custom", f"dataset.train=~/{path.name}", "dataset.text=[正文 (cn)]", "dataset.label=2024_01"]
    assert train(tmp_path / "résultat (a=b)", *overrides, "trainer.max_steps=1").result["train_rows"] == 17
    once, _ = split_arguments(overrides)
    assert split_arguments(once)[0] == once
    assert not OverridesParser.create().parse_override(split_arguments(["-m", *overrides])[0][1]).is_sweep_override()


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["train", "model.dept=3"]])
def test_help_and_typos_import_nothing_heavy(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "dpcnn", *arguments]
    ending = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in ending.stderr.splitlines()}
    assert "dpcnn.cli" in imported
    assert not imported & {"torch", "wandb", "optuna"}
    assert "Traceback" not in ending.stderr


def test_the_config_can_be_printed(capsys):
    dpcnn("train", "--cfg", "job", "--resolve", "dataset=ag")
    assert yaml.safe_load(capsys.readouterr().out)["recipe"]["epochs"] == 50


@pytest.mark.parametrize("name", [path.stem for path in (ROOT / "sweeps").glob("*.yaml")])
def test_every_sweep_composes(name):
    config = composed(f"sweeps={name}")
    assert config.hydra.mode.name == "MULTIRUN"
    swept = [override for override in sweep_overrides(config.hydra) if override.key_or_group != "sweeps"]
    for end in (0, -1):
        job = []
        for override in swept:
            if override.is_interval_sweep():
                values = [override.value().start, override.value().end]
            else:
                values = list(override.sweep_string_iterator()) if override.is_sweep_override() else [override.value()]
            job.append(f"{override.key_or_group}={values[end]}")
        check(settings_of(f"sweeps={name}", *job))


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps/wandb").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_sample_from_each_wandb_sweep_reaches_the_settings(path, run):
    sweep = yaml.safe_load(path.read_text())
    sample = {
        key: rule.get("value", rule.get("max", rule.get("values", [0])[0])) for key, rule in sweep["parameters"].items()
    }
    settings = settings_of(*(f"{key}={value}" for key, value in sample.items()))
    check(settings)
    for key, value in sample.items():
        group, _, name = key.partition(".")
        assert getattr(getattr(settings, group), name or "name") == value
    assert "${args_no_hyphens}" in sweep["command"]
    assert sweep["metric"]["name"] in run.result
