import re
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.envs.playback import render_frames
from ramcade.games.game import load_game
from ramcade.report.maps.canvas import UNSEEN, Canvas, pack_rgb
from ramcade.report.maps.renderer import MapRenderer
from ramcade.report.maps.sprite import RIGHT, UP
from ramcade.report.maps.stitching import stitch
from tests.cartridges import meadow_play as m
from tests.cartridges.meadow_recordings import scripted


@pytest.fixture(scope="module")
def tour():
    """Out of home, up the trail, and on to the lakeside."""
    return scripted(m.walk_to(2, 3, 4))


@pytest.fixture(scope="module")
def renderer(tour):
    return MapRenderer(stitch([tour]))


def frames(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


def test_a_pixel_takes_the_colour_that_most_screens_show():
    canvas, votes = Canvas(np.array([5, 5])), np.ones((1, 2), np.int32)
    for corner, colours in [((5, 5), [1, 2]), ((5, 5), [9, 2]), ((4, 5), [7, 1]), ((-300, 6), [3, 4])]:
        canvas.paint(np.array(corner), np.int32([colours]), votes)
    assert canvas.crop(np.array([3, 5]), np.array([5, 1])).tolist() == [[UNSEEN, 7, 1, 2, UNSEEN]]
    assert canvas.colours.shape == (2, 307)


def test_an_extreme_position_is_refused_before_memory_is_taken():
    with pytest.raises(RamcadeError, match="would be 65,001 by 65,001 pixels"):
        Canvas(np.zeros(2, int)).paint(np.array([65_000] * 2), np.int32([[1]]), np.int32([[1]]))


def test_maps_that_meet_are_joined_where_the_game_has_them_and_a_room_is_an_inset(renderer):
    origins = renderer.layout.origins
    assert [maps for _, maps in renderer.layout.groups] == [[0, 1, 2], [4]]
    assert [((origins[map_id] - origins[1]) / 16).tolist() for map_id in (0, 2)] == [[0, 18], [20, 0]]


def test_the_world_is_what_the_screen_showed_without_the_player(renderer, tour):
    screen = pack_rgb(next(render_frames(tour, first=tour.length - 1)[0]))
    left, top = renderer.layout.origins[2] + [16 * 3 - 64, 16 * 4 - 64]
    differs = renderer.layout.colours[top : top + 144, left : left + 160] != screen
    assert differs[60:76, 64:80].mean() > 0.3
    differs[60:76, 64:80] = False
    assert differs.mean() < 0.02


def test_the_players_sprite_is_cut_out_for_each_way_that_it_faces(renderer):
    sprites = renderer.world.sprites
    assert not np.array_equal(sprites[UP], sprites[RIGHT])
    for sprite in sprites:
        is_opaque = sprite[..., 3] > 0
        inside = is_opaque[12:28, 8:24]  # The player is at 8, 8 of a cell, and is drawn four pixels higher.
        assert inside.mean() > 0.3
        assert inside.sum() > 0.9 * is_opaque.sum()


def test_of_many_episodes_all_are_tracked_and_those_that_see_the_most_are_painted(tour, renderer, monkeypatch):
    monkeypatch.setattr("ramcade.report.maps.stitching.MAX_PAINTED", 1)
    monkeypatch.setattr("ramcade.report.maps.tracks.BATCH", 4)
    short = [scripted(*["left"] * steps) for steps in (1, 2)]
    world = stitch([*short * 3, tour, *short])
    assert [len(track.xy) for track in world.tracks] == [2, 3] * 3 + [len(renderer.world.tracks[0].xy), 2, 3]
    assert world.tracks[1].xy[:, 0].tolist() == [56, 40, 24]
    assert world.canvases.keys() == renderer.world.canvases.keys()


def test_a_second_source_is_shown_beside_the_first(cli, tour, monkeypatch):
    tour.save("late.rec")
    scripted("left").save("early.rec")
    monkeypatch.setattr("ramcade.report.maps.renderer.VIDEO_FPS", 5)
    monkeypatch.setattr("ramcade.report.maps.renderer.MAX_VIDEO_SECONDS", 1)
    alone = cli("map", "late.rec", "--out", "alone", "--json").json
    both = cli("map", "late.rec", "--beside", "early.rec", "--out", "both", "--json").json
    (height, width, _), single = frames(both["walkers"])[0].shape, frames(alone["walkers"])[0].shape
    assert width / height == pytest.approx(2 * single[1] / single[0], rel=0.02)
    assert (both["episodes"], both["cells"]) == (1, alone["cells"])


def test_each_recording_is_replayed_on_its_own_emulator_and_another_rom_is_refused(tour, recwarn):
    on_pyboy = ramcade.Recording.load(Path(__file__).parents[1] / "stored" / "recordings" / "gameboy.rec")
    assert [track.has_drifted for track in stitch([scripted("left"), on_pyboy]).tracks] == [False, False]
    assert not recwarn.list
    with pytest.raises(RamcadeError, match="one ROM, and these are of meadow and cavern"):
        stitch([tour, *ramcade.evaluate("cavern", 1).recordings])


def test_options_are_for_the_policy_that_a_recording_is_shown_beside(tmp_path, monkeypatch):
    monkeypatch.setattr("ramcade.report.maps.renderer.MAX_VIDEO_SECONDS", 1)
    options = {"game": "meadow", "episodes": 3, "max_frames": 48}
    assert ramcade.write_maps(lambda _: 1, tmp_path, beside=scripted("left"), **options).episodes == 3


def test_with_no_camera_in_the_file_the_scrolling_is_estimated(renderer, tour):
    task = tour.task.replace(source=re.sub(r"(?m)^camera = .*", "", tour.task.source))
    guessed = stitch([tour.replace(task=task)]).canvases[1].colours
    assert np.mean(guessed == renderer.world.canvases[1].colours) > 0.98


def test_a_game_that_flips_screens_is_asked_for_its_camera():
    (recording,) = ramcade.evaluate("cavern", 1).recordings
    task = recording.task.replace(source=re.sub(r"(?m)^camera = .*", "", recording.task.source))
    with pytest.warns(RamcadeWarning, match="fitted nowhere"):
        stitch([recording.replace(task=task)])


def test_visits_and_flow_are_drawn_on_the_cells_that_were_walked():
    renderer = MapRenderer(stitch([scripted("left", "b", "b", "right", "right")]))
    assert [renderer.visit_counts[cell] for cell in sorted(renderer.visit_counts)] == [3, 2, 1]
    flow = renderer.flow_image().astype(int)
    first, second, third = (flow[2 * y + 16, 2 * x + 16] for x, y in sorted(renderer.visit_counts))
    assert first.tolist() == [255, 51, 51]  # the colour of going right
    assert np.ptp(second) == np.ptp(third) == 0  # left and right cancel, and the last cell was never left


@pytest.mark.slow
def test_the_command_writes_every_map_of_a_policy(cli, monkeypatch):
    monkeypatch.setattr("ramcade.report.maps.renderer.MAX_VIDEO_SECONDS", 1)
    data = cli("map", "cavern", "--episodes", 3, "--out", "maps", "--json").json
    sizes = {Image.open(data[name]).size for name in ("world", "visits", "flow")}
    assert len(sizes) == 1
    assert sizes.pop()[0] > 3 * 256
    first, *_, last = frames(data["walkers"])
    assert (data["episodes"], data["maps"]) == (3, [[0]])
    assert not np.array_equal(first, last)


def test_a_game_with_no_position_is_told_what_to_add(cli, tmp_path):
    text = re.sub(r"(?s)\[position\].*?\n\n", "", load_game("meadow").text).replace('\nx = "u8', '\ncolumn = "u8')
    (tmp_path / "g.toml").write_text(re.sub(r"(?s)\[features\].*?\[starts", "[starts", text))
    scripted("left", game="g.toml").save("play.rec")
    result = cli("map", "play.rec")
    assert result.status == 2
    assert "Add a [position] table" in result.err


@pytest.mark.slow
def test_a_grid_tiles_episodes_and_dims_those_that_have_ended(cli, tmp_path):
    for number, buttons in enumerate([["left"], ["down"] * 3, ["right"] * 3]):
        scripted(*buttons).save(f"plays/{number}.rec")
    assert cli("watch", "plays", "--grid", "--out", "grid.mp4", "--json").json["caption"] == "3 recordings"
    first, *_, last = frames(tmp_path / "grid.mp4")
    assert first.shape == (2 * (2 * 146 + 2), 2 * (2 * 162 + 2), 3)
    assert last[:290, :320].max() < 100 < first[:290, :320].max()
    assert last[:290, 330:].max() > 200


@pytest.mark.slow
def test_a_policy_is_tiled_and_sped_up():
    slow, fast = (ramcade.watch("cavern", grid=True, episodes=2, speed=speed) for speed in (4, 8))
    assert (slow.caption, slow.seconds) == ("2 episodes", pytest.approx(2 * fast.seconds, rel=0.1))
    with pytest.raises(RamcadeError, match="from 1 to 100 episodes"):
        ramcade.watch("cavern", grid=True, episodes=101)
