"""Writes the experiments' findings as the text of a game file."""

import textwrap
from itertools import groupby, product

import numpy as np
import tomlkit

from ramcade.drafts.branch_runner import DOWN, LEFT, RIGHT, UP, A, B, button_names
from ramcade.drafts.experiments import Findings
from ramcade.drafts.title_screen import pads_of_taps

WANTED_VARIABLES = ("x", "y", "score", "lives", "timer", "level")
MAX_FRAMES = 7200
COMMENT_WIDTH = 118


def list_missing(findings: Findings) -> list[str]:
    """Return the names of what the experiments looked for and did not find. Health stands in for lives."""
    found = set(findings.variables)
    if "health" in found:
        found.add("lives")
    missing = [name for name in WANTED_VARIABLES if name not in found]
    if findings.taps is None and findings.demo_start is None:
        missing.insert(0, "a way into play")
    return missing


def game_file_text(findings: Findings, title: str, sha1: str, rom: str, recording: str) -> str:
    """Return the text of a game file. `rom` and `recording`, which may hold the start, are paths from its folder."""
    sections = [
        _header(findings, title, sha1, rom),
        _actions(findings),
        _variables(findings),
        _episode(findings),
        _reward(findings),
        _start(findings, recording),
        _preset(findings),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _header(findings: Findings, title: str, sha1: str, rom: str) -> list[str]:
    summary = f"A draft by `ramcade new`, from {findings.frames:,} frames of experiments."
    if missing := list_missing(findings):
        summary += f" It did not find: {', '.join(missing)}."
    return [
        *_comment(summary),
        *_comment("Check each variable against the screen in `ramcade studio`."),
        "format = 1",
        f"title = {_toml_string(title)}",
        f'sha1 = ["{sha1}"]',
        f"rom = {_toml_string(rom)}",
        f'timing = "{findings.timing}"',
        "frame_skip = 6",
    ]


def _actions(findings: Findings) -> list[str]:
    if not findings.buttons:
        return []

    def optional(*buttons: int) -> list[int]:
        """Return no button, and each of these that does something."""
        return [0, *(button for button in buttons if button in findings.buttons)]

    def action_set(*groups: list[int]) -> str:
        """Return a TOML list of every combination of one button from each group."""
        return tomlkit.item([button_names(sum(combination)) for combination in product(*groups)]).as_string()

    lines = ["[actions]", *_comment(f"These changed the picture: {', '.join(map(button_names, findings.buttons))}.")]
    if findings.direction:
        reason = f"The game scrolls to the {button_names(findings.direction)}"
        if findings.run_button:
            reason += f", and {button_names(findings.run_button)} makes the player faster"
        lines += _comment(f"{reason}. A small action set is learned sooner.")
        others = [optional(button) for button in (B, A) if button != findings.run_button]
        lines.append(f"onward = {action_set([findings.direction | findings.run_button], *others)}")
    lines.append(f"useful = {action_set(optional(RIGHT, LEFT, UP, DOWN), optional(B), optional(A))}")
    return lines


def _variables(findings: Findings) -> list[str]:
    if not findings.variables:
        return []
    lines = ["[variables]"]
    for name, variable in findings.variables.items():
        lines += _comment(f"{variable.confidence.capitalize()} confidence. {' '.join(variable.evidence)}")
        lines.append(f'{name} = "{variable.expression}"')
    return lines


def _episode(findings: Findings) -> list[str]:
    lines = ["[episode]"]
    if "level" in findings.variables:
        lines.append('success = "change(level) > 0"')
    conditions = {"lives": "change(lives) < 0", "health": "health == 0"}
    if failures := [condition for name, condition in conditions.items() if name in findings.variables]:
        lines.append(f'failure = "{" or ".join(failures)}"')
    lines.append(f"max_frames = {MAX_FRAMES}")
    return lines


def _reward(findings: Findings) -> list[str]:
    variables = findings.variables
    has_reliable_score = "score" in variables and variables["score"].confidence != "low"
    terms = []
    if findings.direction:
        progress = "-x" if findings.direction == LEFT else "x"
        terms.append(f'progress = {{ record = "{progress}", weight = 0.01, max_jump = 30 }}')
    elif "x" in variables and "y" in variables and (findings.larger_than_screen or not has_reliable_score):
        terms.append('explore = { novelty = "cell", weight = 0.05 }')
    if "score" in variables:
        gain = findings.median_score_gain
        weight = (0.02 if findings.direction else 0.5) / gain
        terms.append(f'score = {{ gain = "score", weight = {weight:.2g}, max_jump = {100 * gain} }}')
    if "level" in variables:
        terms.append('level = { event = "success", weight = 5 }')
    if "lives" in variables or "health" in variables:
        terms.append('death = { event = "failure", weight = -0.5 }')
    if not terms:
        terms = [*_comment("Nothing better was found to reward."), 'explore = { novelty = "screen", weight = 0.05 }']
    return ["[rewards.default]", *terms]


def _start(findings: Findings, recording: str) -> list[str]:
    if findings.demo_start:
        return ["[starts.play]", f"recording = {_toml_string(recording)}", f"frame = {findings.demo_start.frame}"]
    if findings.taps is None:
        return _comment(
            "No taps of Start, A, B and Down led to play, so episodes begin at power-on. Play to the first level in "
            "`ramcade studio`, save a demonstration, and give it to `ramcade new` as --demos."
        )
    script = []
    for pad, frames in groupby(pads_of_taps(np.array([findings.taps]))[0].tolist()):
        hold = f'hold = "{button_names(pad)}", ' if pad else ""
        script.append(f"    {{ {hold}frames = {len(list(frames))} }},")
    return ["[starts.play]", *_comment("After this, the directions moved something."), "script = [", *script, "]"]


def _preset(findings: Findings) -> list[str]:
    lines = ["[presets.default]"]
    if findings.direction:
        lines.append("patience = 600  # An episode is truncated after so many frames with no positive reward.")
    # Where the player can turn back, a greedy policy may walk to and fro for ever.
    rule = "greedy" if findings.direction else "sampled"
    lines.append(f'ppo = {{ entropy = 0.02, rule = "{rule}" }}')
    return lines


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")


def _toml_string(text: str) -> str:
    """Return text as a quoted TOML string. A file's name may hold surrogates, which are replaced."""
    return tomlkit.item(text.encode(errors="replace").decode()).as_string()
