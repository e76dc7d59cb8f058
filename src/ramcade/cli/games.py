"""The commands for games, ROMs and files."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ramcade.cli.parsing import TIMING_HELP, Answer, add_set, command, settings, table
from ramcade.errors import RamcadeError
from ramcade.files import file_stem


def register(commands: Any) -> None:
    parser = command(commands, "games", games)
    parser.add_argument("--retro", action="store_true", help="list stable-retro's NES games instead")

    roms = commands.add_parser("roms", help="register your ROMs: roms add PATH...")
    parser = command(roms.add_subparsers(metavar="add", required=True), "add", add_roms)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="files, zips or folders")
    parser.add_argument(
        "--timing", choices=("ntsc", "pal"), help="for new runs; the default is the header's or the name's"
    )
    parser.add_argument("--force", action="store_true", help="prefer this header, if the same data has another")

    command(commands, "info", info).add_argument("path", metavar="PATH")

    parser = command(commands, "check", check)
    parser.add_argument("game", metavar="GAME", help="a library name, a game file, or retro:NAME")
    parser.add_argument("--start", help="only these starts, joined with commas")
    parser.add_argument("--reward", help="only this reward of the game file")
    parser.add_argument("--rom", help="the ROM's path, if it is not registered")
    parser.add_argument("--timing", help=TIMING_HELP)
    parser.add_argument("--force", action="store_true", help="replace files that are not earlier screenshots")
    parser.add_argument("--out", metavar="DIR", type=Path, help="for screenshots; the default is runs/check-GAME")
    add_set(parser, "actions=full")


def games(arguments: Namespace) -> Answer:
    """list the library's games, and whether each ROM is found"""
    from ramcade.inspection.describe import list_games, list_retro_games

    if arguments.retro:
        listed = list_retro_games()
        states = [(g["name"], "yes" if g["rom_found"] else "no", len(g["starts"]), g["starts"][0]) for g in listed]
        return Answer({"games": listed}, table([("NAME", "ROM", "STARTS", "DEFAULT START"), *states]))
    listed = list_games()
    rows = [(g["name"], g["title"], g["console"], "yes" if g["rom_found"] else "no", g["verified"]) for g in listed]
    hints = "Register a ROM with `ramcade roms add PATH`. `ramcade games --retro` lists stable-retro's games."
    if any(g["console"] == "atari" and not g["rom_found"] for g in listed):
        hints += "\nThe Atari ROMs come with the 'atari' extra."
    return Answer({"games": listed}, table([("NAME", "TITLE", "CONSOLE", "ROM", "GAME FILE"), *rows]) + f"\n\n{hints}")


def add_roms(arguments: Namespace) -> Answer:
    """copy ROMs into the store, where games find them by hash"""
    from ramcade.games import roms
    from ramcade.games.game import games_by_hash

    results = roms.add_roms([path.expanduser() for path in arguments.paths], arguments.timing, arguments.force)
    added, skipped = ([rom for rom in results if ("error" in rom) == failed] for failed in (False, True))
    if not added:
        nothing = f"No ROM ({', '.join(roms.CONSOLE_BY_SUFFIX)}) was found there. Check the path."
        raise RamcadeError("\n".join(rom["error"] for rom in skipped) or nothing)
    known = games_by_hash()
    added = [rom | {"games": known.get(rom["sha1"], [])} for rom in added]
    lines = [_added_line(rom) for rom in added]
    lines += [f"Skipped: {rom['error']}" for rom in skipped]
    return Answer({"added": added, "skipped": skipped}, "\n".join(lines))


def _added_line(rom: dict[str, Any]) -> str:
    games = f"{', '.join(rom['games']) or 'not in the library'} ({rom['sha1']})"
    if "kept" in rom:
        return (
            f"Already known: {rom['path']}: {games}. It stays at {_differences(rom['kept'], rom)}, where this file has "
            f"{_differences(rom, rom['kept'])}. To give new runs this file's, add it again with --force."
        )
    if "replaced" in rom:
        return (
            f"Added {rom['path']}: {games}. New runs get {_differences(rom, rom['replaced'])}, in place of "
            f"{_differences(rom['replaced'], rom)}. Existing runs, policies and recordings keep what they had."
        )
    return f"Added {rom['path']}: {games}" + (", at pal timing" if rom.get("timing") == "pal" else "")


def _differences(header: dict[str, Any], other: dict[str, Any]) -> str:
    """Return what a ROM's timing and board have that another's do not, such as "pal timing, mapper 2"."""
    words = [f"{header['timing']} timing"] if header["timing"] != other["timing"] else []
    for key in header["board"] | other["board"]:
        if (value := header["board"].get(key, "none")) != other["board"].get(key, "none"):
            words.append(f"{key} {value!s:.16}")
    return ", ".join(words)


def info(arguments: Namespace) -> Answer:
    """describe a ROM, game, recording, movie, folder of recordings, MineRL dataset, policy or run"""
    from ramcade.inspection.describe import describe

    facts = describe(arguments.path)
    return Answer(facts, table((key, text) for key, value in facts.items() if (text := _plain(value))))


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={json.dumps(item, separators=(',', ':'))}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else _number(value) if isinstance(value, float) else str(value)


def _number(value: float) -> str:
    return f"{round(value, 4):.15g}"


def check(arguments: Namespace) -> Answer:
    """run each start of a game, and say whether its variables move and its endings fire"""
    from ramcade.inspection.check import check
    from ramcade.tasks.config import TaskConfig

    given = settings(arguments, "start", "reward", "rom", "timing", reserved=["game"])
    task = TaskConfig.parse({"game": arguments.game} | given, "")
    folder = arguments.out or Path("runs", f"check-{file_stem(Path(arguments.game).stem)}")
    result = check(task, folder.expanduser(), arguments.force)
    endings = [
        (name, ", ".join(f"{n} {how}" for how, n in ends.items()) or "none") for name, ends in result.starts.items()
    ]
    ranges = [(name, f"{_number(low)} to {_number(high)}") for name, (low, high) in result.variables.items()]
    verdict = "OK." if result.ok else "\n".join(f"Problem: {problem}" for problem in result.problems)
    tables = {("START", "ENDINGS IN RANDOM PLAY"): endings, ("VARIABLE", "RANGE"): ranges}
    parts = [table([heading, *rows]) for heading, rows in tables.items() if rows]
    parts.append("\n".join([*result.notes, f"Screenshots are in {folder}.", verdict]))
    return Answer({"ok": result.ok, **asdict(result)}, "\n\n".join(parts), status=0 if result.ok else 1)
