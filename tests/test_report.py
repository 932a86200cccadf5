import re
import statistics

from support import dpcnn, refusal, train, write_csv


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
        assert re.search(rf"\| model.depth={depth} \| 2 \| .* \| {figure} \| 3.30 \(depth 15 without tv\) \|", table)
    assert "yelp (unofficial split)" in page
    assert "broken cannot be read" in page
    assert page.count("<svg") == 5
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
    assert re.search(r"custom: \S+/train.csv, \S+/test.csv", (tmp_path / "report.md").read_text())
