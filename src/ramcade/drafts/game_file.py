"""Writes the experiments' findings as the text of a game file."""

import keyword
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import tomlkit

from ramcade.consoles.specs import CONSOLES
from ramcade.drafts.actions import PRESS_FRAMES
from ramcade.drafts.branch_runner import LEFT, A, B, button_names
from ramcade.drafts.experiments import Findings
from ramcade.drafts.hardware import Hardware
from ramcade.games.labels import Labels
from ramcade.games.rules.compiler import RESERVED
from ramcade.games.schema import ScriptStep, Start
from ramcade.log import printable
from ramcade.types import Bytes, Indices

WANTED_VARIABLES = ("x", "y", "score", "lives", "timer", "level")
STAND_INS = {"health": "lives", "misses": "lives", "counter": "score", "room": "level"}
MAX_FRAMES = 7200
COMMENT_WIDTH = 118


@dataclass(frozen=True)
class Header:
    """What a game file says of its ROM. The paths are from the file's folder."""

    title: str
    sha1: str
    rom: str
    hardware: Hardware
    timing: str
    label_files: list[str]


def list_missing(findings: Findings, start: Start | None) -> list[str]:
    """Return the names of what the experiments looked for and did not find."""
    found = {STAND_INS.get(name, name) for name in findings.variables}
    missing = [name for name in WANTED_VARIABLES if name not in found]
    return missing if start else ["a way into play", *missing]


def script_of(pads: Bytes) -> list[ScriptStep]:
    """Return the steps of a start's script that press these buttons, one entry for each frame."""
    runs = [(pad, len(list(frames))) for pad, frames in groupby(pads.tolist())]
    return [ScriptStep(hold=button_names(pad) if pad else "", frames=frames) for pad, frames in runs]


def game_file_text(header: Header, findings: Findings, start: Start | None, labels: Labels, notes: list[str]) -> str:
    """Return the text of a game file, which begins with `notes` as comments."""
    sections = [
        [*(line for note in notes for line in _comment(note)), *_header(header, findings)],
        _actions(findings),
        _variables(findings, labels, header.hardware.addresses),
        _position(findings, *CONSOLES[header.hardware.console].screen_size),
        _episode(findings, labels, header.hardware.addresses),
        _reward(findings),
        _start(start),
        _preset(findings),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def with_labels(expression: str, labels: Labels, taken: set[str]) -> str:
    """Return an expression with a label in place of each address that has one, unless its name is `taken`."""
    usable = [name for name in labels if name not in taken and name.isidentifier() and not keyword.iskeyword(name)]
    names = {min(labels[name]): name for name in sorted(usable, reverse=True) if len(labels[name]) == 1}
    return re.sub(r"0x[0-9A-F]+", lambda match: names.get(int(match[0], 16), match[0]), expression)


def _header(header: Header, findings: Findings) -> list[str]:
    lines = [
        "format = 1",
        f"title = {_toml(header.title)}",
        f'sha1 = ["{header.sha1}"]',
        f"rom = {_toml(header.rom)}",
        f'timing = "{header.timing}"' if header.hardware.console == "nes" else f'console = "{header.hardware.console}"',
        f"frame_skip = {findings.frame_skip}",
    ]
    if findings.actions and findings.actions.buttons and findings.actions.only_presses_count:
        lines.append(f"press_frames = {PRESS_FRAMES}  # Holding a button does no more than pressing it.")
    if header.label_files:
        lines.append(f"label_files = [{', '.join(map(_toml, header.label_files))}]")
    return lines


def _actions(findings: Findings) -> list[str]:
    tried = findings.actions
    if not tried or not tried.buttons:
        return []

    def listed(button_sets: list[int]) -> str:
        return tomlkit.item([button_names(each) for each in button_sets]).as_string()

    lines = ["[actions]", *_comment(f"These changed the picture: {', '.join(map(button_names, tried.buttons))}.")]
    if findings.is_linear:
        reason = f"The game scrolls to the {button_names(findings.direction)}"
        if findings.run_button:
            reason += f", and {button_names(findings.run_button)} makes the player faster"
        lines += _comment(f"{reason}. A small action set is learned sooner.")
        others = [(0, button) for button in (B, A) if button in tried.buttons and button != findings.run_button]
        onward = [sum(each) for each in product([findings.direction | findings.run_button], *others)]
        lines.append(f"onward = {listed(onward)}")
    lines.append(f"useful = {listed(tried.button_sets)}")
    return lines


def _variables(findings: Findings, labels: Labels, addresses: Indices) -> list[str]:
    if not findings.variables:
        return []
    lines = ["[variables]"]
    for name, variable in findings.variables.items():
        lines += _comment(f"{variable.confidence.capitalize()} confidence. {' '.join(variable.evidence)}")
        taken = {*findings.variables, *RESERVED} - {name}
        lines.append(f'{_key(name)} = "{with_labels(variable.expression(addresses), labels, taken)}"')
    return lines


def _position(findings: Findings, width: int, height: int) -> list[str]:
    names = findings.variables.keys()
    if {"x", "y"} <= names:
        return ["[position]", 'x = "x"', 'y = "y"', 'map = "room"'] if "room" in names else []
    if names.isdisjoint("xy") or findings.larger_than_screen:
        return []
    return [
        *_comment("Only one coordinate is known, so the scene spans the screen along the other."),
        "[position]",
        'x = "x"' if "x" in names else f"x = {width // 2}",
        'y = "y"' if "y" in names else f"y = {height // 2}",
        "camera = [0, 0]",
    ]


def _episode(findings: Findings, labels: Labels, addresses: Indices) -> list[str]:
    lines = ["[episode]"]
    if findings.direction and "level" in findings.variables:
        lines.append('success = "change(level) > 0"')
    if failure := findings.failure.expression(addresses):
        lines += _comment(findings.failure.evidence)
        lines.append(f'failure = "{with_labels(failure, labels, {*findings.variables, *RESERVED})}"')
    lines.append(f"max_frames = {MAX_FRAMES}")
    return lines


def _reward(findings: Findings) -> list[str]:
    variables = findings.variables
    terms = [*_travel_terms(findings), *_counter_terms(findings)]
    counters = findings.progress.values()
    is_sparse = not (findings.direction or findings.scroll) and sum(each.per_episode for each in counters) < 1
    is_doubtful = bool(counters) and all(each.variable.confidence == "low" for each in counters)
    has_space = findings.larger_than_screen or "room" in variables
    if (is_sparse or is_doubtful) and findings.idling_loses:
        terms.append("survival = { value = 1, weight = 0.002 }")
    if (has_space and not findings.is_linear) or (is_sparse and not findings.idling_loses):
        terms += _novelty_terms(findings)

    if "health" in variables:
        terms.append('hurt = { event = "change(health) < 0", weight = -0.2 }')
    if "misses" in variables:
        terms.append('miss = { gain = "misses", weight = -0.5 }')
    if findings.failure.is_known:
        terms.append('death = { event = "failure", weight = -0.5 }')
    return ["[rewards.default]", *terms]


def _travel_terms(findings: Findings) -> Iterator[str]:
    if findings.direction:
        along = "-x" if findings.direction == LEFT else "x"
        yield f'progress = {{ record = "{along}", weight = 0.01, max_jump = 30 }}'
        if "level" in findings.variables:
            yield 'level = { event = "success", weight = 5 }'
    elif findings.scroll:
        sign, wrap = findings.scroll
        along = "scroll" if sign > 0 else "-scroll"
        yield f'progress = {{ record = "{along}", wrap = {wrap}, weight = 0.01, max_jump = 30 }}'


def _counter_terms(findings: Findings) -> Iterator[str]:
    for name, each in findings.progress.items():
        weight = (0.02 if findings.is_linear else 0.5) / each.typical_gain
        if not each.is_displayed:  # It may be anything, so it is not rewarded for returning to where it has been.
            counter = name if each.sign > 0 else f"-{name}"
            yield f'{name} = {{ record = "{counter}", weight = {weight:.2g}, max_jump = 4 }}'
        elif name == "score" or not findings.is_linear:
            yield f'{name} = {{ gain = "{name}", weight = {weight:.2g}, max_jump = {100 * each.typical_gain} }}'


def _novelty_terms(findings: Findings) -> Iterator[str]:
    """Yield the exploration bonuses. Where there are points to earn, they are small, and only help to find those."""
    scale = 0.2 if findings.progress else 1
    size = 32 if findings.larger_than_screen else 16
    cell = [f"{axis} // {size}" for axis in "xy" if axis in findings.variables]
    if "room" in findings.variables:
        yield f'rooms = {{ novelty = ["room"], weight = {0.5 * scale:.2g} }}'
    if not cell:
        yield f'explore = {{ novelty = "screen", weight = {0.05 * scale:.2g} }}'
        return
    if "room" in findings.variables:
        cell.insert(0, "room")
    yield f"explore = {{ novelty = {tomlkit.item(cell).as_string()}, weight = {0.03 * scale:.2g} }}"


def _start(start: Start | None) -> list[str]:
    if start is None:
        return _comment("No way into play was found, so episodes begin at power-on. See docs/new-game.md.")
    keys = start.model_dump(exclude_defaults=True)
    script = keys.pop("script", [])
    lines = ["[starts.play]", *(f"{key} = {_toml(value)}" for key, value in keys.items())]
    if script:
        lines += ["script = [", *(f"    {_toml(step)}," for step in script), "]"]
    return lines


def _preset(findings: Findings) -> list[str]:
    lines = ["[presets.default]"]
    if findings.direction:
        lines.append("patience = 600  # An episode is truncated after so many frames with no positive reward.")
    # Where the player can turn back, a greedy policy may walk to and fro for ever.
    rule = "greedy" if findings.is_linear else "sampled"
    lines.append(f'ppo = {{ entropy = 0.02, rule = "{rule}" }}')
    return lines


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(text), COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _toml(value: Any) -> str:
    """Return a value as TOML, on one line. A file's name may hold surrogates, which are replaced."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(each)}' for key, each in value.items())} }}"
    text: str = tomlkit.item(value.encode(errors="replace").decode() if isinstance(value, str) else value).as_string()
    return text
