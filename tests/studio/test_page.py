"""The page in Chromium, driven only by the keyboard and the mouse."""

import re
import time

import pytest

import ramcade
from ramcade.blocks.commands import decode
from ramcade.demos.minerl.writer import dataset_recordings
from ramcade.demos.recordings import read_recordings
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.studio.timeline import Timeline
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


def wait_until_idle(page):
    expect(page.locator("#busy")).to_be_hidden()


def pick(page, menu, name):
    """Open a menu, and choose from it by typing."""
    page.hover(menu)
    page.locator(f"{menu} option", has_text=name).first.wait_for(state="attached")
    page.click(menu)
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def open_game(page, name):
    pick(page, "#game", name)
    wait_until_idle(page)
    expect(page.locator("#game")).to_have_value(name)
    expect(page.locator("#clock")).to_have_text("frame 0 of 0")


def type_into(field, text):
    field.click()
    field.page.keyboard.press("ControlOrMeta+A")
    field.page.keyboard.type(text)


def append_line(page, line):
    """Type a line at the end of the game file."""
    page.get_by_role("button", name="Game file").click()
    page.click("#text")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(line + "\n")


def scrub(page, target):
    """Click near a frame on the timeline, and reach it with the arrow keys."""
    slider = page.locator("#timeline")
    share = target / int(slider.get_attribute("max"))
    slider.click(position={"x": 8 + share * (slider.bounding_box()["width"] - 16), "y": 8})
    wait_until_idle(page)
    while frame(page) != target:
        page.keyboard.press("ArrowRight" if frame(page) < target else "ArrowLeft")
        wait_until_idle(page)
    expect(page.locator("#clock")).to_contain_text(f"frame {target} of")


def wait_for_frame(page, number):
    page.wait_for_function("number => +document.getElementById('timeline').value >= number", arg=number)


def length(page):
    return int(page.get_attribute("#timeline", "max"))


def frame(page):
    return int(page.input_value("#timeline"))


def hold(page, key, frames):
    """Play with a key down for at least so many frames, and pause."""
    until = frame(page) + frames
    page.hover("#screen")
    page.mouse.down()  # This takes the focus, and the release begins play, so the key is down from the first frame.
    page.keyboard.down(key)
    page.mouse.up()
    wait_for_frame(page, until)
    page.keyboard.press("Escape")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.up(key)


def value(page, panel, name):
    row = page.locator(f"#{panel} div", has=page.get_by_text(name, exact=True))
    return float(row.locator("b").inner_text().replace(",", ""))


def test_play_is_rewound_and_saved_as_a_demonstration_and_a_start(page, folder):
    open_game(page, "mine.toml")
    began = value(page, "variables", "x")
    hold(page, "ArrowRight", 40)
    scrub(page, 20)
    hold(page, "KeyX", 10)
    x, played = value(page, "variables", "x"), frame(page)
    assert x > began + 10
    page.click("#save-demonstration")
    expect(page.locator("#message")).to_contain_text("--demos")
    (demo,) = read_recordings(folder / "demos" / "mine")
    assert (demo.made_by, demo.inputs) == ("person", [(0x80, 20), (0x01, played - 20)])
    assert replay_demonstrations([demo], resolve(demo.task)).dataset.num_steps == demo.outcome.steps

    type_into(page.locator("#start-name"), "ledge")
    page.get_by_text("Save as a start").click()
    expect(page.locator("#message")).to_contain_text("Added ledge")
    assert ramcade.make(folder / "mine.toml", start="ledge").reset()[1]["x"] == x


def test_a_variable_is_found_by_search_and_named(page, folder):
    open_game(page, "mine.toml")
    for key, test in (("ArrowRight", "Rose"), ("ArrowLeft", "Fell"), ("KeyZ", "Equals"), ("KeyZ", "Same")):
        hold(page, key, 20)
        type_into(page.locator("#number"), str(int(value(page, "variables", "x")) % 256))
        page.get_by_role("button", name=test).click()
        wait_until_idle(page)
    expect(page.locator("#search-state")).to_contain_text(re.compile(r"rose, fell, = \d+, same: \d\d? left"))
    row = page.locator("#results form", has=page.get_by_text("u8(0x20)", exact=True))
    type_into(row.locator("input"), "across")
    row.locator("button").click()
    expect(page.locator("#message")).to_contain_text("Added across")
    assert value(page, "variables", "across") == value(page, "variables", "x") % 256
    text = (folder / "mine.toml").read_text("utf-8")
    assert text.startswith("# Zoë's notes\n") and 'across = "u8(0x20)"' in text


def test_an_edited_reward_applies_to_the_episode_so_far_and_is_audited(page, folder, monkeypatch):
    monkeypatch.setattr("ramcade.studio.session.AUDIT_STEPS", 200)
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 20)
    text, name = page.input_value("#text"), "<i>time</i>"
    append_line(page, f'[rewards.default."{name}"]  # kept\nvalue = "nonsense"')
    page.click("#save-game")
    expect(page.locator("#message")).to_contain_text(re.compile(r"mine.toml, line \d+.*nonsense"))
    assert (folder / "mine.toml").read_text("utf-8") == text

    page.click("#text")
    page.keyboard.press("ControlOrMeta+End")
    for _ in '"nonsense"\n':
        page.keyboard.press("Backspace")
    page.keyboard.type("2\n")
    page.keyboard.press("ControlOrMeta+S")
    edited = f'{text}[rewards.default."{name}"]  # kept\nvalue = 2\n'
    expect(page.locator("#message")).to_contain_text("Saved mine.toml")
    assert (value(page, "terms", name), (folder / "mine.toml").read_text("utf-8")) == (2 * frame(page), edited)
    page.click("#audit")
    expect(page.locator("#findings")).to_contain_text(f"farming: {name}")
    assert not page.locator("main i").count()
    open_game(page, "cavern")
    expect(page.locator("#findings")).to_be_empty()


def test_each_tab_saves_the_game_file_that_it_shows(new_tab, folder):
    mine, other = folder / "mine.toml", folder / "other.toml"
    text = mine.read_text("utf-8")
    other.write_text("# other\n" + text, "utf-8")
    open_game(first := new_tab(), "mine.toml")
    append_line(first, "# first")
    open_game(second := new_tab(), "other.toml")
    append_line(second, "# second")
    for tab, path in ((first, mine), (second, other)):
        tab.click("#save-game")
        expect(tab.locator("#message")).to_contain_text(f"Saved {path.name}")
    assert (mine.read_text("utf-8"), other.read_text("utf-8")) == (f"{text}# first\n", f"# other\n{text}# second\n")


def test_edits_never_replace_what_another_tab_or_program_saved(new_tab, folder):
    path = folder / "mine.toml"
    text = path.read_text("utf-8")
    open_game(first := new_tab(), "mine.toml")
    append_line(first, "# first")
    append_line(second := new_tab(), "# second")
    second.click("#save-game")
    expect(second.locator("#message")).to_contain_text("Saved")
    for refusal in ("Another tab has changed", "These edits began from mine.toml"):
        first.click("#save-game")
        expect(first.locator("#message")).to_contain_text(refusal)
    pick(first, "#game", "cavern")
    expect(first.locator("#message")).to_contain_text("edits that are not saved")
    expect(first.locator("#game")).to_have_value("mine.toml")
    assert (path.read_text("utf-8"), first.input_value("#text")) == (f"{text}# second\n", f"{text}# first\n")

    path.write_text(f"{text}# editor\n", "utf-8")
    append_line(second, "# again")
    second.click("#save-game")
    expect(second.locator("#message")).to_contain_text("Another program has changed mine.toml")
    second.once("dialog", lambda dialog: dialog.accept())
    second.click("#reload-game")
    expect(second.locator("#text")).to_have_value(f"{text}# editor\n")
    append_line(second, "# again")
    second.click("#save-game")
    expect(second.locator("#message")).to_contain_text("Saved")
    assert path.read_text("utf-8") == f"{text}# editor\n# again\n"


def test_a_double_click_on_pause_keeps_the_rest_of_a_replay_and_drift_is_shown(page, folder):
    timeline = Timeline(resolve(TaskConfig(game="cavern")))
    timeline.play([0] * 900)
    recording = timeline.recording()
    recording.replace(inputs=[(0, 800), (0x80, 100)]).save(folder / "changed.rec")
    pick(page, "#recording", "changed.rec")
    expect(page.locator("#clock")).to_have_text("frame 0 of 900")
    page.click("#replay")
    wait_for_frame(page, 5)
    page.dblclick("#play", delay=100)
    page.wait_for_timeout(300)
    assert (page.inner_text("#play"), length(page)) == ("Play", 900)
    scrub(page, 700)
    expect(page.locator("#drift")).to_be_hidden()
    scrub(page, 850)
    expect(page.locator("#drift")).to_contain_text("differs from the recording by frame 840")


def test_an_agents_episode_is_scrubbed_and_taken_over(page, folder):
    small = {"envs": 8, "horizon": 64, "max_frames": 240, "validation_episodes": 0, "quiet": True}
    run = ramcade.train("cavern", init="cavern", steps=512, out=folder / "runs" / "first", **small)
    expect(page.locator("#run-state")).to_have_text("512 steps")
    ramcade.resume(run, steps=1024, quiet=True)
    expect(page.locator("#run-state")).to_have_text("1,024 steps")
    page.click("#watch")
    expect(page.locator("#play")).to_have_text("Take over")
    seen = []
    for target in (40, 150, 40):
        scrub(page, target)
        seen.append((page.inner_text("#values"), page.inner_text("#saliency"), value(page, "variables", "x")))
    assert seen[0] == seen[2] != seen[1] and re.search(r"0x[0-9A-F]+ = \d+", seen[0][1])
    page.screenshot(path=folder / "agent.png")
    page.click("#play")
    expect(page.locator("#inspector")).to_be_hidden()


def test_the_block_world_is_played_by_mouse_and_exported(page, folder):
    ramcade.make("treechop", obs="pixels+compact", actions="basic").reset()  # compiling may outlast the page's wait
    open_game(page, "treechop")
    page.mouse.click(200, 200)
    page.wait_for_function("() => document.pointerLockElement")
    wait_for_frame(page, frame(page) + 3)
    page.mouse.move(300, 200)
    page.keyboard.down("KeyW")
    wait_for_frame(page, frame(page) + 10)
    page.keyboard.press("Escape")
    page.keyboard.up("KeyW")
    page.click("#save-dataset")
    expect(page.locator("#message")).to_contain_text("--demos")
    (recording,) = dataset_recordings(folder / "dataset")
    actions = decode(recording.actions)
    assert recording.made_by == "person" and actions["forward"].any() and 15 in actions["camera"][:, 1]


def test_a_gamepad_plays_and_a_closed_tab_loses_nothing(page, new_tab, folder):
    # A browser cannot be given a real gamepad, so this stands in for the device.
    page.evaluate("() => { navigator.getGamepads = () => [{axes: [-1, 0], buttons: [{pressed: true}]}] }")
    open_game(page, "cavern")
    page.click("#play")
    wait_for_frame(page, 10)
    page.close()
    again = new_tab()
    expect(again.locator("#clock")).to_contain_text("frame")
    played, deadline = frame(again), time.monotonic() + 60
    again.close()
    while [each.inputs for each in read_recordings(list(folder.glob("autosaves/cavern*.rec")))] != [[(0x41, played)]]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
