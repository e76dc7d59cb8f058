"""The gamepad and the locked pointer, in Chromium."""

import time

import pytest

import ramcade
from ramcade.blocks.commands import decode
from ramcade.demos.minerl.writer import dataset_recordings
from ramcade.demos.recordings import read_recordings
from tests.studio.using import click, expect, frame, open_game, wait_for_frame

pytestmark = pytest.mark.slow


def set_gamepad(page, buttons=(), axes=(0, 0, 0, 0)):
    """A browser cannot be given a real gamepad, so this stands in for a device with the standard layout."""
    state = {"axes": axes, "buttons": [{"pressed": number in buttons} for number in range(17)]}
    page.evaluate("state => { navigator.getGamepads = () => [null, state] }", state)


def play_on(page, frames=4):
    wait_for_frame(page, frame(page) + frames)


@pytest.fixture
def block_world(page):
    ramcade.make("treechop", obs="pixels+compact", actions="basic").reset()  # compiling may outlast the page's wait
    open_game(page, "treechop")
    page.mouse.click(200, 200)
    page.wait_for_function("() => document.pointerLockElement?.id === 'screen'")
    play_on(page, 3)


def exported_actions(page, folder):
    click(page, "Export as a MineRL dataset")
    expect(page.locator("#message")).to_contain_text("--demos")
    (recording,) = dataset_recordings(folder / "dataset")
    assert recording.made_by == "person"
    return decode(recording.actions)


def test_a_locked_pointer_looks_and_attacks_and_escape_frees_it(page, folder, block_world):
    page.mouse.move(300, 200)
    page.mouse.down()
    page.keyboard.down("KeyW")
    play_on(page, 10)
    page.mouse.up()
    page.keyboard.press("Escape")
    page.keyboard.up("KeyW")
    page.wait_for_function("() => !document.pointerLockElement")
    expect(page.locator("#play")).to_have_text("Play")
    actions = exported_actions(page, folder)
    assert actions["forward"].any() and actions["attack"].any() and 15 in actions["camera"][:, 1]


def test_a_gamepad_walks_looks_and_attacks_and_losing_the_pointer_pauses(page, folder, block_world):
    set_gamepad(page, buttons=[0, 7], axes=[0.2, -1, 1, 0])
    play_on(page, 10)
    page.evaluate("() => document.exitPointerLock()")  # as the browser does when another window takes the focus
    expect(page.locator("#play")).to_have_text("Play")
    actions = exported_actions(page, folder)
    assert actions["forward"].any() and actions["jump"].any() and actions["attack"].any()
    turns = actions["camera"][:, 1]  # On a busy machine, two polls of the gamepad may fall in one tick.
    assert not actions["right"].any() and turns[turns != 0].min() == 6


def test_each_control_of_a_gamepad_presses_its_button_and_a_closed_tab_loses_nothing(page, new_tab, folder):
    open_game(page, "cavern")
    set_gamepad(page, axes=[-1, 0.3, 0, 0])
    page.click("#play")
    play_on(page, 10)
    for button in (0, 2, 8, 9, 12, 13, 14, 15):
        set_gamepad(page, [button])
        play_on(page, 14)  # Frames that were asked for before the change may still arrive.
    page.close()
    again = new_tab()
    expect(again.locator("#clock")).to_contain_text("frame")
    played, deadline = frame(again), time.monotonic() + 60
    again.close()
    while [each.length for each in read_recordings(list(folder.glob("autosaves/cavern*.rec")))] != [played]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    (recording,) = read_recordings(folder / "autosaves")
    assert [pad for pad, _ in recording.inputs] == [0x40, *(1 << bit for bit in range(8))]
