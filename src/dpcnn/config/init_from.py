"""`init_from=MODEL`: the network's shape and its frozen inputs are the earlier model's, and not the config's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpcnn.config.arguments import key_of
from dpcnn.errors import InputError
from dpcnn.inference.files import DESCRIPTION, model_folder
from dpcnn.storage import read_json

_MAY_DIFFER = ("dropout", "vocabulary_size")


def with_earlier_model(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The resolved config, with that shape. An override may repeat it, and one that contradicts it is refused."""
    described = model_folder(Path(values["init_from"])) / DESCRIPTION
    try:
        saved = read_json(described)
        architecture = None if "outside" in saved else dict(saved["architecture"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"init_from: {described} is damaged. Copy the model folder again.") from None
    if architecture is None or "_target_" in values["model"]:
        raise InputError("init_from works with the built-in networks only. Leave it out.")

    shape = {key: value for key, value in architecture.items() if key not in _MAY_DIFFER}
    for override in overrides:
        group, _, name = key_of(override).partition(".")
        name = name or "name"
        if group in ("tv", "vectors") and values[group]["name"] != "none":
            raise InputError(f"init_from keeps that model's tv-embeddings and word vectors. Leave out {override}.")
        if group == "model" and name in shape and values["model"][name] != shape[name]:
            raise InputError(f"init_from has model.{name}={shape[name]}, which cannot change. Leave that override out.")
    return values | {"model": values["model"] | shape, "tv": values["tv"] | {"name": "none", "sizes": []}}
