"""The scripted plays that win cavern."""

from pathlib import Path

from ramcade.games.game import parse_buttons


def winning_play(mode):
    """One pad byte for each frame."""
    lines = (Path(__file__).parent / f"cavern_{mode}.txt").read_text().splitlines()[1:]
    return [parse_buttons(buttons) for frames, buttons in map(str.split, lines) for _ in range(int(frames))]
