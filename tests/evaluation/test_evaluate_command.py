import csv
import json

import pytest

from snaphdr.errors import InputError
from snaphdr.evaluation import evaluate
from snaphdr.evaluation.choices import choose_methods

BASELINES = ("--method", "demosaic", "--method", "interpolate")


def test_table_csv_and_json_hold_the_same_scores(cli, scenes, tmp_path):
    run = cli("evaluate", scenes, *BASELINES, "-o", tmp_path / "s.json", "--report", tmp_path / "page.html")
    printed = json.loads(cli("evaluate", scenes, *BASELINES, "--json").out)
    lines = list(csv.DictReader(cli("evaluate", scenes, *BASELINES, "--csv").out.splitlines()))
    assert printed == json.loads((tmp_path / "s.json").read_text())
    score = printed["results"][1]["scenes"]["b.v2"]["g_cpsnr"]
    assert (lines[3]["method"], lines[3]["scene"], float(lines[3]["g_cpsnr"])) == ("interpolate", "b.v2", score)
    assert f"{score:.2f}" in run.out and f"{score:.2f}" in (tmp_path / "page.html").read_text()
    assert "8 pixels cut" in run.out


def test_an_exported_truth_scores_perfectly_as_a_result(cli, scenes, tmp_path):
    assert cli("evaluate", scenes, "--method", "none", "--export", tmp_path / "out").code == 0
    run = cli("evaluate", scenes, "--method", "none", "--results", f"oracle={tmp_path}/out/truth", "--metric", "all")
    assert "| me-cfa | oracle | 200.00 |  200.00 |  200.00 |    100.00 |" in run.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "kept.csv"], "exists"),
        (["-o", "scores.xlsx"], "End the name with"),
        (["--report", "page.pdf"], "End the name with .html"),
        (["--results", "folder"], "NAME=FOLDER"),
        (["--results", "demosaic=scenes"], "names both"),
        (["--model", "nothing"], "no such demosaicker"),
        (["--sensor", "me-cfa", "--sensor", "nothing"], "no such sensor"),
        (["--peak", "nan"], "peak is nan"),
        (["--report", "kept.csv/page.html"], "kept.csv is a file"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, scenes, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_text("kept")
    run = cli("evaluate", scenes, "--method", "demosaic", "--export", "out", *options)
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1) and cause in run.err
    assert not (tmp_path / "out").exists() and (tmp_path / "kept.csv").read_text() == "kept"


def test_a_model_goes_to_the_methods_that_can_use_it():
    chosen = choose_methods(["demosaic", "interpolate", "demosaic-uncorrected:menon"], ["bilinear"])
    assert list(chosen) == ["demosaic:bilinear", "interpolate", "demosaic-uncorrected:menon"]
    assert list(choose_methods([], ["fast", "paper"])) == ["network:fast", "paper"]
    with pytest.raises(InputError, match="left over"):
        choose_methods(["demosaic:menon"], ["bilinear"])


def test_a_users_own_method_is_scored_beside_ours(cli, scenes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text("import snaphdr\nrun = lambda *frame: snaphdr.reconstruct(*frame, 'demosaic')")
    ours, own = json.loads(cli("evaluate", scenes, "--method", "demosaic", "--method", "own:run", "--json").out)[
        "results"
    ]
    assert (own["method"], own["scenes"]) == ("own:run", ours["scenes"])


def test_a_cluster_gives_the_same_scores(scenes):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", protocol="tcp://", **options) as cluster:
        spread = evaluate(scenes, "dual-iso", "demosaic", pictures=True, scheduler=cluster.scheduler_address)
    assert spread == evaluate(scenes, "dual-iso", "demosaic", pictures=True)
