import re
from pathlib import Path

import pytest

from ramcade import RamcadeError
from ramcade.agents.registry import AGENTS
from ramcade.games.game import LIBRARY
from ramcade.runs.config import RunSettings
from ramcade.runs.options import TrainOptions, make_run_config
from ramcade.runs.setting_names import OTHER_NAMES
from ramcade.tasks.config import TASK_OPTIONS

SETTINGS = {*TASK_OPTIONS, *RunSettings.model_fields}
SETTINGS |= {name for entry in AGENTS.values() for name in entry.load().Settings.model_fields}


def test_the_user_overrides_the_game_which_overrides_the_agent(tmp_path):
    (game := tmp_path / "game.toml").write_text(
        "[presets.default]\nstack = 2\nppo = { epochs = 7, clip = 0.3 }\ndqn = { n_step = 9 }\n"
        "[presets.quick]\nppo = { clip = 0.4 }"
    )
    config = make_run_config(game, None, "quick", {"epochs": 2})
    assert (config.agent, config.task.stack, config.settings["epochs"], config.settings["clip"]) == ("ppo", 2, 2, 0.4)
    settings = make_run_config(game, "double-dqn", None, {}).settings
    assert (settings["n_step"], settings["double"], settings["dueling"]) == (9, True, False)


def test_the_studys_preset_gives_its_settings_rewards_and_episodes():
    config = make_run_config("mario", None, "barajas2020", {})
    expected = {"learning_rate": 2.5e-4, "discount": 0.99, "replay_size": 50_000, "scaling": "unit", "n_step": 1}
    assert config.settings.items() >= expected.items()
    task = config.task
    assert (config.agent, task.start, task.reward, task.patience, task.sticky) == (
        "dqn",
        ["power-on"],
        "scroll",
        None,
        0,
    )


@pytest.mark.parametrize("agent", ["ppo", "dqn", "bc", "predqn"])
def test_the_manual_lists_every_setting(agent):
    pages = [Path(__file__).parents[2] / "docs" / name for name in ("training.md", "demonstrations.md")]
    named = set(re.findall(r"`(\w+)`", "".join(page.read_text("utf-8") for page in pages)))
    assert {*AGENTS[agent].load().Settings.model_fields, *RunSettings.model_fields, *TASK_OPTIONS} <= named


@pytest.mark.parametrize(("line", "message"), [("ppo = 3", "ppo must be a table"), ("agent = ['x']", "Unknown agent")])
def test_a_malformed_preset_is_named(tmp_path, line, message):
    (tmp_path / "game.toml").write_text(f"{(LIBRARY / 'cavern.toml').read_text()}\n[presets.default]\n{line}")
    with pytest.raises(RamcadeError, match=message):
        make_run_config(tmp_path / "game.toml", None, None, {})


@pytest.mark.parametrize("agent", ["ppo", "q-learning", "random"])
def test_an_unknown_device_is_refused_for_every_agent(agent):
    with pytest.raises(RamcadeError, match="Unknown device 'gpu'"):
        make_run_config("FrozenLake-v1", agent, None, {"device": "gpu"})


def test_the_typed_keyword_arguments_are_exactly_the_settings():
    assert TrainOptions.__optional_keys__ == SETTINGS
    assert not TrainOptions.__required_keys__


@pytest.mark.parametrize("game", ["cavern", "CartPole-v1"])
@pytest.mark.parametrize(
    ("agent", "theirs", "ours"),
    [
        ("ppo", "gamma", "discount"),
        ("ppo", "n_steps", "horizon"),
        ("ppo", "num_steps", "horizon"),
        ("ppo", "ent_coef", "entropy"),
        ("ppo", "lr", "learning_rate"),
        ("ppo", "clip_range", "clip"),
        ("ppo", "total_timesteps", "steps"),
        ("a2c", "max_grad_norm", "max_gradient"),
        ("dqn", "n_steps", "n_step"),
        ("dqn", "buffer_size", "replay_size"),
    ],
)
def test_another_librarys_name_for_a_setting_gets_ours(game, agent, theirs, ours):
    with pytest.raises(RamcadeError, match=f"Unknown {agent} setting '{theirs}'. ramcade calls it '{ours}'"):
        make_run_config(game, agent, None, {theirs: 1})


def test_the_command_names_our_setting_too_and_writes_nothing(cli):
    result = cli("train", "CartPole-v1", "--set", "gamma=0.9")
    assert (result.status, "ramcade calls it 'discount'" in result.err) == (2, True)
    assert not Path("runs").exists()


def test_no_setting_is_suggested_that_the_agent_lacks():
    with pytest.raises(RamcadeError, match="Unknown dqn setting 'ent_coef'") as refusal:
        make_run_config("cavern", "dqn", None, {"ent_coef": 0.1})
    assert "entropy" not in str(refusal.value)


def test_the_table_of_other_names_leads_to_real_settings_and_hides_none():
    assert OTHER_NAMES.keys() <= SETTINGS
    assert SETTINGS.isdisjoint(name for names in OTHER_NAMES.values() for name in names)
