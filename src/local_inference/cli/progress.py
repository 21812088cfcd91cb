"""A progress bar for commands that may download, import or load a model."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from local_inference.cli.terminal import printable
from local_inference.system.progress import Progress, ProgressCallback, size_text

if TYPE_CHECKING:
    import rich.progress

_VERBS = {"download": "Downloading", "verify": "Checking", "import": "Importing", "quantize": "Quantizing"}


class _StageDisplay:
    """Shows each slow stage. It starts with the first, so a model that is already there costs no import of rich."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._titles: set[str] = set()

    def update(self, progress: Progress) -> None:
        if progress.stage not in _VERBS:
            self.close()
            return
        title = f"{_VERBS[progress.stage]} {printable(progress.name)}"
        if sys.stderr.isatty():
            self._draw(title, progress)
        elif title not in self._titles:
            print(title + (f" ({size_text(progress.total)})" if progress.total else ""), file=sys.stderr, flush=True)
            self._titles.add(title)

    def _draw(self, title: str, progress: Progress) -> None:
        from rich import console, table
        from rich import progress as bars

        if self._bar is None or title != self._bar.tasks[0].description:
            self.close()
            screen = console.Console(stderr=True)
            bar_width = screen.width // 6
            counts = [bars.DownloadColumn(binary_units=True), bars.TransferSpeedColumn(), bars.TimeRemainingColumn()]
            # The numbers keep their room in a narrow terminal; a long name gives way.
            name_column = table.Column(no_wrap=True, max_width=max(12, screen.width - bar_width - 37))
            self._bar = bars.Progress(
                bars.TextColumn("{task.description}", markup=False, table_column=name_column),
                bars.BarColumn(bar_width),
                *(counts if progress.total else [bars.TimeElapsedColumn()]),
                console=screen,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(title, total=progress.total or None, completed=progress.done)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=progress.done)

    def reset(self) -> None:
        self.close()
        self._titles.clear()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


# A terminal has room for one bar, whichever model reports to it.
_display = _StageDisplay()


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """Yields a `progress` callback that draws on standard error, or writes a line per stage if that is no terminal.

    A model keeps the callback for its projector. Another such block around its first image takes that bar away if
    the download fails.
    """
    try:
        yield _display.update
    finally:
        _display.reset()
