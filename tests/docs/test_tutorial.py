import re
import shlex
from pathlib import Path

import pytest

import ramcade

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_tutorial_runs_and_shows_what_it_says(cli, monkeypatch):
    train = ramcade.train

    def briefly(game, **settings):
        """The page's one timed run is cut from a minute to a few rounds."""
        return train(game, **settings | ({"steps": 6000, "patience": 120} if "minutes" in settings else {}))

    monkeypatch.setattr(ramcade, "train", briefly)
    page = {}
    for block in blocks("python"):
        exec(block, page)

    assert page["episode_return"] == 0
    assert 0.005 < page["wandering"].success_rate < 0.025
    assert len(page["walk"].traces[0].steps) == 6
    assert page["walk"].traces[0].grids[0] in PAGE
    assert page["sliding"].success_rate == pytest.approx(0.74, abs=0.04)
    assert page["leaning"].mean_return > 95
    assert page["mirrored"].mean_return == pytest.approx(9, abs=0.3)
    assert page["balancing"].mean_return >= 475
    assert page["ram"][0x20] == page["info"]["x"] % 256
    assert any(episode.terms["progress"] > 0 for episode in page["exploring"].episodes)
    assert min(Path(video).stat().st_size for video in ("cartpole.mp4", "cavern.mp4")) > 5000
    for line in "".join(blocks("sh")).splitlines():
        result = cli(*shlex.split(line)[1:])
        assert result.status == 0, result.err
