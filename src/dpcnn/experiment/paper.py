"""The figure of Johnson and Zhang's that a run is set beside."""

from dpcnn.config.schema import Settings

PAPER_MODELS = {
    "dpcnn_with_tv": "depth 15 with tv",
    "dpcnn_without_tv": "depth 15 without tv",
    "shallow_with_tv": "ShallowCNN with tv",
}


def paper_reference(settings: Settings) -> tuple[float | None, str | None]:
    """The paper's test error on the whole official set, and its network: the nearest that it reports."""
    errors = settings.dataset.paper.errors
    tv = "with_tv" if settings.tv.views else "without_tv"
    network = "shallow" if getattr(settings.model, "depth", None) == 1 else settings.model.name
    nearest = (f"{network}_{tv}", f"{network}_with_tv", "dpcnn_with_tv")
    key = next((key for key in nearest if key in errors), "")
    return errors.get(key), PAPER_MODELS.get(key)
