"""A task on a console: a game file, a ROM and the start states."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from ramcade.consoles.base import Console
from ramcade.errors import RamcadeError
from ramcade.games.game import Game
from ramcade.games.rules.compiler import check_game
from ramcade.games.schema import Expression, Position, Term
from ramcade.tasks.base import Options, Task
from ramcade.tasks.config import MAX_FRAMES, RomIdentity, TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.portable import start_key
from ramcade.tasks.recorded_starts import with_starts_embedded
from ramcade.tasks.recording import PAD_BITS, Recording
from ramcade.tasks.roms import identify_rom, open_console, with_rom_identity
from ramcade.tasks.starts import state_file
from ramcade.tasks.states import state_digest
from ramcade.types import Info

# These fields of a config say where things are. What is there counts instead.
_LOCATIONS = {"game", "source", "folder", "states", "rom", "any_rom", "rom_identity", "timing"}
# These keys of a game file do not affect play, or only give defaults to the config.
_UNUSED_IN_PLAY = {
    "title", "verified", "sha1", "rom", "timing", "obs", "actions", "frame_skip", "features", "bits", "search",
    "presets",
}  # fmt: skip
_OBSERVATION_WITHOUT_FEATURES = {"nes": "scene", "gameboy": "scene"}


@dataclass(frozen=True, eq=False, repr=False)
class ConsoleTask(Task):
    game: Game
    actions: list[str]
    """The button combination of each action."""
    reward: str
    max_noops: int
    sticky: float
    time_limits: list[int]
    """In frames, for each start."""
    probes: dict[str, Expression] = field(default_factory=dict)
    """Further expressions, as in a game file, to evaluate on every frame. `Backend.probes` gives their values."""
    avoid: Expression = None
    """A further condition that ends an episode as a failure."""
    novelty: bool = True
    """False leaves the novelty terms out of the reward."""

    kind = "console"
    noun = "a console game"
    options = tuple(name for name in TaskConfig.model_fields if name != "env")
    policy_options = ("obs", "active", "actions", "frame_skip", "stack", "recent_rewards")
    # No-op starts and sticky actions keep one memorised input sequence from passing for skill.
    evaluation_options: ClassVar[Options] = {"idle": 30, "sticky": 0.25}
    has_game_file = True
    has_snapshots = True

    @classmethod
    def resolve(cls, config: TaskConfig) -> Self:
        """Also make the config play the same whatever becomes of its files. It then holds the game file's text, the
        ROM's hash, timing and board, the inputs that lead to each recorded start, and the digest of each save state."""
        cls.refuse_other_options(config)
        config = with_starts_embedded(with_defaults(config))
        for recorded in config.moments.values():
            config = with_rom_identity(config, recorded.rom_identity)
        with suppress(RamcadeError):  # A task can be described without its ROM. Opening a console says what is wrong.
            config = config.replace(rom_identity=identify_rom(config)[1])
        game = config.load_game()
        check_game(game)
        assert config.reward and config.frame_skip
        return cls(
            config=config,
            starts=config.start,
            observations=config.obs,
            frame_skip=config.frame_skip,
            stack=config.stack,
            patience=config.patience,
            game=game,
            actions=config.actions,
            reward=config.reward,
            max_noops=config.idle,
            sticky=config.sticky,
            time_limits=[config.max_frames or game.endings(name).max_frames or MAX_FRAMES for name in config.start],
        )

    @classmethod
    def training_presets(cls, config: TaskConfig) -> tuple[Options, dict[str, Options]]:
        file = config.load_game().file
        obs = file.obs or ("features" if file.features else _OBSERVATION_WITHOUT_FEATURES.get(file.console, "active"))
        return {"obs": obs, **cls.evaluation_options}, file.presets

    @classmethod
    def console_of(cls, config: TaskConfig) -> str:
        return config.load_game().file.console

    @classmethod
    def ends_alike(cls, first: TaskConfig, second: TaskConfig) -> bool:
        configs = [with_starts_embedded(with_defaults(config)) for config in (first, second)]
        ours, theirs = (config.load_game().endings(config.start[0]) for config in configs)
        return ours.conditions == theirs.conditions

    @classmethod
    def options_for_demos(cls, demos: Sequence[Recording], has_preset: bool) -> Options:
        if any(demo.task.kind != cls.kind for demo in demos):
            return {}
        configs = [with_defaults(demo.task) for demo in demos]
        return {
            "start": list(dict.fromkeys(config.start[0] for config in configs)),
            "actions": list(dict.fromkeys(action for config in configs for action in config.actions)),
            "frame_skip": configs[0].frame_skip,
        }

    @property
    def title(self) -> str:
        return self.game.file.title or super().title

    @property
    def has_success(self) -> bool:
        return self.game.endings(self.starts[0]).success is not None

    @property
    def terms(self) -> dict[str, Term]:
        terms = self.game.terms(self.reward)
        return {name: term for name, term in terms.items() if self.novelty or term.kind != "novelty"}

    @property
    def position(self) -> Position | None:
        return self.game.position

    @property
    def has_search_cells(self) -> bool:
        return bool(self.game.file.search.cell)

    @property
    def recording_format(self) -> Literal[1, 2]:
        return 1 if self.game.spec.pad_bits == PAD_BITS[1] else 2

    def open_console(self, count: int = 1, threads: int | None = None) -> Console:
        """Return `count` machines at power-on."""
        return open_console(self.config, count, threads)

    def state_files(self) -> dict[str, Path]:
        return {name: path for name in self.starts if (path := state_file(self.config, self.game, name))}

    def config_for_start(self, start: str) -> TaskConfig:
        return self.config.model_copy(update={"start": [start]})

    def rules(self) -> dict[str, Any]:
        rules = {name: value for name, value in super().rules().items() if name not in _LOCATIONS}
        rules |= self.game.file.model_dump(mode="json", exclude=_UNUSED_IN_PLAY)
        rewards, starts = rules.pop("rewards"), rules.pop("starts")
        rules["reward"] = rewards.get(self.reward)
        rules["start"] = [[name, starts.get(name)] for name in self.starts]
        rules["endings"] = rules.pop("episode")
        rom = self.config.rom_identity or RomIdentity()
        rules |= {"ROM": [rom.sha1, rom.board], "timing": rom.timing}
        with suppress(RamcadeError):  # Stored results are compared even where the game cannot be played.
            rules["save state"] = [state_digest(path) for path in self.state_files().values()]
        return rules

    def require_console(self, purpose: str) -> Self:
        return self

    def replace(self, **options: Any) -> Self:
        return dataclasses.replace(
            super().replace(**options), probes=self.probes, avoid=self.avoid, novelty=self.novelty
        )

    def with_probes(self, probes: dict[str, Expression], avoid: Expression = None, novelty: bool = True) -> Self:
        """Return the task as a search or an audit plays it. Its config stays as it is."""
        return dataclasses.replace(self, probes=probes, avoid=avoid, novelty=novelty)

    def without_time_limit(self) -> Self:
        return dataclasses.replace(self, time_limits=[MAX_FRAMES] * len(self.starts))

    def reset_options(self, recording: Recording, name: str, skip_noops: bool) -> Info:
        emulation, rom = recording.emulation, identify_rom(self.config)[1]
        if emulation is None:
            raise RamcadeError(f"{name} is of {recording.task.game}, and not of a ROM of {self.name}. Leave it out.")
        if emulation.sha1 != rom.sha1:
            raise RamcadeError(
                f"{name} was recorded on another ROM, with SHA-1 {emulation.sha1}, and the one at hand is {rom.sha1}. "
                "Register the first with `ramcade roms add PATH`, or pass it as --rom."
            )
        if rom.timing not in (None, emulation.timing):
            raise RamcadeError(
                f"{name} was made at {emulation.timing} timing, and this plays at {rom.timing}. Leave it out, or use "
                f"--timing {emulation.timing}."
            )
        start = self._name_of_start(with_defaults(recording.task), name)
        return {"start": start, "idle": recording.noops if skip_noops else 0}

    def _name_of_start(self, theirs: TaskConfig, name: str) -> str:
        """Return this task's name for a recording's start. One that comes from a file is known by its contents too."""
        start = theirs.start[0]
        if start in self.starts:
            return start
        if start in theirs.states or start in theirs.moments:
            for candidate in self.config.unlisted_starts:
                if candidate in self.starts and start_key(self.config, candidate) == start_key(theirs, start):
                    return candidate
        raise RamcadeError(f"{name} begins at {start!r}, which is not a start of this run. Add it to --start.")
