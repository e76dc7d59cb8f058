import re
import shlex
from pathlib import Path

import pytest

import ramcade

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_tutorial_runs_and_shows_what_it_says(cli, monkeypatch):
    train = ramcade.train

    def briefly(game, **settings):
        """The page's one timed run is cut from a minute to a few seconds."""
        return train(game, **settings | ({"steps": 100_000} if "minutes" in settings else {}))

    monkeypatch.setattr(ramcade, "train", briefly)
    page = {}
    for block in blocks("python"):
        exec(block, page)

    assert page["episode_return"] == 0
    assert 0.005 < page["random_result"].success_rate < 0.025
    assert len(page["planning_result"].traces[0].steps) == 6
    assert page["planning_result"].traces[0].grids[0] in PAGE
    assert page["q_result"].success_rate == pytest.approx(0.74, abs=0.04)
    assert page["leaning"].mean_return > 95
    assert page["mirrored"].mean_return == pytest.approx(9, abs=0.3)
    assert page["dqn_result"].mean_return >= 475
    assert page["ram"][0x20] == page["info"]["x"] % 256
    assert page["cavern_result"].success_rate > 0.5  # Random play and every constant action have none.
    assert min(Path(video).stat().st_size for video in ("cartpole.mp4", "cavern.mp4")) > 5000
    for line in "".join(blocks("sh")).splitlines():
        result = cli(*shlex.split(line)[1:])
        assert result.status == 0, result.err
