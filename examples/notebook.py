"""The three ways to train from Python, cell by cell. Any arguments are added to each run's settings."""

# %%
import sys

import pytorch_lightning as pl
from pytorch_lightning.callbacks import EarlyStopping
from sklearn.model_selection import cross_val_score

import dpcnn

settings = ["model.depth=7", "recipe.epochs=5", *(argument for argument in sys.argv[1:] if "=" in argument)]

# %% A whole run, as the command line makes it.
result = dpcnn.train(*settings, callbacks=[EarlyStopping("val/error", patience=3)])
model = result.load()
texts = ["Open a socket and connect to the server.", "Return the square root of the fraction."]
print(result, model.predict(texts), model.embed(texts).shape, model.explain(texts))

# %% Your own Trainer.
module, data = dpcnn.build(*settings)
trainer = pl.Trainer(max_epochs=2, default_root_dir=result.folder)
trainer.fit(module, data)
trainer.test(module, data)
module.save(result.folder / "own-trainer")

# %% scikit-learn.
orders = [
    f"{verb} my {thing}" for verb in ("refund", "track") for thing in ("order", "parcel", "shoes", "book", "lamp")
]
teams = ["billing"] * 5 + ["shipping"] * 5
estimator = dpcnn.DPCNNClassifier(["model.depth=3", "trainer.max_steps=60"])
print(cross_val_score(estimator, orders, teams, cv=2))
