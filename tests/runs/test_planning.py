import re
from pathlib import Path

import pytest

from ramcade import RamcadeError
from ramcade.agents.registry import AGENTS
from ramcade.games.game import LIBRARY
from ramcade.runs.config import RunSettings
from ramcade.runs.options import make_run_config
from ramcade.tasks.config import TASK_OPTIONS


def test_the_user_overrides_the_game_which_overrides_the_agent(tmp_path):
    (game := tmp_path / "game.toml").write_text(
        "[presets.default]\nstack = 2\nppo = { epochs = 7, clip = 0.3 }\ndqn = { n_step = 9 }\n"
        "[presets.quick]\nppo = { clip = 0.4 }"
    )
    plan = make_run_config(game, None, "quick", {"epochs": 2})
    assert (plan.agent, plan.task.stack, plan.settings["epochs"], plan.settings["clip"]) == ("ppo", 2, 2, 0.4)
    settings = make_run_config(game, "double-dqn", None, {}).settings
    assert (settings["n_step"], settings["double"], settings["dueling"]) == (9, True, False)


def test_the_studys_preset_gives_its_settings_rewards_and_episodes():
    plan = make_run_config("mario", None, "barajas2020", {})
    expected = {"learning_rate": 2.5e-4, "discount": 0.99, "replay_size": 50_000, "scaling": "unit", "n_step": 1}
    assert plan.settings.items() >= expected.items()
    task = plan.task
    assert (plan.agent, task.start, task.reward, task.patience, task.sticky) == ("dqn", ["power-on"], "scroll", None, 0)


@pytest.mark.parametrize("agent", ["ppo", "dqn", "bc", "predqn"])
def test_the_manual_lists_every_setting(agent):
    pages = [Path(__file__).parents[2] / "docs" / name for name in ("training.md", "demonstrations.md")]
    named = set(re.findall(r"`(\w+)`", "".join(page.read_text("utf-8") for page in pages)))
    assert {*AGENTS[agent].agent.Settings.model_fields, *RunSettings.model_fields, *TASK_OPTIONS} <= named


@pytest.mark.parametrize(("line", "message"), [("ppo = 3", "ppo must be a table"), ("agent = ['x']", "Unknown agent")])
def test_a_malformed_preset_is_named(tmp_path, line, message):
    (tmp_path / "game.toml").write_text(f"{(LIBRARY / 'cavern.toml').read_text()}\n[presets.default]\n{line}")
    with pytest.raises(RamcadeError, match=message):
        make_run_config(tmp_path / "game.toml", None, None, {})
