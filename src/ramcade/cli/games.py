"""The commands for games, ROMs and files: games, roms add, info, check and approve."""

import json
import textwrap
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import ramcade
from ramcade.cli.parsing import FAILED, CommandResult, add_command, add_set, add_task_flags, format_table, read_settings
from ramcade.errors import RamcadeError
from ramcade.files import file_stem


def register(commands: Any) -> None:
    parser = add_command(commands, "games", games)
    parser.add_argument("--retro", action="store_true", help="list stable-retro's games instead")

    roms = commands.add_parser("roms", help="register your ROMs: roms add PATH...")
    parser = add_command(roms.add_subparsers(metavar="add", required=True), "add", add_roms)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="files, zips or folders")
    timing_help = "for new runs; the default comes from the ROM's header or file name"
    parser.add_argument("--timing", choices=("ntsc", "pal"), help=timing_help)
    parser.add_argument("--force", action="store_true", help="use this header, if the ROM is registered with another")

    parser = add_command(commands, "info", info)
    parser.add_argument("path", metavar="PATH")

    parser = add_command(commands, "check", check)
    parser.add_argument("game", metavar="GAME", help="a library name, a game file, or retro:NAME")
    parser.add_argument("--start", help="check only these start states, joined with commas")
    parser.add_argument("--reward", help="check only this reward function of the game file")
    add_task_flags(parser, "rom", "timing")
    parser.add_argument("--force", action="store_true", help="replace files that are not earlier screenshots")
    parser.add_argument("--out", metavar="DIR", type=Path, help="for screenshots; the default is runs/check-GAME")
    add_set(parser, "actions=full")

    parser = add_command(commands, "approve", approve)
    parser.add_argument(
        "module", metavar="CODE", help="a run, FILE.py:NAME, or the MODULE of an id such as MODULE:Maze-v0"
    )


def games(arguments: Namespace) -> CommandResult:
    """list the library's games, and whether each ROM is found"""
    from ramcade.games.atari import ale_games
    from ramcade.games.game import library
    from ramcade.inspection.describe import list_games, list_retro_games

    rows: list[tuple[object, ...]]
    if arguments.retro:
        listed = list_retro_games()
        rows = [("NAME", "ROM", "STARTS", "DEFAULT START")]
        for game in listed:
            rows.append((game["name"], _format(game["rom_found"]), len(game["starts"]), game["starts"][0]))
        return CommandResult({"games": listed}, format_table(rows))

    listed = list_games()
    rows = [("NAME", "TITLE", "CONSOLE", "ROM", "GAME FILE")]
    for game in listed:
        rows.append((game["name"], game["title"], game["console"], _format(game["rom_found"]), game["verified"]))
    hints = "Register a ROM with `ramcade roms add PATH`. `ramcade games --retro` lists stable-retro's games."
    if any(game["console"] == "atari" and not game["rom_found"] for game in listed):
        hints += "\nThe Atari ROMs come with the 'atari' extra."
    if others := [name for name in ale_games() if name not in library()]:
        hints += "\n\n" + textwrap.fill(f"ale-py's other games: {', '.join(others)}.", 120, break_on_hyphens=False)
    return CommandResult({"games": listed, "atari": others}, f"{format_table(rows)}\n\n{hints}")


def add_roms(arguments: Namespace) -> CommandResult:
    """copy ROMs into the store, where games find them by hash"""
    from ramcade.games import roms
    from ramcade.games.game import games_by_hash

    results = roms.add_roms([path.expanduser() for path in arguments.paths], arguments.timing, arguments.force)
    added = [rom for rom in results if "error" not in rom]
    skipped = [rom for rom in results if "error" in rom]
    if not results:
        raise RamcadeError(f"No ROM ({', '.join(roms.CONSOLE_BY_SUFFIX)}) was found there. Check the path.")
    if not added:
        raise RamcadeError("\n".join(rom["error"] for rom in skipped))
    known = games_by_hash()
    added = [rom | {"games": known.get(rom["sha1"], [])} for rom in added]
    lines = [_describe_added(rom) for rom in added]
    lines += [f"Skipped: {rom['error']}" for rom in skipped]
    return CommandResult({"added": added, "skipped": skipped}, "\n".join(lines))


def info(arguments: Namespace) -> CommandResult:
    """describe a ROM, game, recording, movie, folder of recordings, MineRL dataset, policy or run"""
    from ramcade.inspection.describe import describe

    description = describe(arguments.path)
    rows = [(key, text) for key, value in description.items() if (text := _format(value))]
    return CommandResult(description, format_table(rows))


def check(arguments: Namespace) -> CommandResult:
    """test a game file with random play: do its starts work, its variables change and its episodes end?"""
    from ramcade.inspection.check import check_game_file
    from ramcade.tasks.config import TaskConfig

    settings = read_settings(arguments, "start", "reward", "rom", "timing", reserved=["game"])
    config = TaskConfig.parse({"game": arguments.game} | settings, "")
    folder = arguments.out or Path("runs", f"check-{file_stem(Path(arguments.game).stem)}")
    result = check_game_file(config, folder.expanduser(), arguments.force)

    sections = []
    if result.starts:
        rows = [("START", "ENDINGS IN RANDOM PLAY")]
        for start, endings in result.starts.items():
            rows.append((start, ", ".join(f"{count} {ending}" for ending, count in endings.items()) or "none"))
        sections.append(format_table(rows))
    if result.variables:
        rows = [(name, f"{_format(low)} to {_format(high)}") for name, (low, high) in result.variables.items()]
        sections.append(format_table([("VARIABLE", "RANGE"), *rows]))
    verdict = [f"Problem: {problem}" for problem in result.problems] or ["OK."]
    sections.append("\n".join([*result.notes, f"Screenshots are in {folder}.", *verdict]))
    return CommandResult({"ok": result.ok, **asdict(result)}, "\n\n".join(sections), 0 if result.ok else FAILED)


def approve(arguments: Namespace) -> CommandResult:
    """let runs, policies and recordings run Python code that you trust"""
    file = ramcade.approve(arguments.module)
    return CommandResult({"module": arguments.module, "file": str(file)}, f"Approved {arguments.module} ({file}).")


def _describe_added(rom: dict[str, Any]) -> str:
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
    timing = ", at pal timing" if rom.get("timing") == "pal" else ""
    return f"Added {rom['path']}: {games}{timing}"


def _differences(header: dict[str, Any], other: dict[str, Any]) -> str:
    """Return what a ROM's timing and board have that another's do not, such as "pal timing, mapper 2"."""
    words = [f"{header['timing']} timing"] if header["timing"] != other["timing"] else []
    for key in header["board"] | other["board"]:
        value = header["board"].get(key, "none")
        if value != other["board"].get(key, "none"):
            words.append(f"{key} {value!s:.16}")
    return ", ".join(words)


def _format(value: Any) -> str:
    """Return a JSON value as the text of a table cell."""
    if isinstance(value, dict):
        return " ".join(f"{key}={json.dumps(item, separators=(',', ':'))}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_format, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{round(value, 4):.15g}"
    return "" if value is None else str(value)
