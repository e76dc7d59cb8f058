"""Timing a short trial of a run, so that its schedule can be fitted to its time limit before it begins."""

from contextlib import ExitStack
from statistics import median

from ramcade.runs.config import RunConfig
from ramcade.runs.scaling import Speed
from ramcade.runs.trainer import Trainer

TRIAL_SHARE, MAX_TRIAL_SECONDS = 0.02, 5.0
"""The trial takes this share of the run's time, up to so many seconds."""
MIN_ITERATIONS = 6
LEARNING_SHARE = 0.9
"""Of a run's time. Validation, checkpoints and any search take the rest."""


def measure_speed(config: RunConfig) -> Speed:
    """Train a little, throw the result away, and return the speed that the whole run can be expected to have."""
    run = config.run
    seconds = min(60 * TRIAL_SHARE * (run.minutes or run.core_minutes or 0), MAX_TRIAL_SECONDS)
    speeds: list[Speed] = []
    with ExitStack() as cleanup:
        trainer = Trainer(
            config.replace(run=run.replace(search_frames=0, scripted_demos=None, callback=None)), [], cleanup
        )
        trainer.play_and_learn()  # It compiles, and may play two rollouts.
        clock = trainer.clock
        clock.start()
        while clock.seconds < seconds or len(speeds) < MIN_ITERATIONS:
            steps_before = trainer.steps
            trainer.play_and_learn()
            clock.lap()
            steps = trainer.steps - steps_before
            speeds.append(Speed(steps / clock.lap_seconds, steps / max(clock.lap_core_seconds, clock.lap_seconds / 2)))
    later = speeds[len(speeds) // 2 :]  # By then more of the game has been translated.
    return Speed(*(LEARNING_SHARE * median(column) for column in zip(*later, strict=True)))
