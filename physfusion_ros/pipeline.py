"""The one way from sensors to objects. The node, the command line and the benchmark all call it."""

from itertools import count

import numpy as np

from physfusion_ros.result import Obstacles, Result
from physfusion_ros.runtime.engine import Engine, no_memory
from physfusion_ros.runtime.sessions import open_session
from physfusion_ros.runtime.weights import weights_for
from physfusion_ros.sensing.cloud import gather
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.reckoning import Reckoning
from physfusion_ros.sensing.view import View, water_level_m
from physfusion_ros.settings import Settings
from physfusion_ros.stopwatch import Stopwatch
from physfusion_ros.tracking import report
from physfusion_ros.tracking.lookout import Lookout
from physfusion_ros.tracking.shore import Shore
from physfusion_ros.tracking.sightings import sight
from physfusion_ros.tracking.tracker import NAMING_SCORE, TRACKED_SCORE, Tracker


class Pipeline:
    """PhysFusion with its temporal state and its tracks. `settings` may be replaced between steps."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        weights = weights_for(self.settings)
        self.config, self.class_names = weights.about.config, weights.about.class_names
        self.engine = Engine(open_session(weights, self.settings.runtime), self.config)
        self.stopwatch = Stopwatch()
        self._ids = count(1)
        self.reset()

    def reset(self) -> None:
        """Forget the past. Ids are never used again."""
        self.engine.reset()
        self._reckoning = Reckoning(self.settings.tracking.compensate)
        self._tracker = Tracker(self.class_names, self.config, self._ids)
        self._lookout = Lookout(self._tracker)
        self._last_s = -np.inf

    def step(self, frame: Frame) -> Result:
        """Process the next frame. A gap, or time going backwards, starts afresh."""
        settings, lap = self.settings, self.stopwatch.start()
        if not 0 <= frame.stamp_s - self._last_s <= settings.detection.gap_s:
            self.reset()
        elapsed_s, self._last_s, tracker = frame.stamp_s - self._last_s, frame.stamp_s, self._tracker

        motion = self._reckoning.locate(frame)
        cloud, water_z = gather(frame, motion, settings.boat), water_level_m(frame, settings.boat)
        view = View(frame, motion, self.config)
        shown, image, cue = view.show(cloud), view.image(frame.picture), view.ego_cue(tracker.view)
        tracker.predict(view)
        if not settings.detection.memory:
            self.engine.reset()
        memory = tracker.memory(cue) if settings.detection.memory else no_memory(self.config)
        lap("prepare")

        outputs = self.engine.run(image, shown.points, memory, elapsed_s)
        lap("network")

        threshold = settings.detection.threshold
        least_score = min(threshold, TRACKED_SCORE) if frame.picture else np.inf
        own_boat = np.reshape(settings.camera.mask, (-1, 2))
        sightings = sight(
            outputs, self.class_names, view, cloud, shown, least_score, NAMING_SCORE, own_boat, water_z
        )
        ids = tracker.see(sightings, cloud, threshold)
        if settings.detection.memory and settings.detection.steady:
            sightings = tracker.steadied(sightings, ids)
        clutter = np.append(outputs.point_classes[:, -1], np.nan)[shown.rows]
        shore = Shore(outputs.semantic if frame.picture else None, view, water_z)
        covered = self._lookout.listen(
            frame, view, cloud, np.append(ids, 0)[sightings.owners], clutter, shore, settings
        )
        tracker.prune(settings.tracking.coast_s)

        surfaces, rows = report.outlines(tracker.tracks, tracker.surfaces.points, view, water_z)
        detections = report.detections(sightings, ids, view, self.class_names, threshold)
        tracks = report.confirmed(tracker.tracks, surfaces, rows, view, self.class_names, settings.boat)
        surfaces = np.vstack([surfaces, shore.edge(surfaces, own_boat)])
        lap("track")
        return Result(
            frame.stamp_s,
            detections,
            tracks,
            Obstacles(surfaces, covered),
            cloud,
            shown.rows,
            outputs,
            view,
            water_z,
        )
