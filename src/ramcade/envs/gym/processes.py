"""A Gymnasium env in a worker process, for an env of which a process can hold only one instance.

The worker is a fresh interpreter that runs this module, so the caller's script is not imported again. Requests and
replies are pickles on its standard input and output.
"""

import os
import pickle
import sys
from contextlib import suppress
from typing import Any

from ramcade.envs.gym.instance import Instance
from ramcade.envs.gym.make import install_creator, make_instance, pickled_creator
from ramcade.errors import RamcadeError, wrap_user_errors
from ramcade.parallel import start_worker_process
from ramcade.tasks.gym import GymTask


class InstanceProcess:
    """Calls the methods of an Instance in a worker. With `send` and `receive` apart, workers run in parallel."""

    def __init__(self, task: GymTask, render_mode: str | None) -> None:
        creator = pickled_creator(task)
        self._game = task.name
        self._unanswered = 0
        self._process = start_worker_process(__name__)
        self.send("", task.config, creator, render_mode)

    def send(self, method: str, *arguments: Any) -> None:
        assert self._process.stdin
        self._unanswered += 1
        with suppress(OSError):  # `receive` reports a process that has died.
            self._process.stdin.write(pickle.dumps((method, arguments)))
            self._process.stdin.flush()

    def receive(self) -> Any:
        """Return the result of the latest request, or raise the first error among those not yet answered."""
        assert self._process.stdout
        result = None
        while self._unanswered:
            self._unanswered -= 1
            try:
                result, problem = pickle.load(self._process.stdout)
            except EOFError:
                problem = f"The process of {self._game} ended with status {self._process.wait()}."
            if problem:
                raise RamcadeError(problem)
        return result

    def __getattr__(self, method: str) -> Any:
        def call(*arguments: Any) -> Any:
            self.send(method, *arguments)
            return self.receive()

        return call

    def close(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes its pipes, and waits for it.
            pass


def _serve() -> None:
    """Run the worker's main loop, until its input closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an env prints must not be read as a reply.
    instance: Instance | None = None
    try:
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                with wrap_user_errors("The env's process"):
                    if method:
                        reply = pickle.dumps((getattr(instance, method)(*arguments), ""))
                    else:
                        config, creator, render_mode = arguments
                        install_creator(config, creator)
                        instance = Instance(make_instance(GymTask.resolve(config), render_mode))
                        reply = pickle.dumps((None, ""))
            except RamcadeError as error:
                reply = pickle.dumps((None, str(error)))
            replies.write(reply)
            replies.flush()
    finally:
        if instance:
            instance.close()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
