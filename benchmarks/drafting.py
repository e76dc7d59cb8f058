"""How well `ramcade new` drafts games whose true game files are in the library, and how well agents then play them.

python -m benchmarks.drafting roms/*.nes --out drafts --core-minutes 0      # only draft, and judge starts and endings
python -m benchmarks.drafting roms/*.nes --out drafts                       # also train on each draft
python -m benchmarks.drafting roms/*.nes --out drafts --true-file --search  # also on each true file, and search

The true file must define `playing`, `game_over` and a reward called `goal`. Every player's inputs are judged by it.
"""

import argparse
import json
import time
import tomllib
from pathlib import Path

import numpy as np
import tomlkit

import ramcade
from ramcade.envs.make import make_env
from ramcade.envs.playback import record
from ramcade.games import roms
from ramcade.games.game import library_game
from ramcade.runs.evaluate import evaluate_player
from ramcade.runs.players import RandomPlayer
from ramcade.tasks.resolve import configure, resolve

ENDING_EPISODES, AGENT_EPISODES, RANDOM_EPISODES = 20, 30, 100
MAX_EARLY, MAX_LATE = 120, 300
"""A draft ends an episode where the game is lost if it does so at most so many frames before, or after."""
NEVER = 10**9
SEARCH_SECONDS = 20


def judge_file(true_game, draft, rom, **changes):
    """Write the true game file with the draft's start and these tables changed, and return its path."""
    data = tomllib.loads(true_game.text)
    drafted = tomllib.loads(draft.path.read_text("utf-8"))
    data["starts"] = drafted.get("starts", {"power-on": {}})
    data["rom"] = str(rom.resolve())
    data.pop("presets", None)
    for table, entries in changes.items():
        data[table] = data.get(table, {}) | entries
    path = draft.path.with_name(f"{rom.stem}-judge.toml")
    path.write_text(tomlkit.dumps(data), "utf-8")
    return path


def judge_start_and_endings(true_game, draft, rom):
    """Return whether the draft begins in play, and the share of its random episodes that end as they should."""
    lost = f"({true_game.file.episode.failure}) or game_over"
    memory = {
        "judge_clock": {"next": "judge_clock + 1"},
        "judge_last_loss": {
            "start": -NEVER,
            "next": "judge_clock if judge_lost and not prev(judge_lost) else judge_last_loss",
        },
        "judge_game_over": {
            "start": NEVER,
            "next": "min(judge_game_over, judge_clock) if game_over else judge_game_over",
        },
    }
    path = judge_file(
        true_game,
        draft,
        rom,
        define={"judge_lost": lost},
        variables={"judge_playing": "playing"},
        memory=memory,
        episode={"success": 0, "failure": 0, "max_frames": NEVER},
    )
    recordings = evaluate_player(RandomPlayer(), configure(draft.path), ENDING_EPISODES).recordings
    task = resolve(configure(path, {"frame_skip": 60})).for_replay([]).without_observations()
    verdicts = []
    with make_env(task, threads=1) as envs:
        for recording in recordings:
            _, info = envs.reset(seed=0)
            begins_in_play = bool(info["judge_playing"][0])
            inputs = np.pad(recording.actions, (0, MAX_EARLY))
            for frame in range(0, len(inputs), task.frame_skip):
                info = envs.step_inputs(inputs[None, frame : frame + task.frame_skip]).info
            since = recording.length - MAX_LATE
            last_loss, game_over = info["judge_last_loss"][0], info["judge_game_over"][0]
            if recording.outcome.ending == "failure":
                verdicts.append(last_loss >= since and game_over >= since)
            else:
                verdicts.append(last_loss < 0 or last_loss >= since or (game_over >= since and ended_any(recordings)))
    return begins_in_play, float(np.mean(verdicts))


def ended_any(recordings):
    return any(recording.outcome.ending == "failure" for recording in recordings)


def goals(game, rom, recordings):
    """Return the goal that each recording's inputs earn in a game file, up to that file's first ending."""
    task = resolve(configure(game, {"reward": "goal", "rom": rom}))
    return [record(task, recording.actions, "agent").outcome.total_reward for recording in recordings]


def trained_recordings(game, rom, out, core_minutes):
    run = ramcade.train(game, rom=rom, core_minutes=core_minutes, threads=1, out=out, quiet=True)
    evaluation = ramcade.evaluate(run, AGENT_EPISODES)
    ramcade.watch(evaluation.best, out / "best.mp4", speed=4)
    return evaluation.recordings


def study(rom, options):
    true_game = library_game(roms.describe(rom)["sha1"])
    began = time.process_time()
    path = options.out / f"{rom.stem}.toml"
    draft = ramcade.draft(rom, path, use_library=False, seed=options.seed, force=True, quiet=True)
    row = {"game": true_game.name, "core_seconds": round(time.process_time() - began, 1), "fit": not draft.problems}
    row["begins_in_play"], row["right_endings"] = judge_start_and_endings(true_game, draft, rom)
    if not options.core_minutes:
        return row

    config = configure(true_game.name, {"rom": rom, "reward": "goal"})
    random = evaluate_player(RandomPlayer(), config, RANDOM_EPISODES).returns
    played = trained_recordings(draft.path, rom, options.out / f"{rom.stem}-draft", options.core_minutes)
    row["random"], row["random_90th_percentile"] = np.mean(random), np.percentile(random, 90)
    row["on_draft"] = np.mean(goals(judge_file(true_game, draft, rom), rom, played))
    row["beats_random"] = bool(
        np.mean(np.less(random, row["on_draft"])) >= 0.9 and row["on_draft"] >= 1.5 * row["random"]
    )
    if options.true_file:
        played = trained_recordings(true_game.name, rom, options.out / f"{rom.stem}-true", options.core_minutes)
        row["on_true_file"] = np.mean(goals(true_game.name, rom, played))
    if options.search:
        found = ramcade.solve(true_game.name, rom=rom, seconds=SEARCH_SECONDS, threads=1, quiet=True)
        (row["search"],) = goals(true_game.name, rom, [found])
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("roms", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--core-minutes", type=float, default=3, help="of each training run; 0 only drafts")
    parser.add_argument("--seed", type=int, default=0, help="of the drafts")
    parser.add_argument("--true-file", action="store_true", help="train on the true file too")
    parser.add_argument("--search", action="store_true", help="search on the true file")
    arguments = parser.parse_args()
    for each in arguments.roms:
        print(json.dumps(study(each, arguments)), flush=True)
