"""The files of an integration folder."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from ramcade.config import Model
from ramcade.errors import RamcadeError
from ramcade.files import read_json, read_text

TYPE = re.compile(r"(><|<>|>=|<=|[<>=|])([uidn])([1-8])")
"""Byte order, encoding and width."""

Number = Annotated[float, Field(strict=True)]  # stable-retro takes a number in quotes for 0


def _type(text: str) -> str:
    if not TYPE.fullmatch(text):
        raise ValueError(f"{text!r} is not a type. Give the order (< > = |), the kind (u i d n) and 1 to 8 bytes.")
    return text


def _first_of_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    first: dict[str, Any] = {}
    for key, value in pairs:
        first.setdefault(key, value)
    return first


class Part(Model):
    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Keep unknown keys, which stable-retro ignores and people use for notes. Take null for an absent value."""
        if data is None:
            return {}
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse a file as stable-retro's C++ does: the first of a repeated key wins, and trailing text is ignored."""
        text = read_text(path, "integration's file")
        try:
            data, _ = json.JSONDecoder(object_pairs_hook=_first_of_each).raw_decode(
                text, len(text) - len(text.lstrip())
            )
        except (ValueError, RecursionError) as error:
            raise RamcadeError(f"The integration's file {path} is not valid JSON: {error}. Correct it.") from None
        return cls.parse(data, str(path))


class Variable(Part):
    address: int = Field(strict=True)
    type: Annotated[str, AfterValidator(_type)]
    mask: int | None = Field(None, strict=True)


class Data(Part):
    info: dict[str, Variable]


class Measure(Part):
    measurement: str = ""
    op: str = ""
    reference: Number = 0
    reward: Number = 0
    penalty: Number = 0


class Reward(Part):
    variables: dict[str, Measure] = Field(default={})
    time: Measure | None = None
    script: str | None = None


class Done(Part):
    variables: dict[str, Measure] = Field(default={})
    nodes: dict[str, "Done"] = Field(default={})
    condition: str = "any"
    script: str | None = None


class Scenario(Part):
    reward: Reward = Reward()
    rewards: list[Reward] = Field(default=[])
    """One for each player."""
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


class Metadata(Part):
    default_state: str | None = None
    default_player_state: list[str] = Field(default=[])

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse the one file that stable-retro reads in Python, where the last of a repeated key wins."""
        return cls.parse(read_json(path, "integration's file"), str(path))


def member(folder: Path, name: str) -> Path:
    """The folder's file of this name, in any letter case: on Windows and macOS, stable-retro finds it so."""
    exact = folder / name
    if exact.exists() or not folder.is_dir():
        return exact
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == name.lower()), exact)


def hashes(folder: Path) -> list[str]:
    """Of the ROMs that an integration was made for."""
    if not (path := member(folder, "rom.sha")).is_file():
        return []
    found = read_text(path, "list of hashes").lower().split()
    if stray := [word for word in found if not re.fullmatch("[0-9a-f]{40}", word)]:
        raise RamcadeError(f"{path} holds {stray[0]!r:.60}. Put one SHA-1 on each line, and nothing else.")
    return found


def states(folder: Path) -> list[Path]:
    """The default comes first."""
    paths = [path for path in sorted(folder.glob("*.[sS][tT][aA][tT][eE]")) if not path.name.startswith("._")]
    metadata = Metadata.read(path) if (path := member(folder, "metadata.json")).is_file() else Metadata()
    default = next(iter(metadata.default_player_state), metadata.default_state)
    if default and (default := default.removesuffix(".state")) not in (state.stem for state in paths):
        raise RamcadeError(f"{path} names the state {default!r}, and there is no {default}.state beside it.")
    return sorted(paths, key=lambda state: state.stem != default)
