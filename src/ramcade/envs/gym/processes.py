"""A Gymnasium env in a worker process, for an env of which a process can hold only one instance."""

from typing import Any

from ramcade.envs.gym.instance import Instance
from ramcade.envs.gym.make import install_creator, make_instance, pickled_creator
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.gym import GymTask
from ramcade.workers import WorkerProcess


class InstanceProcess(WorkerProcess):
    """Calls the methods of an Instance in a worker."""

    def __init__(self, task: GymTask, render_mode: str | None) -> None:
        super().__init__(task.name, _open_instance, task.config, pickled_creator(task), render_mode)


def _open_instance(config: TaskConfig, creator: Any, render_mode: str | None) -> Instance:
    install_creator(config, creator)
    return Instance(make_instance(GymTask.resolve(config), render_mode))
