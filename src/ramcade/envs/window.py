"""The Tk window of `render_mode="human"`."""

import time
from contextlib import suppress
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.types import Bytes

MAX_HEIGHT = 720
"""Frames are enlarged by the greatest whole factor that keeps them within this many pixels."""
_REMEDY = "Use render_mode='rgb_array', or write a video with ramcade.watch."


class Window:
    """Opens on the first frame. Once the user closes it, it stays closed."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._label: Any = None
        self._shown_at = 0.0

    def show(self, frame: Bytes, seconds: float) -> None:
        """Show an RGB frame, shape (height, width, 3), no sooner than `seconds` after the previous one."""
        try:
            import tkinter
        except ImportError as error:
            raise RamcadeError(f"A window needs tkinter, which this Python lacks. {_REMEDY}") from error
        if self._label is None:
            try:
                root = tkinter.Tk()
            except tkinter.TclError as error:
                raise RamcadeError(f"Cannot open a window: {error}. {_REMEDY}") from error
            root.title(self._title)
            self._label = tkinter.Label(root, borderwidth=0)
            self._label.pack()
        height, width, _ = frame.shape
        with suppress(tkinter.TclError):  # The user has closed the window.
            ppm = b"P6 %d %d 255 " % (width, height) + frame.tobytes()
            # Tk drops an image that Python no longer refers to.
            self._image = tkinter.PhotoImage(master=self._label, data=ppm).zoom(max(1, MAX_HEIGHT // height))
            self._label.configure(image=self._image)
            time.sleep(max(0, self._shown_at + seconds - time.monotonic()))
            self._shown_at = time.monotonic()
            self._label.update()

    def close(self) -> None:
        if self._label is not None:
            import tkinter

            with suppress(tkinter.TclError):
                self._label.master.destroy()
            self._label = None
