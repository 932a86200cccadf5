"""The module and the DataModule in a user's own Trainer, with Lightning's stock parts."""

import copy
import csv
import math
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint, StochasticWeightAveraging
from pytorch_lightning.loggers import CSVLogger
from support import SMALL, train

import dpcnn
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.experiment.dataset import load_dataset
from dpcnn.pretrained.tv_cache import TvEmbeddings
from dpcnn.training.module import ClassifierModule

pytestmark = pytest.mark.filterwarnings("ignore::lightning_fabric.utilities.warnings.PossibleUserWarning")
NO_NOISE = ["model.dropout=0", "recipe.word_dropout=0"]


@pytest.fixture
def build(data):
    return lambda *overrides: dpcnn.build(*SMALL, *data, *overrides)


@pytest.fixture
def trainer(tmp_path):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return lambda **arguments: pl.Trainer(default_root_dir=tmp_path, **quiet | arguments)


def weights_of(module):
    return {name: weight.clone() for name, weight in module.network.state_dict().items()}


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_fit_validate_test_predict_and_save(build, trainer, topics, tmp_path, precision):
    module, data = build()
    logger, best = CSVLogger(tmp_path), ModelCheckpoint(monitor="val/loss")
    callbacks = [best, LearningRateMonitor(), EarlyStopping("val/error", patience=99)]
    own = trainer(max_epochs=20, logger=logger, callbacks=callbacks, precision=precision, enable_progress_bar=True)
    own.fit(module, data)
    (validated,) = own.validate(module, data, ckpt_path="best")
    assert validated["val/loss"] == pytest.approx(float(best.best_model_score))
    assert own.test(module, data)[0]["test/error"] < 10
    with Path(logger.log_dir, "metrics.csv").open() as file:
        assert {"train/loss", "val/error", "val/loss", "test/error", "lr-SGD/pg1"} <= set(next(csv.reader(file)))

    module.save(tmp_path / "model")
    with (topics / "test.csv").open() as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    saved = dpcnn.Classifier.load(tmp_path / "model").predict_proba(texts)
    np.testing.assert_allclose(torch.cat(own.predict(module, data)), saved, atol=1e-5)


def test_saving_replaces_a_model_and_nothing_else(build, tmp_path):
    module, _ = build()
    module.save(tmp_path)
    module.save(tmp_path)
    assert module.training
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(dpcnn.InputError, match="other files"):
        module.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_wrapping_a_trained_network_keeps_its_weights(build, run):
    template, _ = build()
    model = dpcnn.Classifier.load(run.model)
    before = weights_of(model)
    module = ClassifierModule(model.network, model.vocabulary, model.description, template.recipe, template.loss, 9)
    torch.testing.assert_close(weights_of(module), before, atol=0, rtol=0)


@pytest.mark.parametrize("every", [{"every_n_train_steps": 5}, {"every_n_epochs": 1}])
def test_a_stock_checkpoint_resumes_exactly(build, trainer, tmp_path, every):
    module, data = build(*NO_NOISE)
    trainer(max_epochs=3, callbacks=[ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **every)]).fit(module, data)
    resumed, data = build(*NO_NOISE)
    path = tmp_path / ("step=10.ckpt" if "every_n_train_steps" in every else "step=8.ckpt")
    trainer(max_epochs=3, enable_checkpointing=False).fit(resumed, data, ckpt_path=path, weights_only=True)
    torch.testing.assert_close(weights_of(resumed), weights_of(module), atol=0, rtol=0)


def test_accumulating_two_batches_equals_one_of_twice_the_size(build, trainer):
    weights = []
    for size, batches in ((8, 2), (16, 1)):
        module, data = build(*NO_NOISE, f"recipe.batch_size={size}")
        trainer(max_steps=6, accumulate_grad_batches=batches).fit(module, data)
        weights.append(weights_of(module))
    torch.testing.assert_close(*weights)


def test_the_learning_rate_stays_positive_past_the_schedule(build, trainer):
    class StopAt12(pl.Callback):
        def on_train_batch_start(self, trainer, *_):
            rates.append(trainer.optimizers[0].param_groups[0]["lr"])
            trainer.should_stop = len(rates) == 12

    rates, (module, data) = [], build("recipe.epochs=1")
    trainer(max_epochs=-1, callbacks=[StopAt12()]).fit(module, data)
    assert rates[7:] == [pytest.approx(0.25 * 0.5 / 8 / 0.95)] * 5


def test_stochastic_weight_averaging_leaves_the_average(build, trainer):
    class Note(pl.Callback):
        def on_train_epoch_start(self, trainer, module):
            biases.append(module.network.output_bias.detach().clone())

    biases, (module, data) = [], build()
    trainer(max_epochs=6, callbacks=[Note(), StochasticWeightAveraging(0.05, 4, 1)]).fit(module, data)
    torch.testing.assert_close(module.network.output_bias.detach(), torch.stack(biases[3:]).mean(0))


def test_the_tv_module_trains_in_a_plain_trainer(data, trainer):
    overrides = [*data, "tv=paper", "tv.dim=8", "tv.batch_size=120", "tv.epochs=4", "tv.lr=0.03"]
    settings = to_settings(compose(Command(overrides)))
    module = TvEmbeddings(load_dataset(settings).corpus, settings.tv).module(settings.tv.views[0])
    losses = []
    record = pl.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, __, outputs, *rest: losses.append(outputs["loss"])
    )
    trainer(max_epochs=2, callbacks=[record, LearningRateMonitor()], logger=True).fit(module)
    assert len(losses) == 2 * module.steps_per_epoch
    assert np.mean(losses[-10:]) < 0.5 * losses[0]


def warm_up_then(fall):
    return lambda done: done / 0.05 if done < 0.05 else fall((done - 0.05) / 0.95)


def sgd(groups, lr):
    return torch.optim.SGD(groups, lr, momentum=0.9)


# Overrides; the optimiser, learning rate and weight decay; the schedule; the clipping norm and the label smoothing.
RECIPES = {
    "paper": ([], sgd, 0.05, 1e-4, lambda done: 1 if done < 0.8 else 0.1, None, 0),
    "tuned": (["recipe.clip_norm=0.05"], sgd, 0.25, 1e-4, warm_up_then(lambda past: 1 - past), 0.05, 0.1),
    "adam": ([], torch.optim.Adam, 1e-3, 2e-5, lambda done: [1, 0.5, 0.1, 0.1][int(4 * done)], None, 0),
    "tuned recipe.optimizer=adamw recipe.schedule=cosine recipe.weight_decay=0.5": (
        *([], torch.optim.AdamW, 1e-3, 0.5),
        *(warm_up_then(lambda past: (1 + math.cos(math.pi * past)) / 2), 1.0, 0.1),
    ),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_makes_the_steps_of_a_plain_torch_loop(build, data, tmp_path, recipe):
    more, optimizer_class, lr, decay, schedule, clip_norm, smoothing = RECIPES[recipe]
    overrides = [*f"recipe={recipe}".split(), *more, *NO_NOISE]
    module, batches = build(*overrides)
    network = copy.deepcopy(module.network)
    weights = [weight for name, weight in network.named_parameters() if "bias" not in name]
    biases = [weight for name, weight in network.named_parameters() if "bias" in name]
    optimizer = optimizer_class([{"params": weights, "weight_decay": decay}, {"params": biases, "weight_decay": 0}], lr)
    norms = []
    for step, batch in enumerate([*batches.train_dataloader(), *batches.train_dataloader()]):
        for group in optimizer.param_groups:
            group["lr"] = lr * schedule((step + 0.5) / 16)
        optimizer.zero_grad()
        F.cross_entropy(network(batch.ids, batch.lengths), batch.targets, label_smoothing=smoothing).backward()
        norms.append(torch.nn.utils.clip_grad_norm_(network.parameters(), clip_norm or math.inf))
        optimizer.step()

    run = train(tmp_path, *data, *overrides, "trainer.max_epochs=2", "trainer.limit_val_batches=0")
    weights = {name: weight for name, weight in run.weights.items() if not name.startswith("blend.")}
    assert recipe != "tuned" or max(norms) > clip_norm
    torch.testing.assert_close(
        weights, dict(network.saved_weights()), atol=2e-6 if "adam" in recipe else 1e-7, rtol=1e-5
    )
