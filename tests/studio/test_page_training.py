"""From a ROM to a trained agent, in Chromium, driven only by the keyboard and the mouse."""

import re
import tomllib

import av
import pytest

import ramcade
from benchmarks.play import games as free_games
from ramcade.consoles.specs import CONSOLES
from ramcade.games.game import LIBRARY, every_action, load_game
from ramcade.runs.run import Run
from ramcade.studio.server import running
from tests.drafts import games
from tests.studio.using import (
    click,
    expect,
    hold,
    is_in_view,
    open_game,
    pick,
    scrub,
    show_panel,
    type_into,
    value,
    wait_for_frame,
    wait_until_idle,
)

pytestmark = pytest.mark.slow

LONG_WAIT = 300_000
"""In milliseconds. A job may have to compile first."""
SMALL = {"envs": 8, "horizon": 64, "max_frames": 240, "validation_episodes": 0, "quiet": True}


@pytest.fixture(autouse=True)
def same_episodes(monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda limit: 0)


def choose_rom(page, path):
    with page.expect_file_chooser() as chooser:
        page.click("#drop-zone" if page.is_visible("#drop-zone") else "#open-rom")
    chooser.value.set_files(path)


def wait_for_progress(page):
    expect(page.locator("#progress-steps li").nth(1)).to_be_visible(timeout=LONG_WAIT)


def wait_for_draft(page):
    expect(page.locator("#progress")).to_be_visible()
    expect(page.locator("#progress")).to_be_hidden(timeout=LONG_WAIT)
    wait_until_idle(page)


def download(page, name):
    with page.expect_download(timeout=LONG_WAIT) as downloading:
        page.get_by_role("button", name=name).click()
    return downloading.value


def pause(page):
    page.keyboard.press("Escape")
    wait_until_idle(page)
    expect(page.locator("#play")).to_have_text("Take over")


def test_a_rom_goes_from_the_picker_to_a_trained_agent_on_screen(page, new_tab, folder, tmp_path):
    expect(page.locator("#welcome")).to_contain_text("Drop an NES ROM here")
    rom = tmp_path / "-x; $(touch ran) Errands.nes"
    rom.write_bytes(games.RESPAWNING)
    choose_rom(page, rom)
    wait_for_progress(page)
    page.reload()
    wait_for_draft(page)
    expect(page.locator("#evidence")).to_contain_text(re.compile(r"u8\(0x14\)High confidence"))
    expect(page.locator("#contact-sheet")).to_be_visible()
    assert not list(tmp_path.rglob("ran"))

    click(page, "Go on to train")
    click(page, "Train a new agent")
    # It plays as soon as there is a policy, with no advice to resume meanwhile.
    expect(page.locator("#values")).to_contain_text("left", timeout=LONG_WAIT)
    wait_for_frame(page, 5)
    expect(page.locator("#message")).to_be_hidden()
    expect(page.locator("#returns")).to_have_attribute(
        "aria-label", re.compile(r"Random play: -?\d"), timeout=LONG_WAIT
    )

    page.close()
    page = new_tab()
    expect(page.locator("#run-state")).to_contain_text("It goes on if you close this page")
    click(page, "Stop")
    expect(page.locator("#resume")).to_be_visible()
    (run,) = (Run.open(path) for path in (folder / "runs").iterdir())
    stopped_at = run.steps
    type_into(page.locator("#minutes"), "0.1")
    click(page, "Resume")
    expect(page.locator("#resume")).to_be_hidden()
    expect(page.locator("#resume")).to_be_visible(timeout=LONG_WAIT)
    assert run.steps > stopped_at > 0

    policy = download(page, "Download the policy")
    assert policy.suggested_filename == f"{run.path.name}.safetensors"
    policy.save_as(tmp_path / "agent.safetensors")
    evaluation = ramcade.evaluate(tmp_path / "agent.safetensors", baseline=True)
    assert evaluation.mean_return > evaluation.baseline.mean_return + 1


def test_a_free_game_goes_from_the_picker_to_an_agent_that_beats_random_play(page):
    choose_rom(page, free_games().get("lunarlimit") or pytest.skip("needs lunarlimit"))
    click(page, "Go on to train")
    type_into(page.locator("#minutes"), "0.5")
    click(page, "Train a new agent")
    expect(page.locator("#values .bar").first).to_be_visible(timeout=LONG_WAIT)
    expect(page.locator("#resume")).to_be_visible(timeout=LONG_WAIT)
    scores = re.fullmatch(r"Mean score: (.*)\. Random play: (.*)\.", page.get_attribute("#goals", "aria-label"))
    assert float(scores[1]) > 1.5 * float(scores[2])


def test_a_draft_that_is_not_fit_says_so_and_is_corrected_by_pointing(page, folder):
    (folder / "locked.nes").write_bytes(games.LOCKED)
    pick(page, "#game", "locked.nes")
    wait_for_draft(page)
    expect(page.locator("#notes.unfit")).to_contain_text("No taps of Start")
    first_draft = (folder / "locked.toml").read_text("utf-8")

    hold(page, "ArrowLeft", 10)
    page.keyboard.down("KeyZ")
    hold(page, "Shift", 5)
    page.keyboard.up("KeyZ")
    click(page, "Play begins here")
    presses = 0
    for more in (1, 2, 2):  # The count of presses is what no experiment would reward.
        for _ in range(more):
            hold(page, "KeyX", 3)
            hold(page, "KeyZ", 3)
        presses += more
        type_into(page.locator("#hint-value"), str(presses))
        click(page, "This number is the")
        assert page.is_visible("#values-wanted") == (presses < 5)
    click(page, "I lost here")
    page.get_by_role("button", name="Remove: The game is lost").click()
    hold(page, "ArrowUp", 85)
    click(page, "I lost here")
    expect(page.locator("#hints li")).to_have_text(
        [re.compile(start) for start in ("^Play", *["^score"] * 3, "^The game")]
    )

    page.click("#redraft")
    wait_for_progress(page)
    page.click("#cancel-job")
    expect(page.locator("#message")).to_contain_text("cancelled")
    assert (folder / "locked.toml").read_text("utf-8") == first_draft
    page.click("#redraft")
    wait_for_draft(page)
    expect(page.locator("#message")).to_contain_text("kept as locked-earlier-1.toml")
    assert (folder / "locked-earlier-1.toml").read_text("utf-8") == first_draft
    assert tomllib.loads((folder / "locked.toml").read_text("utf-8"))["variables"]["score"] == f"u8(0x{games.SHOTS:X})"
    assert value(page, "variables", "x") == 0x78
    page.click("#screen")
    page.keyboard.down("ArrowDown")
    expect(page.locator("#hint")).to_contain_text("failure")


def test_a_dropped_rom_that_the_library_knows_opens_at_once_and_another_file_is_refused(page, folder):
    def drop(name, data):
        # A browser that is driven has no desktop to drag from, so the drop is sent through its debugging protocol.
        (folder.parent / name).write_bytes(data)
        dragged = {"items": [], "files": [str(folder.parent / name)], "dragOperationsMask": 1}
        session = page.context.new_cdp_session(page)
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": dragged})

    for name, refusal in (("notes.txt", "notes.txt is not a ROM"), ("empty.nes", "empty.nes")):
        drop(name, b"")
        expect(page.locator("#message.error")).to_contain_text(refusal)
    for _ in range(2):
        drop("Cave (v1).nes", (LIBRARY / "cavern.nes").read_bytes())
        expect(page.locator("#game")).to_have_value("Cave (v1).toml")
        wait_until_idle(page)
    assert sorted(path.name for path in folder.iterdir()) == ["Cave (v1).nes", "Cave (v1).toml", "mine.toml"]
    expect(page.locator("#evidence")).to_contain_text("grows downwards")


def test_training_that_cannot_begin_says_why_and_leaves_its_folder_to_the_next(page, folder):
    with (folder / "mine.toml").open("a") as file:
        file.write("[presets.default]\nnonsense = 1\n")
    open_game(page, "mine.toml")
    show_panel(page, "Train")
    for _ in range(2):
        page.dblclick("#train")
        expect(page.locator("#run-state")).to_contain_text("Starting")
        expect(page.locator("#run-state.error")).to_contain_text("Unknown ppo setting 'nonsense'")
    assert [path.name for path in (folder / "runs").iterdir()] == ["mine-1"]


def test_an_agents_episode_is_scrubbed_taken_over_and_downloaded(page, folder):
    run = ramcade.train("cavern", init="cavern", steps=512, out=folder / "runs" / "first", **SMALL)
    expect(page.locator("#run-state")).to_contain_text("512 steps")
    ramcade.resume(run, steps=1024, quiet=True)
    expect(page.locator("#run-state")).to_contain_text("1,024 steps")
    (folder / "cavern.toml").write_text(current := load_game("cavern").text + "# mine\n", "utf-8")
    click(page, "Watch")
    wait_for_frame(page, 5)
    pause(page)
    assert (page.input_value("#game"), page.input_value("#text")) == ("cavern.toml", current)
    seen = []
    for target in (40, 150, 40):
        scrub(page, target)
        seen.append((page.inner_text("#values"), page.inner_text("#saliency"), value(page, "variables", "x")))
    assert seen[0] == seen[2] != seen[1] and re.search(r"0x[0-9A-F]+\)? = \d+", seen[0][1])

    with av.open(download(page, "Download a video").path()) as video:
        assert video.streams.audio and video.streams.video[0].frames > 200
    page.click("#play")
    expect(page.locator("#inspector")).to_be_hidden()
    open_game(page, "mine.toml")
    expect(page.locator("#run-list")).to_have_value("")
    expect(page.locator("#watch")).to_be_disabled()


@pytest.mark.parametrize(
    ("game", "options"), [("cavern", {"actions": every_action(CONSOLES["nes"])}), ("atari-breakout", {})]
)
def test_everything_about_an_agent_is_in_view_in_range_and_named(browser, folder, game, options):
    run = ramcade.train(game, steps=512, out=folder / "runs" / "x", obs="named", **SMALL, **options)
    before = sorted(path.name for path in run.path.iterdir())
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    with running([str(run.path)]) as url:
        page.goto(url)
        wait_for_frame(page, 5)
        pause(page)
        scrub(page, 80)
        expect(page.locator("#saliency .bar").first).to_be_visible()
        assert page.locator("#values .bar").count() == len(run.task.actions)
        assert is_in_view(
            page, "#playback button:visible, #timeline, #runs button:visible, #curves canvas:visible, .bar"
        )
        assert all(0 <= int(text[:-1]) <= 100 for text in page.locator("#saliency b").all_inner_texts())
        names = {text.split()[0] for text in page.locator("#saliency .bar span").all_inner_texts()}
        assert names <= run.task.game.file.variables.keys()
        click(page, "Save as a demonstration")
        page.screenshot(path=folder / "agent.png")
    page.close()
    assert sorted(path.name for path in run.path.iterdir()) == before and (folder / "demos" / game).is_dir()
