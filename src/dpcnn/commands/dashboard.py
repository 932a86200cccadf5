"""`dpcnn dashboard`: a W&B dashboard as code, saved as a view of a project."""

from argparse import Namespace
from typing import Any

from dpcnn.errors import InputError, cause_of, require_extra


def run(options: Namespace) -> None:
    workspace = build_workspace(options.entity, options.project, options.dataset)
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise InputError("Saving a dashboard needs a W&B account. Run wandb login first.")
    try:
        print(workspace.save().url)
    except wandb.errors.Error as error:
        raise InputError(f"W&B did not save the dashboard: {cause_of(error)}") from None


def build_workspace(entity: str, project: str, dataset: str | None = None) -> Any:
    """Runs that differ only in seed and fold are grouped. `dataset` keeps only the runs with that `data`."""
    require_extra("dashboard", "wandb_workspaces")
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    def curve(metric: str) -> Any:
        return panels.LinePlot(title=metric, x="trainer/global_step", y=[metric])

    def error_against(name: str, axis: Any) -> Any:
        return panels.ScatterPlot(title=f"Error against {name}", x=axis, y=panels.SummaryMetric("val_error"))

    runs = workspaces.RunsetSettings(
        groupby=[workspaces.Config("data"), workspaces.Config("setting")],
        filters=workspaces.And(workspaces.Config("data") == dataset) if dataset else "",
    )
    sections = {
        "Comparison": [
            error_against("depth", panels.Config("model.depth")),
            error_against("the share of training rows", panels.Config("dataset.fraction")),
            error_against("prediction time", panels.SummaryMetric("predict_seconds")),
            error_against("training time", panels.SummaryMetric("train_seconds")),
            panels.BarPlot(title="Test error and the paper's", metrics=["test_error", "paper_error"]),
        ],
        "Training": [curve(name) for name in ("train/loss", "val/error", "train/lr", "train/documents_per_second")],
        "tv-embeddings": [panels.LinePlot(title="tv loss", x="tv/update", metric_regex="tv/.*/loss")],
        "Mistakes": [
            panels.WeavePanelSummaryTable(table_name=name)
            for name in ("worst_mistakes", "per_class", "confusion_matrix_table")
        ],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"dpcnn on {dataset}" if dataset else "dpcnn",
        runset_settings=runs,
        sections=[workspaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items()],
    )
