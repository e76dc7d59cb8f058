"""A report compares only what can be compared, and is fit to be shared."""

import base64
import html
import json
import re
import shutil
import tracemalloc
from pathlib import Path
from statistics import fmean

import pytest

import ramcade
from ramcade.games.game import load_game
from ramcade.report import plots
from ramcade.report.model import Trial
from ramcade.report.sections import ReportSources
from ramcade.runs.run import Run
from tests.report.test_page import STORED, table
from tests.sweeps.faulty_env import FAULTY

pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")

TICKING = load_game("cavern").text + "\n[rewards.tick]\ntick = { value = 1, weight = 1 }\n"


@pytest.fixture(autouse=True)
def few_plots(cli, monkeypatch):
    monkeypatch.setattr("ramcade.report.page.SMOOTHING_WINDOWS", (10,))
    monkeypatch.setattr(plots, "METRICS", {})
    monkeypatch.setattr("ramcade.report.evaluations.make_maps", lambda trial: [])


def headline():
    return html.unescape(re.search(r'<p class="summary">(.*?)</p>', Path("report.html").read_text())[1])


def train_toy(out, agent="sarsa", **settings):
    return ramcade.train(FAULTY, agent, out=out, **{"envs": 1, "steps": 32, "quiet": True} | settings)


def train_on_game_file(text, out, **settings):
    Path("game.toml").write_text(text)
    settings = {"reward": "tick", "envs": 1, "steps": 8, "validation_episodes": 0, "max_frames": 12} | settings
    return ramcade.train("game.toml", "random", out=out, quiet=True, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "part"),
    [("weight = 1 }", "weight = 100 }", "reward"), ('failure = "lost"', 'failure = "mode == 1"', "endings")],
)
def test_a_run_is_compared_with_random_play_under_its_own_game_file(before, after, part):
    train_on_game_file(TICKING, "a")
    train_on_game_file(TICKING.replace(before, after), "b")
    ramcade.write_report("a", "b", episodes=2, clips=False)
    first, second, *randoms = rows = table("evaluation")
    assert first["Return"] != second["Return"]
    assert [(row["rules"], row["Return"]) for row in randoms] == [("1", first["Return"]), ("2", second["Return"])]
    assert f"differ in their {part}" in headline() and "did best" not in headline()
    pairs = re.findall(r"return of ([\d,.]+\d).*?than ([\d,.]+\d) for random", headline())
    assert len(pairs) == len(rows) / 2 and all(ours == randoms for ours, randoms in pairs)


@pytest.mark.slow
def test_an_edit_that_does_not_touch_the_task_leaves_one_baseline():
    train_on_game_file(TICKING, "a")
    train_on_game_file(TICKING + "\n[rewards.unused]\nx = { value = 2 }\n", "b", seed=1)
    Path("game.toml").unlink()
    ramcade.write_report("a", "b", {"mine": lambda ram: 0}, episodes=2, clips=False)
    assert [row["Agent"] for row in table("evaluation")] == ["random", "random", "mine", "random play"]


def test_a_run_of_the_first_release_is_grouped_with_a_new_seed():
    old = Run.open(STORED / "run")
    assert old.config.task.rom_identity.legacy
    config = old.config.replace(task=old.task.config, run=old.config.run.replace(seed=old.config.run.seed + 1))
    new = Run.create(Path("new"), config)
    assert not new.config.task.rom_identity.legacy
    sources = ReportSources()
    sources.add([old, new])
    (section,) = sources.sections()
    assert [len(variant.trials) for variant in section.variants] == [2]


def test_returns_under_different_limits_are_not_ranked():
    for steps in (2, 50):
        train_toy(f"runs/{steps}", env={"max_episode_steps": steps})
    ramcade.write_report("runs", episodes=2, clips=False)
    assert "not ranked" in headline() and "did best" not in headline()


def test_policies_under_one_label_are_seeds_of_one_agent():
    runs = [train_toy(f"runs/{seed}", "dqn", seed=seed, steps=1) for seed in range(3)]
    means = [ramcade.evaluate(run, 20).mean_return for run in runs]
    assert len(set(means)) > 1
    own = {"mine": [lambda state: state, lambda state: 1 - state], "steady": lambda state: 0}
    ramcade.write_report({"stored": [ramcade.load(run) for run in runs]}, own, episodes=20, clips=False)
    rows = {row["Agent"]: (row["Seeds"], float(row["Return"])) for row in table("evaluation")}
    assert rows["stored"] == ("3", pytest.approx(fmean(means)))
    assert rows["mine"] == ("2", 2.5)
    assert "5.00" not in headline()


def test_policy_files_with_no_label_keep_rows_of_their_own(cli):
    runs = [train_toy(agent, agent) for agent in ("sarsa", "q-learning")]
    cli("report", *(run.path / "policy.safetensors" for run in runs), "--no-clips", "--episodes", 2)
    assert [row["Agent"] for row in table("evaluation")] == ["sarsa", "q-learning", "random play"]


def test_a_copy_of_the_best_seed_does_not_beat_the_mean_of_the_seeds():
    runs = [train_toy(f"runs/{seed}", "dqn", seed=seed, steps=1) for seed in range(3)]
    means = [ramcade.evaluate(run, 20).mean_return for run in runs]
    shutil.copytree(runs[means.index(max(means))], "runs/copy")
    ramcade.write_report("runs", episodes=20, clips=False)
    seeds, copy, _ = table("evaluation")
    assert float(copy["Return"]) > float(seeds["Return"])
    assert f"return of {float(seeds['Return']):.2f}" in headline()


def test_ones_own_policy_alone_is_evaluated_with_the_noise_that_random_play_gets():
    choices = {"game": "cavern", "max_frames": 60, "episodes": 6}
    ramcade.write_report(lambda ram: 0, clips=False, **choices)
    expected = ramcade.evaluate(lambda ram: 0, **choices)
    mine = table("evaluation")[0]
    assert int(mine["Distinct episodes"]) == expected.distinct_episodes > 1


@pytest.mark.slow
def test_a_game_that_cannot_be_won_has_no_success_rate():
    train_on_game_file(TICKING.replace('success = "won"\nfailure = "lost"', 'failure = "mode == 1"'), "run")
    ramcade.write_report("run", episodes=2, clips=False)
    assert "Success" not in table("evaluation")[0] and "success" not in headline()


def test_a_run_that_was_stopped_early_is_said_to_be():
    train_toy("runs/whole")
    config = train_toy("runs/short", seed=1, steps=1).path / "run.json"
    config.write_text(config.read_text().replace('"steps": 1,', '"steps": 1000,'))
    (problem,) = ramcade.write_report("runs", episodes=2, clips=False).problems
    assert re.fullmatch(r"short has taken only \d+ of its 1,000 steps.", problem)


def lengthen(run, count):
    row = run.episodes()[0]
    lines = (json.dumps(row | {"steps": 5 * n, "return": n % 7}) + "\n" for n in range(count))
    (run.path / "episodes.jsonl").write_text("".join(lines))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_log():
    run = train_toy("run")
    peaks = []
    for count in (2000, 12_000):
        lengthen(run, count)
        tracemalloc.start()
        assert Trial.of_run(run).training_returns.count == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    ramcade.write_report(run, episodes=2, clips=False)
    (row,) = table("training")
    assert (row["Episodes"], row["Best return"]) == ("12000", "6.0")
    assert float(row["Mean return"]) == pytest.approx(fmean(n % 7 for n in range(12_000)))


def test_damaged_keys_and_values_in_the_logs_are_left_out(cli):
    run = train_toy("run", "q-learning", steps=64)
    episodes = len(run.episodes())
    for name, keys in (("episodes", ["steps", "return"]), ("metrics", ["steps", "seconds", "max_q", "max_q_action"])):
        row = getattr(run, name)()[-1]
        damaged = [row | {key: value} for key in keys for value in ("x", None, [1], float("nan"), 1e299, 10**400)]
        damaged += [{other.replace(key, "xx"): value for other, value in row.items()} for key in keys]
        with (run.path / f"{name}.jsonl").open("a") as log:
            log.writelines(json.dumps(each) + "\n" for each in damaged)
    assert cli("report", "run", "--no-clips", "--episodes", 2).status == 0
    assert int(table("training")[0]["Episodes"]) == episodes


def test_no_folder_of_the_users_is_in_the_page_or_its_tables(tmp_path):
    folder = tmp_path / "secret place"
    for name in ("a", "b"):
        train_toy(folder / name, env={"slow_flag": str(folder / name / "slow_flag")})
    (folder / "b" / "policy.safetensors").unlink()
    report = ramcade.write_report(folder, episodes=2, clips=False)
    page = Path("report.html").read_text()
    embedded = [base64.b64decode(data).decode() for data in re.findall(r';base64,([^"]+)"', page)]
    assert "could not be evaluated" in page and "slow_flag" in page
    for text in (page, *embedded, *(file.read_text() for file in report.tables)):
        assert "secret" not in text and str(tmp_path) not in text


@pytest.mark.parametrize("name", ["page.html", "page-tables", "page-tables/tests-sweeps-training.csv"])
def test_a_report_replaces_no_file_of_the_users(cli, name):
    train_toy("run")
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("<!doctype html> mine")
    result = cli("report", "run", "--out", "page.html", "--no-clips", "--episodes", 2)
    assert (result.status, name in result.err, Path(name).read_text()) == (2, True, "<!doctype html> mine")


@pytest.mark.slow
def test_a_report_replaces_an_earlier_one_and_its_tables_unless_they_were_edited():
    run = train_toy("run")
    quick = {"episodes": 2, "clips": False}
    earlier = ramcade.write_report(run, **quick).tables
    (notes := Path("report-tables/notes.csv")).write_text("mine")
    edited = earlier[0].read_bytes() + b"my,row\n"
    earlier[0].write_bytes(edited)
    with pytest.raises(ramcade.RamcadeError, match="--force"):
        ramcade.write_report(run, **quick)
    later = ramcade.write_report(lambda state: 0, game="FrozenLake-v1", **quick).tables
    assert set(Path("report-tables").iterdir()) == {*later, notes, earlier[0]}
    assert earlier[0].read_bytes() == edited
    Path("mine.html").write_text("mine")
    assert "Results" in ramcade.write_report(run, out="mine.html", force=True, **quick).path.read_text()
