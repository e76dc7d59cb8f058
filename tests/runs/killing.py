"""Resume a run in a child process and kill it at a random moment, again and again.

The run saves after every iteration, so that many kills fall within a write. Forking saves the time of importing torch.
"""

import math
import os
import random
import signal
import sys
import time
import traceback
import warnings

import ramcade
from ramcade.runs import train as training
from ramcade.runs.trainer import Trainer


def train_until_killed(folder, pipe):
    save = Trainer.save

    def save_and_say(trainer, run):
        saved = save(trainer, run)
        os.write(pipe, b".")
        return saved

    Trainer.save = save_and_say
    try:
        ramcade.resume(folder, steps=10**9, quiet=True)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def main(folder, kills):
    warnings.simplefilter("error", ramcade.RamcadeWarning)  # as when a checkpoint is found damaged
    training.MAX_SAVING_SHARE = math.inf
    ramcade.resume(folder, steps=512, quiet=True)
    rng = random.Random(0)
    for _ in range(kills):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            train_until_killed(folder, writing)
        os.close(writing)
        assert os.read(reading, 1), "it did not go on"
        time.sleep(rng.uniform(0, 0.05))
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        os.close(reading)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
