"""The WorkerPool, which gives a sweep's runs to its workers."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.runs.run import Run
from ramcade.sweeps.job import Job
from ramcade.sweeps.worker import Worker
from ramcade.tasks import user_code
from ramcade.tasks.approval import check_approved

Say = Callable[[str], None]


class WorkerPool:
    def __init__(self, workers: list[Worker], threads: ThreadPoolExecutor, episodes: int) -> None:
        self.idle = list(workers)
        self.busy: dict[Future[str], tuple[Worker, Path]] = {}
        self._threads = threads
        self._episodes = episodes

    def start(self, folder: Path, job: Job, share: float | None = None) -> None:
        """Have an idle worker create a job's run if need be, and do `finish_run`."""
        worker = self.idle.pop()
        self.busy[self._threads.submit(self._run_job, worker, folder, job, share)] = worker, folder

    def wait(self) -> Iterator[tuple[str, str]]:
        """Wait a moment, and yield the name of each run that has ended, with what went wrong or ""."""
        # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
        for future in wait(self.busy, timeout=1, return_when=FIRST_COMPLETED).done:
            worker, folder = self.busy.pop(future)
            self.idle.append(worker)
            yield folder.name, future.result()

    def _run_job(self, worker: Worker, folder: Path, job: Job, share: float | None) -> str:
        try:
            job.create_run(folder)
            config = Run.open(folder).config
            check_approved(config.task)
            for reference in config.code:
                user_code.check_approved(reference)
            return worker.finish(folder, self._episodes, share)
        except RamcadeError as error:
            return str(error)
        except OSError as error:
            return f"Cannot use {error.filename or folder}: {error.strerror}."


@contextmanager
def worker_pool(workers: list[Worker], episodes: int, say: Say) -> Iterator[WorkerPool]:
    """Yield a pool of these workers. On leaving, each saves its run and is closed."""
    with ExitStack() as cleanup:
        # On exit, in this order: the workers are told to stop, their threads are joined, and they are closed.
        for worker in workers:
            cleanup.callback(worker.close)
        threads = cleanup.enter_context(ThreadPoolExecutor(len(workers) or 1))
        for worker in workers:
            cleanup.callback(worker.stop)
        try:
            yield WorkerPool(workers, threads, episodes)
        except KeyboardInterrupt:
            say("Saving the runs under way. The same command goes on from here.")
            raise
