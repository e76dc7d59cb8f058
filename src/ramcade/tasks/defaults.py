"""Checking a console task's names against its game file, and filling in the file's defaults."""

from pathlib import Path

from ramcade.consoles.nes.ram_init import fceux_ram_init
from ramcade.errors import RamcadeError, choose, unknown
from ramcade.games.game import LIBRARY, Game
from ramcade.games.rules.compiler import check_game
from ramcade.tasks.config import DEFAULT_RAM, RECORDED_START, STATE_SUFFIX, TaskConfig, names_a_file


def with_defaults(config: TaskConfig) -> TaskConfig:
    """Return a console game's config with each default filled in. It reads only the game and label files."""
    game = config.load_game()
    rewards = game.file.rewards or {"default": {}}
    reward = config.reward or ("default" if "default" in rewards else next(iter(rewards)))
    choose("reward", reward, rewards)
    if config.timing == "pal" and game.file.console == "gameboy":
        raise RamcadeError("The Game Boy has one timing in every region. Remove `timing`.")
    if config.power_on_ram is not None:
        fceux_ram_init(config.power_on_ram)
    return config.replace(
        start=_starts(config, game),
        obs=list(dict.fromkeys(config.obs or config.replace(obs=game.file.obs or "ram").obs)),
        actions=_actions(config.actions, game),
        reward=reward,
        frame_skip=config.frame_skip or game.file.frame_skip,
        rom=_absolute_rom(config),
        power_on_ram=None if config.power_on_ram == DEFAULT_RAM else config.power_on_ram,
        source=_standalone_text(game),
        folder=None if game.folder == LIBRARY else str(game.folder),
    )


def _standalone_text(game: Game) -> str:
    if game.file.label_files:  # A mistake is explained best while all of the labels are at hand.
        check_game(game)
    return game.standalone_text


def _starts(config: TaskConfig, game: Game) -> list[str]:
    default = next(iter(game.file.starts))
    if config.start == ["all"] and "all" not in game.file.starts:
        return [name for name in game.file.starts if game.endings(name) == game.endings(default)]
    starts = config.start or [default]
    files = [name for name in starts if RECORDED_START.fullmatch(name) or name.lower().endswith(STATE_SUFFIX)]
    missing = [name for name in files if not (name in config.moments or name in config.states or names_a_file(name))]
    # The endings of a recorded start are not known until its recording has been read.
    known = [name for name in starts if name in config.moments or not RECORDED_START.fullmatch(name)]
    for name in known:
        if name not in game.file.starts and missing:
            raise RamcadeError(
                f"{name!r} is no start of {game.name}, and there is no file {missing[0]!r}. If they are one name "
                "with a comma in it, there is no such file either. Check the path."
            )
        if game.endings(name).conditions != game.endings(known[0]).conditions:
            raise RamcadeError(f"The starts {known[0]!r} and {name!r} end differently. Use them in separate runs.")
    return starts


def _actions(given: list[str], game: Game) -> list[str]:
    action_sets = game.action_sets
    if len(given) == 1 and given[0] in action_sets:
        return action_sets[given[0]]
    try:
        game.pads(given)
    except RamcadeError:
        if len(given) == 1 and "+" not in given[0]:
            raise RamcadeError(unknown("action set", given[0], action_sets)) from None
        raise
    return given or next(iter(action_sets.values()))


def _absolute_rom(config: TaskConfig) -> str | None:
    if not config.rom or (config.rom_identity and config.rom_identity.path == config.rom):
        return config.rom or None
    path = Path(config.rom).expanduser()
    return str(path.parent.resolve() / path.name)  # A link keeps its own name, which may hold a region tag.
