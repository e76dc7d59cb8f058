"""The window behind `render_mode="human"`."""

import time
from contextlib import suppress
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.types import Bytes

HEIGHT = 720
_REMEDY = "Use render_mode='rgb_array', or write a video with ramcade.watch."


class Window:
    """Opens when it is first shown a picture. Once a person closes it, it stays closed."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._label: Any = None
        self._shown_at = 0.0

    def show(self, picture: Bytes, seconds: float) -> None:
        """Show a picture, `seconds` after the one before."""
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
        height, width, _ = picture.shape
        with suppress(tkinter.TclError):
            ppm = b"P6 %d %d 255 " % (width, height) + picture.tobytes()
            # Tk drops a picture that Python no longer refers to.
            self._image = tkinter.PhotoImage(master=self._label, data=ppm).zoom(max(1, HEIGHT // height))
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
