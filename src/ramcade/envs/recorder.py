"""The Recorder, which makes every Recording."""

from ramcade.envs.backend import Backend, Inputs
from ramcade.tasks.recording import Maker, Outcome, Recording, pack

CHECKSUM_FRAMES, CHECKSUM_STEPS = 60, 10
"""RAM is checksummed once both so many frames and so many steps have passed."""


class Recorder:
    """Collects the inputs and RAM checksums of one env's episode. Make it just after that env's reset."""

    def __init__(self, backend: Backend, env_id: int, seed: int, made_by: Maker) -> None:
        self._backend = backend
        self._env_id = env_id
        self._seed = seed
        self.made_by = made_by
        self._config = backend.task.config_for_start(backend.start_name(env_id))
        self._emulation = backend.emulation(env_id)
        self._noops = self._emulation.idle if self._emulation else 0
        self._interval = max(CHECKSUM_FRAMES, CHECKSUM_STEPS * backend.task.frame_skip)
        self.inputs: list[int] = [0] * self._noops
        """One for each frame, the no-op start included."""
        self.checksums: dict[int, int] = dict(self._emulation.checksums) if self._emulation else {}
        """The CRC-32 of RAM after so many frames."""
        self._next_checksum = self._interval

    @property
    def position(self) -> int:
        """How many frames the env has played. It is less than `len(inputs)` once the env has been rewound."""
        return self._noops + int(self._backend.frames[self._env_id])

    def add(self, inputs: Inputs) -> None:
        """Append the inputs, shape (frames,), that the backend has just played. A rewound env's are held already."""
        position = self.position
        if position > len(self.inputs):
            # An episode can end partway through a step, and the backend then leaves the remaining inputs unplayed.
            self.inputs += inputs[: position - len(self.inputs)].tolist()
        if position >= self._next_checksum:
            self._next_checksum = position + self._interval
            if (crc := self._backend.checksum(self._env_id)) is not None:
                self.checksums[position] = crc

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` frames, so that play can go on differently from there."""
        del self.inputs[length:]
        self.checksums = {frame: crc for frame, crc in self.checksums.items() if frame <= length}
        self._next_checksum = max(self.checksums, default=0) + self._interval

    def recording(self, outcome: Outcome | None = None, length: int | None = None) -> Recording:
        """Return the recording of the first `length` frames, or of all of them."""
        inputs = self.inputs[:length]
        emulation = None
        if self._emulation:
            checksums = {frame: crc for frame, crc in self.checksums.items() if frame <= len(inputs)}
            if self.position == len(inputs) and (crc := self._backend.checksum(self._env_id)) is not None:
                checksums.setdefault(len(inputs), crc)
            emulation = self._emulation.model_copy(update={"checksums": sorted(checksums.items())})
        return Recording(
            format=self._backend.task.recording_format,
            made_by=self.made_by,
            task=self._config,
            seed=self._seed,
            inputs=pack(inputs),
            emulation=emulation,
            outcome=outcome,
        )
