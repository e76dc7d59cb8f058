"""Pictures to mp4, gif and png files."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.types import Bytes

MIME_TYPES = {".mp4": "video/mp4", ".gif": "image/gif"}
MP4_BRAND, GIF_COMMENT = b"rmcd", b"Drawn by ramcade"
SIGNATURES = {".mp4": b"avc1" + MP4_BRAND, ".gif": GIF_COMMENT, ".png": b"tEXtSoftware\0ramcade"}
"""Near the start of each file written here. They tell an earlier output from a user's own video or picture."""
GIF_RATE = 20
MAX_GIF_SECONDS = 120
MIN_HEIGHT = 400
"""Smaller pictures are doubled, since mp4 keeps colour at half the resolution."""


@dataclass(frozen=True)
class Video:
    data: bytes = field(repr=False)
    suffix: str
    seconds: float
    caption: str = ""
    path: Path | None = None
    drifted: bool = False
    """Whether a replay in it differed from its recording."""

    @property
    def uri(self) -> str:
        return f"data:{MIME_TYPES[self.suffix]};base64,{base64.b64encode(self.data).decode()}"

    def _repr_html_(self) -> str:
        """Shows in a notebook."""
        return f'<img src="{self.uri}">' if self.suffix == ".gif" else f'<video controls src="{self.uri}"></video>'


def video_suffix(out: PathLike | None) -> str:
    suffix = ".mp4" if out is None else Path(out).suffix.lower()
    if suffix not in MIME_TYPES:
        raise RamcadeError(f"Cannot tell what kind of video {out} is. End its name with .mp4 or .gif.")
    return suffix


def encode(pictures: Iterator[Bytes], rate: float, suffix: str) -> Video:
    first = next(pictures, None)
    if first is None:
        raise RamcadeError("The recording has no frames, so there is nothing to watch.")
    return (_mp4 if suffix == ".mp4" else _gif)(first, pictures, rate)


def save_png(path: Path, picture: Bytes) -> None:
    write_bytes(path, _png(picture))


def png_uri(picture: Bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(_png(picture)).decode()}"


def _png(picture: Bytes) -> bytes:
    (info := PngInfo()).add_text("Software", "ramcade")
    Image.fromarray(picture).save(buffer := io.BytesIO(), "png", pnginfo=info)
    return buffer.getvalue()


def _mp4(first: Bytes, rest: Iterator[Bytes], rate: float) -> Video:
    zoom = 2 if len(first) < MIN_HEIGHT else 1
    height, width = (side * zoom // 2 * 2 for side in first.shape[:2])
    buffer, frames = io.BytesIO(), 0
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(100), {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        for picture in chain([first], rest):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            container.mux(stream.encode(frame.reformat(width, height, "yuv420p", interpolation="POINT")))
            frames += 1
        container.mux(stream.encode())
    # Metadata goes at the end of an mp4, so the signature is the last compatible brand. Players skip unknown ones.
    return Video(buffer.getvalue().replace(b"avc1mp41", SIGNATURES[".mp4"], 1), ".mp4", frames / rate)


def _gif(first: Bytes, rest: Iterator[Bytes], rate: float) -> Video:
    every = max(1, round(rate / GIF_RATE))
    most = round(MAX_GIF_SECONDS * rate / every)
    kept = islice(chain([first], rest), 0, (most + 1) * every, every)
    images = [Image.fromarray(picture).quantize() for picture in kept]
    if len(images) > most:
        raise RamcadeError(f"A gif may last {MAX_GIF_SECONDS} seconds, and this is longer. Write an .mp4.")
    delay = 10 * round(100 * every / rate)  # a gif counts in hundredths of a second
    buffer = io.BytesIO()
    images[0].save(buffer, "gif", save_all=True, append_images=images[1:], duration=delay, loop=0, comment=GIF_COMMENT)
    return Video(buffer.getvalue(), ".gif", len(images) * delay / 1000)
