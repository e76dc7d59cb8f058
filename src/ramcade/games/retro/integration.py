"""Finding the integrations of the installed stable-retro, and reading the files of an integration folder."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from ramcade.config import Model
from ramcade.errors import RamcadeError, missing_extra, unknown
from ramcade.files import read_json, read_text

PREFIX = "retro:"
TYPE = re.compile(r"(><|<>|>=|<=|[<>=|])([uidn])([1-8])")
"""A variable's type: its byte order, encoding and width."""

Number = Annotated[float, Field(strict=True)]  # stable-retro would read a quoted number as 0.

CONSOLES = {
    "Atari2600": "atari",
    "GbAdvance": "gba",
    "Sms": "sms",
    "Snes": "snes",
    "Genesis": "genesis",
    "GbColor": "gameboy",
    "GameBoy": "gameboy",
    "Nes": "nes",
}
"""Ours, by the name that ends an integration's. A game's name alone means the last of these that has it."""
PUBLISHED_RUN = "ppo-10M"
_CONSOLE = re.compile(rf"-({'|'.join(CONSOLES)})(-v\d+)?$", re.IGNORECASE)
_OTHER_CONSOLES = re.compile(
    r"-(32x|Arcade|Dreamcast|GameGear|N64|NintendoDs|PCEngine|Saturn|SCD)(-v\d+)?$", re.IGNORECASE
)


def console_of(name: str) -> str:
    """Return the console of an integration, which its name says. One whose name does not is taken for the NES's."""
    match = _CONSOLE.search(name)
    return next((ours for theirs, ours in CONSOLES.items() if match and theirs.lower() == match[1].lower()), "nes")


def title_of(name: str) -> str:
    """Return an integration's name without its console and version."""
    return _CONSOLE.sub("", name)


def is_retro(name: str) -> bool:
    """Return whether a game's name starts with `retro:`."""
    return name.lower().startswith(PREFIX)


def integrations() -> dict[str, Path]:
    """Return the folder of each integration for one of our consoles, by name, without importing stable-retro."""
    spec = find_spec("stable_retro")
    if spec is None or spec.origin is None:
        raise missing_extra("retro", "stable-retro's catalogue")
    stable = Path(spec.origin).parent / "data" / "stable"
    names = sorted(folder.name for folder in stable.iterdir())
    return {name: stable / name for system in CONSOLES for name in names if f"-{system}-v" in name}


def find(name: str) -> Path:
    """Return the folder of a name such as `retro:DonkeyKong-Nes-v0`. Case is ignored, and the suffix is optional."""
    wanted = name[len(PREFIX) :].strip()
    known = integrations()
    refuse_other_consoles(wanted)
    for full_name, folder in reversed(known.items()):  # The latest version comes first.
        spellings = (full_name, full_name.rsplit("-", 1)[0], full_name.rsplit("-", 2)[0])
        if wanted.lower() in map(str.lower, spellings):
            return folder
    similar = [full_name for full_name in known if wanted.lower().replace(" ", "") in full_name.lower()]
    problem = unknown("stable-retro game", wanted, similar or known)
    raise RamcadeError(f"{problem} `ramcade games --retro` lists them all.")


def refuse_other_consoles(name: str) -> None:
    """Raise an error if an integration's name says that it is for a console that ramcade lacks."""
    if match := _OTHER_CONSOLES.search(name):
        raise RamcadeError(f"{name} is for the {match[1]}, which does not run here. See `ramcade games --retro`.")


def _check_type(text: str) -> str:
    if not TYPE.fullmatch(text):
        raise ValueError(f"{text!r} is not a type. Give the order (< > = |), the kind (u i d n) and 1 to 8 bytes.")
    return text


def _keep_first_duplicate(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    first: dict[str, Any] = {}
    for key, value in pairs:
        first.setdefault(key, value)
    return first


class RetroModel(Model):
    """The base of the schemas of an integration's JSON files."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Allow unknown keys, which stable-retro ignores and people use for notes. Treat null as an absent value."""
        if data is None:
            return {}
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse a file as stable-retro's C++ does: the first of a repeated key wins, and trailing text is ignored."""
        text = read_text(path, "integration's file")
        decoder = json.JSONDecoder(object_pairs_hook=_keep_first_duplicate)
        start = len(text) - len(text.lstrip())
        try:
            data, _ = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise RamcadeError(f"The integration's file {path} is not valid JSON: {error}. Correct it.") from None
        return cls.parse(data, str(path))


class Variable(RetroModel):
    address: int = Field(strict=True)
    type: Annotated[str, AfterValidator(_check_type)]
    mask: int | None = Field(None, strict=True)


class Data(RetroModel):
    """The contents of data.json."""

    info: dict[str, Variable]


class Measure(RetroModel):
    """How a scenario turns one variable into a reward or a condition."""

    measurement: str = ""
    op: str = ""
    reference: Number = 0
    reward: Number = 0
    penalty: Number = 0


class Reward(RetroModel):
    variables: dict[str, Measure] = Field(default={})
    time: Measure | None = None
    script: str | None = None


class Done(RetroModel):
    variables: dict[str, Measure] = Field(default={})
    nodes: dict[str, "Done"] = Field(default={})
    condition: str = "any"
    script: str | None = None


class Scenario(RetroModel):
    """The contents of scenario.json."""

    reward: Reward = Reward()
    rewards: list[Reward] = Field(default=[])
    """One reward for each player."""
    done: Done = Done()
    scripts: list[str] = Field(default=[])
    actions: list[list[list[str]]] = Field(default=[])
    """Groups of button sets. An action takes one set from each group."""

    @property
    def first_players_reward(self) -> Reward:
        """Return `reward` and the first of `rewards`, merged as stable-retro merges them."""
        if not self.rewards:
            return self.reward
        earlier, later = self.reward, self.rewards[0]
        return Reward(
            variables=later.variables | earlier.variables,
            time=later.time or earlier.time,
            script=earlier.script if later.script is None else later.script,
        )

    @property
    def action_groups(self) -> list[list[list[str]]]:
        """Return `actions`. Of several groups that use the same buttons, stable-retro keeps the first."""
        groups: dict[frozenset[str], list[list[str]]] = {}
        for group in self.actions:
            groups.setdefault(frozenset(button for buttons in group for button in buttons), group)
        return list(groups.values())


class PublishedReturns(RetroModel):
    mean: float | None = None
    final_10_mean: float | None = None


class PublishedRun(RetroModel):
    name: str = ""
    rewards: PublishedReturns = PublishedReturns()


class StateNotes(RetroModel):
    runs: list[PublishedRun] = Field(default=[])


class Metadata(RetroModel):
    """The contents of metadata.json."""

    default_state: str | None = None
    default_player_state: list[str] = Field(default=[])

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse the one file that stable-retro reads in Python, where the last of a repeated key wins."""
        return cls.parse(read_json(path, "integration's file"), str(path))


class Results(RetroModel):
    """What metadata.json says of the agents that the integration's authors trained."""

    states: dict[str, StateNotes] = Field(default={})


def published_returns(folder: Path, state: str) -> PublishedReturns | None:
    """Return the training returns of PPO from one of an integration's states, if its authors give them."""
    path = find_file(folder, "metadata.json")
    if console_of(folder.name) == "atari" and (shipped := states(folder)):  # Ours begin as its default state does.
        state = shipped[0].stem
    notes = Results.read(path).states.get(state) if path.is_file() else None
    return next((run.rewards for run in notes.runs if run.name == PUBLISHED_RUN), None) if notes else None


def find_file(folder: Path, name: str) -> Path:
    """Return the path of a folder's file, ignoring letter case, as stable-retro does on Windows and macOS."""
    exact = folder / name
    if exact.exists() or not folder.is_dir():
        return exact
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == name.lower()), exact)


def hashes(folder: Path) -> list[str]:
    """Return the SHA-1 hashes of the ROMs that an integration was made for."""
    path = find_file(folder, "rom.sha")
    if not path.is_file():
        return []
    found = read_text(path, "list of hashes").lower().split()
    if invalid := [word for word in found if not re.fullmatch("[0-9a-f]{40}", word)]:
        raise RamcadeError(f"{path} holds {invalid[0]!r:.60}. Put one SHA-1 on each line, and nothing else.")
    return found


def states(folder: Path) -> list[Path]:
    """Return the paths of an integration's save states, the default first."""
    paths = [path for path in sorted(folder.glob("*.[sS][tT][aA][tT][eE]")) if not path.name.startswith("._")]
    path = find_file(folder, "metadata.json")
    metadata = Metadata.read(path) if path.is_file() else Metadata()
    default = metadata.default_player_state[0] if metadata.default_player_state else metadata.default_state
    if default:
        default = default.removesuffix(".state").rstrip(".")  # NHL '94's ends in a stray dot.
        if default not in (state.stem for state in paths):
            raise RamcadeError(f"{path} names the state {default!r}, and there is no {default}.state beside it.")
    return sorted(paths, key=lambda state: state.stem != default)


def starting_states(folder: Path) -> list[Path]:
    """Return the states that load here. The Atari's are for another Stella, so its games begin at power-on."""
    return [] if console_of(folder.name) == "atari" else states(folder)
