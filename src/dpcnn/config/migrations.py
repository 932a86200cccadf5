"""Brings the saved settings of a run in an earlier format up to date, with the meaning that they had."""

import copy
from typing import Any


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    if "column" not in config["tv"]:  # a key that only format 1 had
        return config
    config = copy.deepcopy(config)
    config["dataset"]["format_version"] = 1  # its own columns, labels, split, tokens and vocabulary
    config["dataset"]["unlabeled"] = config["tv"].pop("unlabeled")
    del config["dataset"]["paper"]["with_tv"], config["tv"]["column"]
    if config["logger"]["name"] == "none":  # every run had W&B's keys
        config["logger"] = {"name": "none"}
    else:
        config["logger"]["name"] = "wandb"
    return config
