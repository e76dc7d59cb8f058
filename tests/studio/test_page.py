import re
import time

import pytest

import ramcade
from ramcade.blocks.commands import decode
from ramcade.demos.arrays import replay_all
from ramcade.demos.datasets.writing import read_recordings
from ramcade.recordings import read_demos

expect = pytest.importorskip("playwright.sync_api").expect


def idle(page):
    expect(page.locator("#busy")).to_be_hidden()


def open_game(page, name):
    page.select_option("#game", name)
    expect(page.locator("#clock")).to_have_text("frame 0 of 0")
    idle(page)


def frame(page):
    return int(page.input_value("#timeline"))


def hold(page, key, frames):
    """Play with a key down for at least so many frames, and pause."""
    until = frame(page) + frames
    page.focus("#screen")
    page.keyboard.down(key)
    page.locator("#screen").dispatch_event("click")
    page.wait_for_function("until => +document.getElementById('timeline').value >= until", arg=until)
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
    page.locator("#timeline").fill("20")
    expect(page.locator("#clock")).to_contain_text("frame 20 of")
    hold(page, "KeyX", 10)
    x, played = value(page, "variables", "x"), frame(page)
    assert x > began + 10
    page.click("#save-demonstration")
    expect(page.locator("#message")).to_contain_text("--demos")
    (demo,) = read_demos(folder / "demos" / "mine")
    assert (demo.made_by, demo.inputs) == ("person", [(0x80, 20), (0x01, played - 20)])
    assert replay_all([demo], demo.task).lessons.steps == demo.outcome.steps

    page.fill("#start-name", "ledge")
    page.get_by_text("Save as a start").click()
    expect(page.locator("#message")).to_contain_text("Added ledge")
    assert ramcade.make(folder / "mine.toml", start="ledge").reset()[1]["x"] == x


def test_a_variable_is_found_by_search_and_named(page, folder):
    open_game(page, "mine.toml")
    for key, test in (("ArrowRight", "Rose"), ("ArrowLeft", "Fell"), ("KeyZ", "Equals"), ("KeyZ", "Same")):
        hold(page, key, 20)
        page.fill("#number", str(int(value(page, "variables", "x")) % 256))
        page.get_by_role("button", name=test).click()
        idle(page)
    expect(page.locator("#search-state")).to_contain_text(re.compile(r"rose, fell, = \d+, same: \d left"))
    row = page.locator("#results form", has=page.get_by_text("u8(0x20)", exact=True))
    row.locator("input").fill("across")
    row.locator("button").click()
    expect(page.locator("#message")).to_contain_text("Added across")
    assert value(page, "variables", "across") == value(page, "variables", "x") % 256
    text = (folder / "mine.toml").read_text("utf-8")
    assert text.startswith("# Zoë's notes\n") and 'across = "u8(0x20)"' in text


def test_an_edited_reward_judges_the_play_so_far_and_is_audited(page, folder, monkeypatch):
    monkeypatch.setattr("ramcade.studio.desk.AUDIT_STEPS", 200)
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 20)
    page.get_by_role("button", name="Game file").click()
    text, name = page.input_value("#text"), "<i>time</i>"
    page.fill("#text", text.replace("[rewards.default]", '[rewards.default]\nwait = { value = "nonsense" }'))
    page.click("#save-game")
    expect(page.locator("#message")).to_contain_text(re.compile(r"mine.toml, line \d+.*nonsense"))
    assert (folder / "mine.toml").read_text("utf-8") == text

    edited = text.replace("[rewards.default]", f'[rewards.default]\n"{name}" = {{ value = 2 }}  # kept')
    page.fill("#text", edited)
    page.click("#save-game")
    expect(page.locator("#message")).to_contain_text("Saved mine.toml")
    assert (value(page, "terms", name), (folder / "mine.toml").read_text("utf-8")) == (2 * frame(page), edited)
    page.click("#audit")
    expect(page.locator("#findings")).to_contain_text(f"farming: {name}")
    assert not page.locator("main i").count()


def test_an_agents_episode_is_scrubbed_and_taken_over(page, folder):
    small = {"envs": 8, "horizon": 64, "max_frames": 240, "validation_episodes": 0, "quiet": True}
    run = ramcade.train("cavern", init="cavern", steps=512, out=folder / "runs" / "first", **small)
    expect(page.locator("#run-state")).to_have_text("512 steps")
    ramcade.resume(run, steps=1024, quiet=True)
    expect(page.locator("#run-state")).to_have_text("1,024 steps")
    page.click("#watch")
    expect(page.locator("#play")).to_have_text("Take over")
    seen = []
    for moment in (40, 150, 40):
        page.locator("#timeline").fill(str(moment))
        expect(page.locator("#clock")).to_contain_text(f"frame {moment} of")
        idle(page)
        seen.append((page.inner_text("#values"), page.inner_text("#sway"), value(page, "variables", "x")))
    assert seen[0] == seen[2] != seen[1] and re.search(r"0x[0-9A-F]+ = \d+", seen[0][1])
    page.screenshot(path=folder / "agent.png")
    page.click("#play")
    expect(page.locator("#mind")).to_be_hidden()


def test_the_block_world_is_played_by_mouse_and_exported(page, folder):
    ramcade.make("treechop", obs="pixels+compact", actions="basic").reset()  # compiling may outlast the page's wait
    open_game(page, "treechop")
    page.click("#screen")
    page.wait_for_function("() => document.pointerLockElement")
    page.locator("#screen").evaluate("e => e.dispatchEvent(new MouseEvent('mousemove', {movementX: 100}))")
    hold(page, "KeyW", 10)
    page.click("#save-dataset")
    expect(page.locator("#message")).to_contain_text("--demos")
    (recording,) = read_recordings(folder / "dataset")
    actions = decode(recording.actions)
    assert recording.made_by == "person" and actions["forward"].any() and 15 in actions["camera"][:, 1]


def test_a_gamepad_plays_and_a_closed_tab_loses_nothing(page, folder, browser, url):
    page.evaluate("() => { navigator.getGamepads = () => [{axes: [-1, 0], buttons: [{pressed: true}]}] }")
    open_game(page, "cavern")
    page.click("#play")
    page.wait_for_function("() => +document.getElementById('timeline').value >= 10")
    page.close()
    again = browser.new_page()
    again.goto(url)
    expect(again.locator("#clock")).to_contain_text("frame")
    played, deadline = frame(again), time.monotonic() + 60
    again.close()
    while [each.inputs for each in read_demos(list(folder.glob("autosaves/cavern*.rec")))] != [[(0x41, played)]]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
