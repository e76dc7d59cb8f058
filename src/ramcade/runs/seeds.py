"""Separate ranges of episode seeds, so that no policy is judged on an episode that trained it or chose it."""

from ramcade.errors import RamcadeError

MAX_EPISODES = 2**20
EVALUATION, VALIDATION, TRAINING, DEMONSTRATION = range(4)


def episode_seeds(purpose: int, seed: int, count: int) -> list[int]:
    if not 0 <= seed < 2**32 or not 1 <= count <= MAX_EPISODES:
        raise RamcadeError(f"Give a seed from 0 to 2**32 - 1 and 1 to {MAX_EPISODES:,} episodes, not {seed}, {count}.")
    first = (purpose * 2**32 + seed) * MAX_EPISODES
    return list(range(first, first + count))
