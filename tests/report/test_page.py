import base64
import csv
import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import av
import pytest

import ramcade
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.run import Run
from ramcade.sweeps.folder import Sweep
from ramcade.sweeps.planning import GridPlanner, Planner
from ramcade.sweeps.study import read_study
from tests.sweeps.faulty_env import FAULTY

pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def short_clips_and_one_window(monkeypatch):
    monkeypatch.setattr("ramcade.report.evaluations.CLIP_SECONDS", 1)
    monkeypatch.setattr("ramcade.report.page.SMOOTHING_WINDOWS", (10,))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "lake"
    return ramcade.train("FrozenLake-v1", "value-iteration", out=out, env={"is_slippery": False}, quiet=True)


def table(name, folder="report-tables"):
    (path,) = Path(folder).glob(f"*{name}.csv")
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def plot_texts(page):
    """Return the text in each plot, by its title."""
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)" alt="([^"]+)"', page)
    texts = {title: ElementTree.fromstring(base64.b64decode(data)).iterfind(".//{*}text") for data, title in found}
    return {title: [text.text for text in each] for title, each in texts.items()}


def test_a_console_run_gets_every_table_and_plot_of_the_study(cli):
    settings = {"envs": 4, "steps": 1500, "learning_starts": 1000, "patience": 60, "start": "trial"}
    run = ramcade.train("cavern", "dqn", obs="active", out="run", quiet=True, **settings)
    files = sorted(run.path.iterdir())
    assert cli("report", "run", "--episodes", 4, "--json").json["problems"] == []
    page = Path("report.html").read_text()
    assert not re.search(r'<script|(src|href)="(?!data:|#)|url\(', page)
    assert sorted(run.path.iterdir()) == files
    study = {"Return in training", "Greatest Q-value", "Epsilon", "Q-value of each action", "RAM activity"}
    assert study | {"Returns in evaluation"} <= plot_texts(page).keys()
    assert f"RAM: {sum(a < 0x800 for a in run.activity())} of 2,048 bytes changed" in plot_texts(page)["RAM activity"]
    with av.open(io.BytesIO(base64.b64decode(re.search(r"data:video/mp4;base64,([^\"]+)", page)[1]))) as clip:
        assert len(list(clip.decode(video=0))) == 30 and clip.streams.audio

    (row,), returns = table("training"), [episode["return"] for episode in run.episodes()]
    peak = max(run.metrics(), key=lambda row: row["max_q"])
    assert (int(row["Episodes"]), int(row["Steps"]), float(row["Best return"])) == (
        len(returns),
        run.steps,
        max(returns),
    )
    assert float(row["Mean return"]) == pytest.approx(fmean(returns))
    assert (float(row["Greatest Q"]), row["Its action"]) == (
        peak["max_q"],
        run.config.task.actions[peak["max_q_action"]],
    )
    trained, random = table("evaluation")
    assert float(trained["Return"]) == ramcade.evaluate(run, 4).mean_return
    assert random["Agent"] == "random play"
    for terms, total in zip(table("reward-terms"), (trained, random), strict=True):
        totals = [float(value) for key, value in terms.items() if key.startswith("From ")]
        assert sum(totals) == pytest.approx(float(total["Return"]))
    assert {int(row["Address"], 16): int(row["Changes"]) for row in table("activity")} == run.activity()


def test_several_starts_get_a_row_each(cli, mario):
    run = ramcade.train("mario", "random", start="1-1,2-1", envs=1, steps=32, patience=60, out="run", quiet=True)
    ramcade.write_report(run, episodes=8, clips=False)
    rows, played = table("starts")[:2], ramcade.evaluate(run, 8).episodes
    assert [row["Start"] for row in rows] == ["'1-1", "'2-1"]
    for row in rows:
        returns = [episode.outcome.total_reward for episode in played if episode.start == row["Start"][1:]]
        assert (int(row["Episodes"]), float(row["Mean return"])) == (len(returns), pytest.approx(fmean(returns)))


def test_a_sweep_is_shown_by_grid_with_intervals_over_seeds_and_published_figures(cli):
    Path("study.toml").write_text(f"""
        game = "{FAULTY}"
        agent = "q-learning"
        envs = 1
        discount = [0.5, 0.9]
        steps = [32, 64]
        seed = [0, 1, 2, 3]
        evaluation_episodes = 1
        published = [{{ at = {{ discount = 0.5, steps = 64 }}, mean = 1234, best = 5678 }}]
    """)
    study = read_study("study.toml")
    planner = Planner(Path("out"), study)
    swept = Sweep(Path("out"), planner.index([GridPlanner(study.grids[0]).jobs()]))
    for name, job in list(planner.jobs.items())[:-1]:
        job.create_run(swept.path / name)
        run = ramcade.resume(swept.path / name, quiet=True)
        (episode,) = ramcade.evaluate(run, 1).episodes
        outcome = episode.outcome.replace(total_reward=[0, 10, 20, 1000][run.config.run.seed])
        Evaluation.of([replace(episode, outcome=outcome)], "greedy", has_success=False).save(run)
        swept.set_state(name, "finished")
    report = ramcade.write_report(swept)
    assert "1 of its 16 runs have not finished" in report.problems[0]
    assert "There is no clip" in report.problems[1]
    *variants, random = table("evaluation")
    columns = ("discount", "steps", "Seeds", "Return", "95% from", "95% to")
    assert [[variant[key] for key in columns] for variant in variants[::3]] == [
        ["0.5", "32", "4", "15.0", "0.0", "1000.0"],
        ["0.9", "64", "3", "10.0", "0.0", "20.0"],
    ]
    assert (random["Agent"], random["discount"]) == ("random play", "")
    here, published, _ = table("grid")
    runs = [Run.open(swept.path / cell.run) for cell in swept.index.grids[0].cells[4:8]]
    means = sorted(fmean(episode["return"] for episode in run.episodes()) for run in runs)
    assert here["steps 64"].startswith(f"{fmean(means[1:3]):.0f} (")
    assert (published["Source"], published["steps 64"]) == ("published", "1,234 (5,678)")


def test_loose_runs_are_grouped_by_what_differs_besides_the_seed(cli):
    for number, settings in enumerate([{"seed": 0}, {"seed": 1}, {"discount": 0.5}]):
        ramcade.train(FAULTY, "sarsa", out=f"runs/{number}", envs=1, steps=32, quiet=True, **settings)
    ramcade.write_report("runs", "runs/0", clips=False)
    assert [(row["discount"], row["Seeds"]) for row in table("evaluation")] == [("0.99", "2"), ("0.5", "1"), ("", "")]


def test_runs_that_had_equal_time_are_also_drawn_against_time(cli):
    for agent in ("sarsa", "q-learning"):
        ramcade.train(FAULTY, agent, out=f"runs/{agent}", envs=1, steps=96, core_minutes=1, quiet=True)
    ramcade.write_report("runs", clips=False)
    assert {"core seconds", "sarsa"} <= set(plot_texts(Path("report.html").read_text())["Return against time"])
    assert "Core seconds" in table("training")[0]


def test_q_values_are_drawn_on_the_lake_and_ones_own_policy_plays_the_same_env(cli, lake):
    Path("mine.py").write_text("def route(state):\n    return {0: 1, 4: 1, 8: 2, 9: 1, 13: 2, 14: 2}[state]")
    assert cli("report", lake.path, "mine.py:route", "--no-clips").status == 0
    returns = {row["Agent"]: float(row["Return"]) for row in table("evaluation")}
    assert returns.pop("random play") < 0.2
    assert returns == {"value-iteration": 1, "mine.py:route": 1}
    words = plot_texts(Path("report.html").read_text())["State values and greedy policy"]
    discount = lake.config.settings["discount"]
    assert words[:4] == ["S", f"{discount**5:.2f}", f"{discount**4:.2f}", f"{discount**3:.2f}"]
    assert (words.count("H"), words.count("G")) == (4, 1)


def test_a_report_on_neural_agents_does_not_import_torch(tmp_path):
    script = (
        "import sys, ramcade\n"
        "report = ramcade.write_report(*sys.argv[1:], episodes=1, clips=False)\n"
        "assert not report.problems, report.problems\n"
        "assert 'torch' not in sys.modules\n"
    )
    runs = [STORED / "runs" / "dqn", STORED / "sweep" / "cartpole-v1-ppo-seed-0"]
    subprocess.run([sys.executable, "-c", script, *runs], cwd=tmp_path, check=True)


def test_a_users_words_stay_words(cli, lake):
    name = "=A1<script>alert(1)</script> $\\frac{$ 洞\x07"
    shutil.copytree(lake.path, "other")
    ramcade.write_report({name: lambda state: 0, "_under": lake, "twin": "other"}, title="<b>&", clips=False)
    page = Path("report.html").read_text()
    assert "<script" not in page and "<title>&lt;b&gt;&amp;</title>" in page
    assert {name[:-1], "_under"} <= {word.strip() for word in plot_texts(page)["Returns in evaluation"]}
    assert f"'{name}" in [row["Agent"] for row in table("evaluation")]


def test_ones_own_policy_alone_needs_a_game_and_takes_the_envs_arguments(cli):
    Path("mine.py").write_text("def left(state):\n    return 0")
    assert "Say which game" in cli("report", "mine.py:left").err
    cli("report", "mine.py:left", "--game", "FrozenLake-v1", "--set", "env.max_episode_steps=1", "--no-clips")
    assert [row["Mean steps"] for row in table("endings")] == ["1.0", "1.0"]


def test_a_run_that_cannot_be_played_here_still_shows_its_training(cli, lake):
    shutil.copytree(lake.path, "run")
    Path("run/policy.safetensors").unlink()
    result = cli("report", "run")
    assert (result.status, "run could not be evaluated" in result.out) == (0, True)
    assert table("training")[0]["Agent"] == "value-iteration"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--out", "run.json"], "End it with .html"),
        (["--episodes", 0], "from 1 to 10,000"),
        (["--set", "start=1-2"], "a policy of your own"),
        (["nowhere"], "nowhere is not a run"),
        (["."], "is not a run"),
    ],
)
def test_a_bad_request_is_refused(cli, lake, arguments, complaint):
    result = cli("report", lake.path, *arguments)
    assert (result.status, complaint in result.err, list(Path().iterdir())) == (2, True, [])
