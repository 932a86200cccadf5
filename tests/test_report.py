import re
import statistics
import subprocess

import pyarrow.parquet as pq
import pytest
from support import dpcnn, refusal, train, write_csv, write_topics

from dpcnn.experiment import provenance


def test_the_report_averages_seeds_and_marks_unofficial_splits(tmp_path):
    for part in ("train", "test"):
        write_csv(tmp_path / f"{part}.csv", [(1 + row % 3 % 2, f"word{row % 3} more{row % 5}") for row in range(31)])
    common = ["dataset=yelp", f"dataset.dir={tmp_path}", "tv=none", "recipe=adam", "trainer.max_steps=3"]
    runs = {
        depth: [
            train(tmp_path / f"runs/{depth}/{seed}", *common, f"model.depth={depth}", f"seed={seed}") for seed in (0, 1)
        ]
        for depth in (3, 5)
    }
    (tmp_path / "runs/broken").mkdir()
    for name in ("run.json", "result.json"):
        (tmp_path / "runs/broken" / name).write_text("{")
    dpcnn("report", tmp_path / "runs")

    page, table = ((tmp_path / "runs" / name).read_text() for name in ("report.html", "report.md"))
    for depth, seeds in runs.items():
        errors = [run.result["test_error"] for run in seeds]
        figure = f"{statistics.mean(errors):.2f} ± {statistics.stdev(errors):.2f}"
        assert re.search(rf"\| model.depth={depth} \| 2 \| [^|]+ \| [^|]* \| {figure} \|", table)
    assert table.count("3.30") == 1
    assert "The paper has 3.30 for depth 15 without tv." in table
    assert "yelp (unofficial split)" in page
    assert "broken cannot be read" in page
    assert page.count("<svg") == 6
    assert not re.search(r'(src|href)="[^#]', page)


def test_users_text_stays_text(tmp_path):
    labels = ["<script>x</script>", "$a^$"]
    path = write_csv(
        tmp_path / "<b>[x](y)|.csv",
        [("text", "label"), *((f"word {row}", label) for row, label in enumerate(labels * 10))],
    )
    train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", "trainer.max_steps=1")
    dpcnn("report", tmp_path / "run", "--output", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "$a^$" in page
    assert not re.search("<script|<b>", page)
    assert r"&lt;b&gt;\[x\](y)\|.csv" in (tmp_path / "out/report.md").read_text()


def test_an_empty_folder_is_named(tmp_path, capsys):
    assert "no finished run" in refusal(capsys, "report", tmp_path)


def test_a_run_on_a_list_of_files_is_reported(tmp_path, topics):
    files = f"dataset.train=[{topics / 'train.csv'},{topics / 'test.csv'}]"
    train(tmp_path, "dataset=custom", files, "trainer.max_steps=1")
    dpcnn("report", tmp_path)
    assert re.search(r"## \S+/train.csv, \S+/test.csv", (tmp_path / "report.md").read_text())


def rows_of(report):
    """The cells of each table's rows, by their first."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines() if line.startswith("|")]
    return {row[0]: row[1:] for row in reversed(rows)}


def test_folds_are_averaged_and_only_a_real_difference_is_unmarked(tmp_path, data):
    settings = {"good": ["recipe.lr=0.25"], "alike": ["recipe.lr=0.24"], "bad": ["recipe.lr=1e-6"]}
    common = [*data, "dataset.folds=2", "trainer.max_epochs=25", "model.dropout=0", "recipe.word_dropout=0"]
    runs = {
        name: [train(tmp_path / name / str(fold), *common, *own, f"dataset.fold={fold}") for fold in range(2)]
        for name, own in settings.items()
    }
    dpcnn("report", tmp_path)
    report = (tmp_path / "report.md").read_text()
    rows = rows_of(report)
    assert report.count("## ") == 1
    assert "train.csv, in 2 folds" in report
    assert rows["recipe.lr=1e-06"][0] == "2"
    assert rows["recipe.lr=1e-06"][1].startswith(
        f"{statistics.mean(run.result['val_error'] for run in runs['bad']):.2f} ±"
    )
    assert re.fullmatch(r"\+[\d.]+ \(\+[\d.]+ to \+[\d.]+\)", rows["recipe.lr=1e-06"][2])
    assert sorted(rows[f"recipe.lr={lr}"][2][:1] for lr in (0.25, 0.24)) == ["", "≈"]

    validated = [
        pq.read_table(run.path / "predictions.parquet", filters=[("part", "=", "val")]) for run in runs["good"]
    ]
    assert sorted(row for table in validated for row in table["row"].to_pylist()) == list(range(2, 136))


def test_an_ablation_is_set_against_its_base_and_fractions_make_a_curve(tmp_path, data):
    for name, change in enumerate(["seed=0", "model.shortcut=false", "model.activation=post"]):
        train(tmp_path / f"ablation/{name}", *data, "trainer.max_steps=2", change)
    dpcnn("report", tmp_path / "ablation")
    changes = (tmp_path / "ablation/report.md").read_text().partition("Each change against the base")[2]
    assert "which has model.shortcut=true model.activation=pre" in changes
    assert set(rows_of(changes)) == {"Change", "---", "model.shortcut=false", "model.activation=post"}

    for fraction in (0.25, 1):
        train(tmp_path / f"curve/{fraction}", *data, "trainer.max_steps=2", f"dataset.fraction={fraction}")
    dpcnn("report", tmp_path / "curve")
    page = (tmp_path / "curve/report.html").read_text()
    assert "Error against the share of training rows" in page
    assert "30 to 121 training, 13 validation" in page


def test_several_datasets_make_the_papers_table_and_are_named_by_their_files(tmp_path):
    for seed, name in enumerate(["letters", "tickets"]):
        (tmp_path / name).mkdir()
        for part in ("train", "test"):
            write_topics(tmp_path / name / f"{part}.csv", 30, seed)
    errors = {
        (name, depth): train(
            tmp_path / f"runs/{name}{depth}",
            *("dataset=custom", f"dataset.dir={tmp_path / name}", f"model.depth={depth}", "trainer.max_steps=9"),
        ).result["test_error"]
        for name, depth in [("letters", 1), ("letters", 3), ("tickets", 3)]
    }
    dpcnn("report", tmp_path / "runs")
    rows = rows_of((tmp_path / "runs/report.md").read_text())
    assert [title.rpartition("/")[2] for title in rows["Settings"]] == ["letters", "tickets"]
    assert rows["model.depth=1"] == [f"{errors['letters', 1]:.2f}", "–"]
    assert rows["model.depth=3"] == [f"{errors[name, 3]:.2f}" for name in ("letters", "tickets")]


@pytest.mark.parametrize("name", ["run", "multilabel_run"])
def test_a_run_keeps_its_predictions_without_the_texts(name, request):
    run = request.getfixturevalue(name)
    table = pq.read_table(run.path / "predictions.parquet")
    assert table.column_names == ["part", "row", "text_id", "label", "predicted", "score"]
    assert "quokka" not in str(table.to_pylist())
    assert run.result["predict_seconds"] > 0
    for part in ("val", "test"):
        rows = [row for row in table.to_pylist() if row["part"] == part]
        assert len(rows) == run.result[f"{part}_rows"]
        for label in run.result[part]["labels"]:
            own = [row for row in rows if label["label"] in row["label"]]
            assert statistics.mean(label["label"] in row["predicted"] for row in own) == pytest.approx(label["recall"])


def test_a_run_notes_its_commit_and_whether_the_tree_was_changed(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    monkeypatch.setattr(provenance, "ROOT", tmp_path / "installed")
    monkeypatch.chdir(tmp_path)
    assert provenance.current_commit() is None
    git("init", "-q")
    assert provenance.current_commit() is None
    (tmp_path / "mine.py").write_text("")
    git("add", ".")
    git("commit", "-qm", "Start")
    (tmp_path / "outputs").write_text("")
    assert provenance.current_commit() == provenance.Commit(git("rev-parse", "HEAD"), changed=False)
    (tmp_path / "mine.py").write_text("changed")
    run = train(
        tmp_path / "run",
        "dataset=custom",
        f"dataset.train={write_topics(tmp_path / 'a.csv', 30, 0)}",
        "trainer.max_steps=1",
    )
    assert run.result["commit"] == {"hash": git("rev-parse", "HEAD"), "changed": True}
