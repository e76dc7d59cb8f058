"""Findings as the text of a game file."""

import textwrap
from itertools import groupby, product

import tomlkit

from ramcade.drafts.bench import DOWN, LEFT, RIGHT, UP, A, B, spelt
from ramcade.drafts.entering import BEAT, PRESS
from ramcade.drafts.investigating import Findings

SOUGHT = ("x", "y", "score", "lives", "timer", "level")
MAX_FRAMES = 7200


def missing(found: Findings) -> list[str]:
    have = {*found.variables, *["lives"] * ("health" in found.variables)}
    entered = found.taps is not None or found.moment is not None
    return ["a way into play"] * (not entered) + [name for name in SOUGHT if name not in have]


def game_file(found: Findings, title: str, sha1: str, rom: str, recording: str) -> str:
    """Return the text of a game file. `rom` and `recording`, which may hold the start, are paths from its folder."""
    lacking = f" It did not find: {', '.join(missing(found))}." * bool(missing(found))
    head = _comment(f"A draft by `ramcade new`, from {found.frames:,} frames of experiments.{lacking}")
    head += _comment("Check each variable against the screen in `ramcade studio`.")
    head += ["format = 1", f"title = {_text(title)}", f'sha1 = ["{sha1}"]', f"rom = {_text(rom)}"]
    head += [f'timing = "{found.timing}"', "frame_skip = 6"]
    parts = [
        head,
        _actions(found),
        _variables(found),
        _episode(found),
        _reward(found),
        _start(found, recording),
        _preset(found),
    ]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _actions(found: Findings) -> list[str]:
    if not (useful := found.buttons):
        return []

    def choices(*buttons: int) -> list[int]:
        return [0, *(button for button in buttons if button in useful)]

    def listed(*groups: list[int]) -> str:
        return tomlkit.item([spelt(sum(each)) for each in product(*groups)]).as_string()

    lines = ["[actions]", *_comment(f"These changed the picture: {', '.join(map(spelt, useful))}.")]
    if found.way:
        running = f", and {spelt(found.run_button)} makes the player faster" * bool(found.run_button)
        lines += _comment(f"The world goes on to the {spelt(found.way)}{running}. Few actions are learned sooner.")
        others = [choices(button) for button in (B, A) if button != found.run_button]
        lines.append(f"onward = {listed([found.way | found.run_button], *others)}")
    return [*lines, f"useful = {listed(choices(RIGHT, LEFT, UP, DOWN), choices(B), choices(A))}"]


def _variables(found: Findings) -> list[str]:
    lines = []
    for name, number in found.variables.items():
        lines += _comment(f"{number.confidence.capitalize()} confidence. {' '.join(number.evidence)}")
        lines.append(f'{name} = "{number.expression}"')
    return ["[variables]", *lines] if lines else []


def _episode(found: Findings) -> list[str]:
    lines = ["[episode]", *['success = "change(level) > 0"'] * ("level" in found.variables)]
    endings = {"lives": "change(lives) < 0", "health": "health == 0"}
    if failures := [condition for name, condition in endings.items() if name in found.variables]:
        lines.append(f'failure = "{" or ".join(failures)}"')
    return [*lines, f"max_frames = {MAX_FRAMES}"]


def _reward(found: Findings) -> list[str]:
    have, terms = found.variables, []
    if found.way:
        terms.append(f'progress = {{ record = "{"-" * (found.way == LEFT)}x", weight = 0.01, max_jump = 30 }}')
    elif {"x", "y"} <= have.keys() and (found.rooms or "score" not in have or have["score"].confidence == "low"):
        terms.append('explore = { novelty = "cell", weight = 0.05 }')
    if "score" in have:
        weight = (0.02 if found.way else 0.5) / found.usual_gain
        terms.append(f'score = {{ gain = "score", weight = {weight:.2g}, max_jump = {100 * found.usual_gain} }}')
    if "level" in have:
        terms.append('level = { event = "success", weight = 5 }')
    if have.keys() & {"lives", "health"}:
        terms.append('death = { event = "failure", weight = -0.5 }')
    if not terms:
        terms += [*_comment("Nothing better was found to pay for."), 'explore = { novelty = "screen", weight = 0.05 }']
    return ["[rewards.default]", *terms]


def _start(found: Findings, recording: str) -> list[str]:
    if found.moment:
        return ["[starts.play]", f"recording = {_text(recording)}", f"frame = {found.moment[1]}"]
    if found.taps is None:
        advice = "Play to the first level in `ramcade studio`, save the play, and give it to `ramcade new` as --demos."
        return _comment(f"No taps of Start, A, B and Down led to play, so episodes begin at power-on. {advice}")
    pads = [pad for tap in found.taps for pad in [tap] * PRESS + [0] * (BEAT - PRESS)]
    steps = [(f'hold = "{spelt(pad)}", ' * bool(pad), len(list(run))) for pad, run in groupby(pads)]
    script = [f"    {{ {hold}frames = {frames} }}," for hold, frames in steps]
    return ["[starts.play]", *_comment("After this, the directions moved something."), "script = [", *script, "]"]


def _preset(found: Findings) -> list[str]:
    """Where the player can turn back, a greedy policy may pace for ever."""
    patience = ["patience = 600  # An episode that goes unpaid for so many frames is cut."] * bool(found.way)
    rule = "greedy" if found.way else "sampled"
    return ["[presets.default]", *patience, f'ppo = {{ batch_size = 512, entropy = 0.02, rule = "{rule}" }}']


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def _text(text: str) -> str:
    return tomlkit.item(text.encode(errors="replace").decode()).as_string()
