"""Time the steps of a run."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self.laps_s: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, name: str) -> None:
        """Give `name` the time since the last lap."""
        start, self._last = self._last, time.perf_counter()
        self.laps_s[name] = round(self._last - start, 3)
