import os
import signal
import subprocess
import sys
import zlib
from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.consoles.base import BUTTONS
from ramcade.games.atari import ale_games
from ramcade.games.game import load_game, parse_buttons
from ramcade.games.roms import find_rom

ale_py = pytest.importorskip("ale_py")

from ramcade.consoles.atari.console import MAGIC, Atari  # noqa: E402

GAMES = ["atari-bowling", "atari-breakout", "atari-donkey-kong", "atari-kung-fu-master", "atari-seaquest"]
ALL_RAM = np.arange(0x80, 0x100)
FIRST = np.array([0])


def rom(game="atari-seaquest"):
    return find_rom(load_game(game))


def bare_ale(game):
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(rom(game))
    return ale


def ale_action(buttons):
    """Return ALE's action by its name, so that the console's table is not checked against itself."""
    pressed = buttons.split("+")
    name = "".join(button.upper() for button in ("up", "down", "left", "right") if button in pressed)
    if "A" in pressed:
        name += "FIRE"
    return getattr(ale_py.Action, name or "NOOP")


def random_pads(count, frames, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, frames, 2), dtype=np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_a_whole_game_has_ales_actions_ram_rewards_and_ending(game):
    ale, rng = bare_ale(game), np.random.default_rng(0)
    # The second env shares the emulator, and must not affect the first.
    with closing(ramcade.make_vec(game, 2, threads=1, autoreset_mode="NextStep")) as envs:
        actions = [ale_action(name) for name in envs.action_names]
        assert sorted(action.value for action in actions) == [action.value for action in ale.getMinimalActionSet()]
        envs.reset(seed=0)
        total = 0
        while not ale.game_over():
            chosen = rng.integers(len(actions), size=2)
            ram, rewards, terminated, _, info = envs.step(chosen)
            assert rewards[0] == sum(ale.act(actions[chosen[0]]) for _ in range(4))
            assert terminated[0] == ale.game_over()
            assert (ram[0] == ale.getRAM()).all()
            total += rewards[0]
        assert info["score"][0] == total
        assert total > 0
        assert (envs.backend.console.screen(0) == ale.getScreenRGB()).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tic_tac_toe_3d", "qbert", "tetris"])
def test_a_frame_that_ale_interrupts_does_not_reach_the_next_machine(name):
    """The first game computes for many frames at a time, and ALE's reset leaves the others in the middle of one."""
    path, pads = rom().with_name(f"{name}.bin"), np.repeat(random_pads(2, 40), 4, axis=1)
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(path)
    pads[1] &= parse_buttons("A+left")
    together, alone = Atari(path, 2), Atari(path)
    for frame in range(pads.shape[1]):
        together.run(pads[:, frame : frame + 1], ALL_RAM)
        alone.run(pads[1:, frame : frame + 1], ALL_RAM)
        ale.act(ale_action("+".join(button for button in ("A", "left") if pads[1, frame, 0] & parse_buttons(button))))
        assert (together.ram[1] == ale.getRAM()).all()
        if frame % 10 == 0:
            together.screen(0)
            assert (together.screen(1) == alone.screen()).all()


def test_opposite_directions_cancel_and_other_buttons_do_nothing():
    console = Atari(rom(), 2)
    pads = np.zeros((2, 200, 2), np.uint8)
    pads[0, :, 0] = parse_buttons("+".join(BUTTONS[1:]))
    console.run(pads, ALL_RAM)
    assert (console.ram[0] == console.ram[1]).all()


@pytest.mark.slow
def test_worker_processes_give_the_same_ram_and_end_with_the_console():
    pads = random_pads(16, 70)
    with closing(Atari(rom(), 16, threads=2)) as both:
        assert (both.run(pads, ALL_RAM) == Atari(rom(), 16, threads=1).run(pads, ALL_RAM)).all()
        (process,) = [worker._process for worker in both._workers]
        if os.name == "posix":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # these reach a whole process group
                process.send_signal(number)
            both.run(pads[:, :1], ALL_RAM)
            assert both.processes == 2
    assert process.poll() is not None


def test_a_worker_that_dies_loses_no_frame():
    pads = random_pads(16, 8)
    with closing(Atari(rom(), 16, threads=2)) as both:
        both.run(pads[:, :4], ALL_RAM)
        both._workers[0]._process.kill()
        with pytest.warns(RamcadeWarning, match="one core"):
            trace = both.run(pads[:, 4:], ALL_RAM)
    assert (trace == Atari(rom(), 16, threads=1).run(pads, ALL_RAM)[:, 4:]).all()


def test_ram_picture_and_future_come_back_with_a_snapshot_or_a_state():
    console, other, pads = Atari(rom()), Atari(rom()), random_pads(1, 300)
    console.run(pads, ALL_RAM)
    ram, picture, snapshot, state = console.ram.copy(), console.screen(), console.snapshot(FIRST), console.save()
    future = console.run(pads, ALL_RAM)
    assert (console.screen() != picture).any()
    console.restore(snapshot, FIRST)
    other.load(state)
    for restored in (console, other):
        assert (restored.ram == ram).all()
        assert (restored.screen() == picture).all()
        assert (restored.run(pads, ALL_RAM) == future).all()


def test_a_write_reaches_the_game_at_its_cpu_address():
    console = Atari(rom(), 2)
    console.write(1, 0xB9, 0x12)
    assert console.read(np.array([0xB9])).tolist() == [[0], [0x12]]
    assert console.run(np.zeros((2, 3, 2), np.uint8), np.array([0xB9]))[:, -1].tolist() == [[0], [0x12]]
    with pytest.raises(RamcadeError, match="0x39 is not RAM"):
        console.write(0, 0x39, 1)


def test_any_of_ale_pys_games_has_ales_actions_score_and_ending():
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(ale_games()["atari-ms-pacman"])
    actions, total, over = ale.getMinimalActionSet(), 0, False
    with closing(ramcade.make("atari-ms-pacman", frame_skip=1)) as env:
        env.reset(seed=0)
        assert env.unwrapped.get_action_meanings() == [action.name for action in actions]
        for action in np.random.default_rng(0).integers(len(actions), size=1000).repeat(8).tolist():
            _, reward, over, _, info = env.step(action)
            assert (reward, over, info["lives"]) == (ale.act(actions[action]), ale.game_over(), ale.lives())
            total += reward
            if over:
                break
    assert over and total == info["score"] > 0


def test_junk_and_foreign_states_are_refused_and_the_machine_is_kept():
    console = Atari(rom())
    state = console.save()
    named = safetensors.numpy.load(zlib.decompress(state[len(MAGIC) :]))
    older = named | {"core": np.frombuffer(b"ale-0.1", np.uint8), "state": np.append(named["state"], np.uint8(0))}
    messages = {
        b"junk": "not a ramcade Atari",
        state[:-9]: "damaged",
        Atari(rom("atari-bowling")).save(): "another ROM",
        MAGIC + zlib.compress(safetensors.numpy.save(older)): "made with ale-0.1",
    }
    for junk, message in messages.items():
        with pytest.raises(RamcadeError, match=message):
            console.load(junk)
    assert console.save() == state


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "0 bytes"), (b"text\n", "5 bytes"), *((bytes(size), "ale-py cannot run") for size in (1024, 4096, 8448))],
    ids=["empty", "text", "1K", "4K", "Supercharger"],
)
def test_a_bad_rom_is_an_ordinary_error(tmp_path, data, message):
    (path := tmp_path / "seaquest.bin").write_bytes(data)
    with pytest.raises(RamcadeError, match=message):
        Atari(path)


@pytest.mark.slow
@pytest.mark.parametrize("rom_given", [False, True])
def test_without_the_extra_the_message_says_how_to_install_it(rom_given):
    program = f"""
import sys
sys.modules["ale_py"] = None
from ramcade.cli import main
from ramcade.consoles.specs import CONSOLES
CONSOLES["atari"].packages.clear()
sys.exit(main(["check", "atari-seaquest", *{["--rom", str(rom())] if rom_given else []}]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 2
    assert "pip install '.[atari]'" in result.stderr


@pytest.mark.slow
def test_every_command_works_and_a_resumed_run_equals_an_unbroken_one(cli, tmp_path):
    source = load_game("atari-breakout").text.replace("[episode]", "[episode]\nmax_frames = 240")
    (tmp_path / "short.toml").write_text(source)
    settings = ["--set", "envs=2", "--set", "horizon=25", "--set", "validation_episodes=0", "--obs", "ram"]
    assert cli("train", "short.toml", "--steps", 200, "--out", "whole", *settings).status == 0
    assert cli("train", "short.toml", "--steps", 100, "--out", "halves", *settings).status == 0
    assert cli("resume", "halves", "--steps", 200).status == 0
    whole, halves = (ramcade.load(name).weights for name in ("whole", "halves"))
    assert all((whole[name] == halves[name]).all() for name in whole)

    assert len(cli("eval", "whole", "--episodes", 2, "--out", "played", "--json").json["scores"]) == 2
    assert cli("info", "played/episode-001.rec", "--json").json["core"] == Atari.core
    watched = cli("watch", "played/episode-001.rec", "--out", "clip.mp4", "--json")
    assert 4 <= watched.json["seconds"] <= 4.6
    assert "Warning" not in watched.err
