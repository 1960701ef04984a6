"""Agents side by side, kept at one step."""

import math
import time
from collections.abc import Sequence
from typing import Any

from dynaq.lab.script import Script
from dynaq.lab.track import Track
from dynaq.mdp.problem import Problem

#: Stretches of steps grow while one takes less than this.
STRETCH_SECONDS = 0.003


def seek(tracks: Sequence[Track], steps: int, seconds: float = math.inf) -> None:
    """Take all to the step `steps`, or to an earlier one if that would take over `seconds`."""
    if in_step(tracks) and tracks[0].now.steps == steps:
        return
    goal, size, deadline = max(steps - 1, 0), 1, time.perf_counter() + seconds
    for track in tracks:
        track.rewind(goal)
    while (least := min(track.now.steps for track in tracks)) < goal:
        began = time.perf_counter()
        if began > deadline:
            if any(track.now.steps > least for track in tracks):
                return  # Some are still catching up, so there is nothing to show.
            break
        for track in tracks:
            track.run_to(min(least + size, goal))
        size *= 4 if time.perf_counter() - began < STRETCH_SECONDS else 1
    for track in tracks if steps else ():
        track.step()


def in_step(tracks: Sequence[Track]) -> bool:
    steps = tracks[0].now.steps
    return all(track.now.steps == steps and (track.before or not steps) for track in tracks)


class Session:
    """One tab's run. It only saves work: a script and a step decide everything that is shown."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._given: Any = None
        self._script: Script | None = None

    def follow(self, given: Any) -> None:
        """Take up a script in JSON, and keep what it has in common with the last one."""
        if self._script and given == self._given:
            return
        script, old = Script.from_json(given), self._script
        problem: Problem = script.problem()
        spare, self._script = list(self.tracks), None
        if not old or (old.slip, old.gamma, old.seed) != (script.slip, script.gamma, script.seed):
            spare = []
        edits = set(script.layouts.items()) ^ set(old.layouts.items() if old else ())
        tracks = []
        for settings in script.agents:
            if track := next((each for each in spare if each.given == settings), None):
                spare.remove(track)
                if edits:
                    track.change_world(problem, min(edits)[0])
            tracks.append(track or Track(problem, settings, script.seed))
        self.tracks, self._given, self._script = tracks, given, script
