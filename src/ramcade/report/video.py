"""Encoding RGB frames as mp4, gif and png files, and an mp4's sound."""

import base64
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ramcade.consoles.base import SAMPLE_RATE
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.types import Bytes, Samples

MIME_TYPES = {".mp4": "video/mp4", ".gif": "image/gif"}
MP4_BRAND = b"rmcd"
GIF_COMMENT = b"Drawn by ramcade"
SIGNATURES = {".mp4": b"avc1" + MP4_BRAND, ".gif": GIF_COMMENT, ".png": b"tEXtSoftware\0ramcade"}
"""The bytes near the start of each file written here, which tell an earlier output from a user's own file."""
SOUND_BIT_RATE = 96_000
GIF_FPS = 20
MAX_GIF_SECONDS = 120
MIN_HEIGHT = 400
"""Smaller frames are doubled in size, since mp4 stores colour at half the resolution."""


@dataclass(frozen=True)
class Video:
    """An encoded video, as `watch` returns it. It shows inline in a notebook."""

    data: bytes = field(repr=False)
    suffix: str
    seconds: float
    caption: str = ""
    path: Path | None = None
    drifted: bool = False
    """Whether a replay in it differed from its recording."""

    @property
    def uri(self) -> str:
        return data_uri(MIME_TYPES[self.suffix], self.data)

    def _repr_html_(self) -> str:
        return f'<img src="{self.uri}">' if self.suffix == ".gif" else f'<video controls src="{self.uri}"></video>'


def video_suffix(out: PathLike | None) -> str:
    """Return the format that a file's name asks for, `.mp4` or `.gif`, or refuse the name."""
    suffix = ".mp4" if out is None else Path(out).suffix.lower()
    if suffix not in MIME_TYPES:
        raise RamcadeError(f"Cannot tell what kind of video {out} is. End its name with .mp4 or .gif.")
    return suffix


def encode(frames: Iterator[Bytes], fps: float, suffix: str, sound: Iterable[Samples] = ()) -> Video:
    """Return RGB frames, each of shape (height, width, 3), as an `.mp4` with `sound`, or as a `.gif`."""
    first = next(frames, None)
    if first is None:
        raise RamcadeError("The recording has no frames, so there is nothing to watch.")
    if suffix == ".mp4":
        return _encode_mp4(first, frames, fps, iter(sound))
    return _encode_gif(chain([first], frames), fps)


def save_png(path: Path, image: Bytes) -> None:
    write_bytes(path, _encode_png(image))


def png_uri(image: Bytes) -> str:
    return data_uri("image/png", _encode_png(image))


def data_uri(mime_type: str, data: bytes) -> str:
    """Return a URI that embeds the data in a page."""
    return f"data:{mime_type};base64,{base64.b64encode(data).decode()}"


def _encode_png(image: Bytes) -> bytes:
    info = PngInfo()
    info.add_text("Software", "ramcade")
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "png", pnginfo=info)
    return buffer.getvalue()


def _encode_mp4(first: Bytes, rest: Iterator[Bytes], fps: float, sound: Iterator[Samples]) -> Video:
    zoom = 2 if len(first) < MIN_HEIGHT else 1
    height, width = (side * zoom // 2 * 2 for side in first.shape[:2])  # yuv420p needs even sides.
    buffer = io.BytesIO()
    num_frames = 0
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(100), {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = height, width
        stream.pix_fmt = "yuv420p"
        track = _SoundTrack(container, sound)
        for pixels in chain([first], rest):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            container.mux(stream.encode(frame.reformat(width, height, "yuv420p", interpolation="POINT")))
            num_frames += 1
            track.encode_until(num_frames / fps)
        container.mux(stream.encode())
        track.finish()
    # Metadata goes at the end of an mp4, so the signature is the last compatible brand. Players skip unknown ones.
    return Video(buffer.getvalue().replace(b"avc1mp41", SIGNATURES[".mp4"], 1), ".mp4", num_frames / fps)


class _SoundTrack:
    """Encodes sound in step with the picture, so that it is never held whole. With none, it adds no track."""

    def __init__(self, container: av.container.OutputContainer, sound: Iterator[Samples]) -> None:
        self._container = container
        self._sound = sound
        self._next_chunk = next(sound, None)
        self._num_samples = 0
        self._stream = None
        if self._next_chunk is not None:
            self._stream = container.add_stream("aac", SAMPLE_RATE, layout="mono", bit_rate=SOUND_BIT_RATE)

    def encode_until(self, seconds: float) -> None:
        while self._stream and self._next_chunk is not None and self._num_samples < seconds * SAMPLE_RATE:
            frame = av.AudioFrame.from_ndarray(self._next_chunk[None], format="s16", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            frame.pts = self._num_samples
            self._container.mux(self._stream.encode(frame))
            self._num_samples += frame.samples
            self._next_chunk = next(self._sound, None)

    def finish(self) -> None:
        if self._stream:
            self._container.mux(self._stream.encode())


def _encode_gif(frames: Iterator[Bytes], fps: float) -> Video:
    stride = max(1, round(fps / GIF_FPS))
    max_images = round(MAX_GIF_SECONDS * fps / stride)
    kept = islice(frames, 0, (max_images + 1) * stride, stride)
    images = [Image.fromarray(frame).quantize() for frame in kept]
    if len(images) > max_images:
        raise RamcadeError(f"A gif may last {MAX_GIF_SECONDS} seconds, and this is longer. Write an .mp4.")
    delay_ms = 10 * round(100 * stride / fps)  # A gif counts in hundredths of a second.
    buffer = io.BytesIO()
    first, *rest = images
    first.save(buffer, "gif", save_all=True, append_images=rest, duration=delay_ms, loop=0, comment=GIF_COMMENT)
    return Video(buffer.getvalue(), ".gif", len(images) * delay_ms / 1000)
