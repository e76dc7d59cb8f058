"""A contact sheet: frames of an episode with the game file's variables written under them, to check by eye."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.types import Bytes

COLUMNS, ROWS = 4, 3
WIDTH, HEIGHT = 256, 240
"""Of a frame. A smaller screen is enlarged to fit."""
GAP = 6
BACKGROUND = "#333"
FONT_SIZE = 13
LINE_LENGTH = 38
"""In characters."""
CAPTION_HEIGHT = 70


def draw_contact_sheet(recording: Recording, name: str, mark_position: bool) -> Bytes:
    """Return an RGB picture of evenly spaced frames, from the first to the last. `name` is that of the recording."""
    frames = np.linspace(1, max(recording.length, 1), COLUMNS * ROWS).round().astype(int).tolist()
    width, height = WIDTH + GAP, HEIGHT + CAPTION_HEIGHT
    sheet = Image.new("RGB", (COLUMNS * width - GAP, ROWS * height), BACKGROUND)
    font = ImageFont.load_default(FONT_SIZE)
    with make_env(resolve_recording(recording).without_observations(), threads=1) as envs:
        for frame, _ in enumerate(replay(recording, envs, frame_by_frame=True)):
            if frame not in frames:
                continue
            variables = {key: int(values[0]) for key, values in envs.backend.variables().items()}
            picture = Image.fromarray(envs.backend.render(0))
            if mark_position and {"x", "y"} <= variables.keys():
                x, y = variables["x"], variables["y"]
                ImageDraw.Draw(picture).ellipse((x - 4, y - 4, x + 4, y + 4), outline="magenta", width=2)
            heading = f"frame {frame}"
            if frame == 1:
                heading += f" of {name}"
            elif frame == recording.length and recording.outcome:
                heading += f": {recording.outcome.ending}"
            values = textwrap.fill("  ".join(f"{key}={value}" for key, value in variables.items()), LINE_LENGTH)

            row, column = divmod(frames.index(frame), COLUMNS)
            sheet.paste(
                ImageOps.contain(picture, (WIDTH, HEIGHT), Image.Resampling.NEAREST), (column * width, row * height)
            )
            corner = (column * width + 2, row * height + HEIGHT + 2)
            ImageDraw.Draw(sheet).text(corner, f"{heading}\n{values}", font=font)
    return np.asarray(sheet)
