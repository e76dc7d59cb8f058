"""The page in Chromium, driven only by the keyboard and the mouse."""

import re
import shlex
import threading
from urllib.parse import urlsplit

import pytest

import ramcade
from ramcade.demos.recordings import read_recordings
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.games.game import load_game
from ramcade.jit import compiling
from ramcade.runs.run import Run
from ramcade.studio.server import running
from ramcade.studio.timeline import Timeline
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve
from tests.consoles.libretro_roms import write_game
from tests.studio.using import (
    append_line,
    click,
    expect,
    frame,
    hold,
    length,
    open_game,
    pick,
    save_start,
    scrub,
    show_panel,
    type_into,
    value,
    wait_for_frame,
    wait_until_idle,
)

pytestmark = pytest.mark.slow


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

    save_start(page, "ledge")
    expect(page.locator("#message")).to_contain_text("Added ledge")
    assert ramcade.make(folder / "mine.toml", start="ledge").reset()[1]["x"] == x


def test_a_console_with_more_buttons_has_keys_for_them_and_ram_search(page, folder):
    pytest.importorskip("stable_retro")
    write_game("snes", folder)
    page.reload()
    open_game(page, "snes.toml")
    expect(page.locator("#pad-keys")).to_contain_text("S is X, A is Y, Q is L, W is R")
    hold(page, "KeyW", 10)
    assert value(page, "variables", "pad") == 0x10
    show_panel(page, "RAM")
    type_into(page.locator("#number"), "16")
    click(page, "Equals")
    expect(page.locator("#results")).to_contain_text("u8(0x7E0000)")


def test_a_variable_is_found_by_search_and_named(page, folder):
    open_game(page, "mine.toml")
    show_panel(page, "RAM")
    for key, test in (("ArrowRight", "Rose"), ("ArrowLeft", "Fell"), ("KeyZ", "Equals"), ("KeyZ", "Same")):
        hold(page, key, 20)
        type_into(page.locator("#number"), str(int(value(page, "variables", "x")) % 256))
        click(page, test)
    expect(page.locator("#search-state")).to_contain_text(re.compile(r"rose, fell, = \d+, same: \d\d? left"))
    row = page.locator("#results form", has=page.get_by_text("u8(0x20)", exact=True))
    type_into(row.locator("input"), "across")
    row.locator("button").click()
    expect(page.locator("#message")).to_contain_text("Added across")
    assert value(page, "variables", "across") == value(page, "variables", "x") % 256
    text = (folder / "mine.toml").read_text("utf-8")
    assert text.startswith("# Zoë's notes\n") and 'across = "u8(0x20)"' in text


def test_an_edited_reward_applies_to_the_episode_so_far_and_is_audited(page, folder, monkeypatch):
    monkeypatch.setattr("ramcade.studio.auditing.AUDIT_STEPS", 200)
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 20)
    text, name = page.input_value("#text"), "<i>time</i>"
    append_line(page, f'[rewards.default."{name}"]  # kept\nvalue = "nonsense"')
    page.click("#save-game")
    expect(page.locator("#mistake")).to_contain_text(re.compile(r"mine.toml, line \d+.*nonsense"))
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
    page.get_by_text("Show the frame").first.click()
    wait_until_idle(page)
    expect(page.locator("#text")).to_have_value(edited)
    expect(page.locator("#findings")).to_contain_text("farming")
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
    for place, refusal in (("#message", "Another tab has changed"), ("#mistake", "These edits began from mine.toml")):
        first.click("#save-game")
        expect(first.locator(place)).to_contain_text(refusal)
    pick(first, "#game", "cavern")
    expect(first.locator("#message")).to_contain_text("edits that are not saved")
    expect(first.locator("#game")).to_have_value("mine.toml")
    assert (path.read_text("utf-8"), first.input_value("#text")) == (f"{text}# second\n", f"{text}# first\n")

    path.write_text(f"{text}# editor\n", "utf-8")
    append_line(second, "# again")
    second.click("#save-game")
    expect(second.locator("#mistake")).to_contain_text("Another program has changed mine.toml")
    second.once("dialog", lambda dialog: dialog.accept())
    second.click("#revert")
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


def test_the_users_current_file_stays_open_whatever_episode_is_shown(page, folder):
    open_game(page, "cavern")
    hold(page, "ArrowRight", 20)
    save_start(page, "ledge")
    append_line(page, "[rewards.default.time]\nvalue = 1")
    click(page, "Save and apply")
    current = (folder / "cavern.toml").read_text("utf-8")
    games = page.locator("#game option").all_inner_texts()
    assert ("cavern.toml" in games, "cavern" in games, page.input_value("#game")) == (True, False, "cavern.toml")

    pick(page, "#recording", "autosaves/cavern")
    expect(page.get_by_text("cavern.toml has changed since")).to_be_visible()
    wait_until_idle(page)
    assert (page.input_value("#text"), page.input_value("#game")) == (current, "cavern.toml")
    assert "ledge" in page.locator("#start option").all_inner_texts() and "time" not in page.inner_text("#terms")
    click(page, "Use my file")
    expect(page.locator("#earlier-rules")).to_be_hidden()
    scrub(page, 10)
    assert value(page, "terms", "time") == 10
    append_line(page, "# more")
    click(page, "Save and apply")
    assert (folder / "cavern.toml").read_text("utf-8") == f"{current}# more\n"
    assert sorted(path.name for path in folder.glob("*.toml")) == ["cavern.toml", "mine.toml"]


def test_a_reload_shows_what_another_program_wrote(page, folder):
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 10)
    played = frame(page)
    text = (folder / "mine.toml").read_text("utf-8") + "[rewards.default.time]\nvalue = 1\n"
    (folder / "mine.toml").write_text(text, "utf-8")
    page.reload()
    expect(page.locator("#text")).to_have_value(text)
    wait_until_idle(page)
    assert value(page, "terms", "time") == played


def test_a_file_with_a_syntax_error_opens_at_its_line_and_plays_once_corrected(page, folder):
    text = (folder / "mine.toml").read_text("utf-8")
    (folder / "mine.toml").write_text(f"{text}oops\n", "utf-8")
    pick(page, "#game", "mine.toml")
    line = text.count("\n") + 1
    expect(page.locator("#mistake")).to_contain_text(f"line {line}")
    wait_until_idle(page)
    expect(page.locator("#screen")).to_be_hidden()
    assert page.inner_text("#line-numbers").split()[line - 1] == str(line)
    box = page.locator("#marked-line").bounding_box()
    page.mouse.dblclick(box["x"] + 60, box["y"] + box["height"] / 2)  # This selects the word on the marked line.
    page.keyboard.type("# fine")
    click(page, "Save and apply")
    expect(page.locator("#screen")).to_be_visible()
    expect(page.locator("#marked-line")).to_be_hidden()
    assert (folder / "mine.toml").read_text("utf-8") == f"{text}# fine\n"


def test_another_reward_judges_the_play_so_far(page):
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 20)
    played = frame(page)
    pick(page, "#reward", "height")
    expect(page.locator("#terms span")).to_have_text(["climb"])
    assert (frame(page), page.input_value("#reward")) == (played, "height")


def test_the_menus_name_what_is_open_when_a_switch_is_refused(page, folder):
    text = (folder / "mine.toml").read_text("utf-8")
    (folder / "stuck.toml").write_text(text + "[starts.never]\nscript = [{ until = 0, limit = 1 }]\n", "utf-8")
    (folder / "damaged.nes").write_bytes(b"not a ROM")
    open_game(page, "stuck.toml")
    for menu, name, refusal in (("#start", "never", "never came true"), ("#game", "damaged.nes", "damaged.nes")):
        pick(page, menu, name)
        expect(page.locator("#message.error")).to_contain_text(refusal)
        assert (page.input_value("#game"), page.input_value("#start")) == ("stuck.toml", "trial")


def test_a_comparison_is_with_the_last_pause_too_and_can_be_undone(page):
    open_game(page, "mine.toml")
    show_panel(page, "RAM")
    began = value(page, "variables", "x")
    hold(page, "ArrowRight", 30)
    furthest = value(page, "variables", "x")
    while value(page, "variables", "x") >= furthest:
        hold(page, "ArrowLeft", 6)
    assert value(page, "variables", "x") > began
    click(page, "Fell")
    found = page.locator("#results").get_by_text("u8(0x20)", exact=True)
    expect(found).to_be_visible()
    click(page, "Rose")
    expect(found).to_be_hidden()
    click(page, "Undo")
    expect(found).to_be_visible()
    expect(page.locator("#search-state")).to_contain_text(re.compile(r"^fell: "))


def test_a_flag_is_found_and_named(page, folder):
    open_game(page, "mine.toml")
    show_panel(page, "RAM")
    hold(page, "ArrowRight", 20)
    click(page, "Off until now")
    hold(page, "Enter", 5)
    click(page, "On now")
    row = page.locator("#results form", has=page.get_by_text("u8(0x10) == 2", exact=True))
    type_into(row.locator("input"), "paused")
    row.get_by_text("Add as a variable").click()
    expect(page.locator("#message")).to_contain_text("Added paused")
    assert value(page, "variables", "paused") == 1
    page.once("dialog", lambda dialog: dialog.accept())
    row.get_by_text("Make it the failure").click()
    expect(page.locator("#hint")).to_contain_text("failure")
    assert load_game(str(folder / "mine.toml")).file.episode.failure == "u8(0x10) == 2"


def test_the_episodes_end_is_shown_and_respected(page, folder):
    text = (folder / "mine.toml").read_text("utf-8").replace('failure = "lost"', 'failure = "mode == 2"')
    (folder / "mine.toml").write_text(text, "utf-8")  # The pause menu stands in for a death, and Start leaves it.
    open_game(page, "mine.toml")
    hold(page, "ArrowRight", 20)
    page.click("#screen")
    page.keyboard.press("Enter")
    expect(page.locator("#hint")).to_contain_text(re.compile(r"ended at frame \d+: failure"))
    expect(page.locator("#play")).to_have_text("Play")
    end = int(re.search(r"\d+", page.inner_text("#hint"))[0])
    progress, x = value(page, "terms", "progress"), value(page, "variables", "x")
    save_start(page, "lost")
    expect(page.locator("#message")).to_contain_text("would end at once")
    for key in ("KeyZ", "Enter", "ArrowRight"):
        hold(page, key, 10)
    assert value(page, "variables", "x") > x and value(page, "terms", "progress") == progress
    click(page, "Save as a demonstration")
    expect(page.locator("#message")).to_contain_text(f"Saved up to frame {end}")
    (demo,) = read_recordings(folder / "demos" / "mine")
    assert (demo.length, demo.outcome.ending) == (end, "failure")
    save_start(page, "later")
    expect(page.locator("#message")).to_contain_text(f"ended at frame {end}, and one from that start begins afresh")
    assert len(list((folder / "mine-starts").iterdir())) == 1


def test_demonstrations_from_starts_with_other_time_limits_train_by_the_suggested_command(page, folder, cli):
    open_game(page, "cavern")
    for start in ("trial", "quest", "ledge"):
        if start != "trial":
            pick(page, "#start", start)
            expect(page.locator("#clock")).to_have_text("frame 0 of 0")
        hold(page, "ArrowRight", 20)
        if start == "trial":
            save_start(page, "ledge")
        page.dblclick("#save-demonstration")
        wait_until_idle(page)
    assert len(read_recordings(folder / "demos" / "cavern")) == 3
    command = shlex.split(page.inner_text("#message code"))
    result = cli(*command[1:], "--steps", 64, "--set", "envs=8", "--set", "horizon=8", "--json")
    task = Run.open(result.json["run"]).task
    assert dict(zip(task.starts, task.time_limits, strict=True)) == {"trial": 1800, "quest": 36_000, "ledge": 1800}


def test_the_play_and_the_edits_come_back_after_the_server_restarts(browser, folder):
    page = browser.new_page()
    with running([str(folder)]) as url:
        page.goto(url)
        open_game(page, "mine.toml")
        hold(page, "ArrowRight", 30)
        played, x = frame(page), value(page, "variables", "x")
        append_line(page, "# saved")
        click(page, "Save and apply")
        append_line(page, "# not saved")
    text = (folder / "mine.toml").read_text("utf-8")
    click(page, "Save and apply")
    expect(page.locator("#mistake")).to_contain_text("The studio has stopped")
    with running([str(folder)], urlsplit(url).port) as url:
        with page.expect_event("load"):
            page.goto(url)
        expect(page.locator("#clock")).to_have_text(f"frame {played} of {played}")
        wait_until_idle(page)
        expect(page.locator("#earlier-rules")).to_be_hidden()
        assert value(page, "variables", "x") == x
        click(page, "Save and apply")
        assert (folder / "mine.toml").read_text("utf-8") == f"{text}# not saved\n"
    page.close()


def test_a_wait_for_the_compiler_is_explained(page, monkeypatch):
    explained, make_timeline = threading.Event(), Timeline.__init__

    def compile_first(*arguments):
        compiling.append("the NES core (about 15 seconds)")
        explained.wait(60)
        compiling.clear()
        make_timeline(*arguments)

    monkeypatch.setattr(Timeline, "__init__", compile_first)
    page.click("#try-cavern")
    expect(page.locator("#busy")).to_contain_text("Compiling the NES core (about 15 seconds) for this computer")
    explained.set()
    expect(page.locator("#screen")).to_be_visible()


def test_sound_reaches_the_speakers_only_while_it_is_switched_on(page):
    page.evaluate("""() => {
        const start = AudioBufferSourceNode.prototype.start;
        window.peaks = [];
        AudioBufferSourceNode.prototype.start = function (when) {
            peaks.push(Math.max(...this.buffer.getChannelData(0)));
            start.call(this, when);
        };
    }""")
    open_game(page, "cavern")
    hold(page, "KeyX", 20)  # A jump makes a sound.
    peaks = page.evaluate("() => peaks")
    assert 0.03 < max(peaks) <= 1
    page.click("#sound")
    hold(page, "KeyX", 20)
    assert page.evaluate("() => peaks") == peaks
