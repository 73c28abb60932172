"""Tracks for RViz: boxes, labels, velocity arrows, trails and the point of closest approach."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from physfusion_ros.drawing import ARROW_S, RISK_COLOURS, risk
from physfusion_ros.result import UNKNOWN_NAME, Kinematics, Result, Track
from physfusion_ros.ros.conversions import point, vector
from physfusion_ros.sensing.geometry import Array, apply

LIFETIME = Duration(sec=3)  # so that markers also vanish when the node does
TRAIL_POINTS, TRAIL_STEP_M = 30, 0.7
MOVING_MPS = 0.5
LOOK_AHEAD_S = 60.0


class Markers:
    """Markers are changed in place and deleted one by one, as clearing them all makes RViz blink."""

    def __init__(self) -> None:
        self._shown: set[tuple[str, int]] = set()
        self._trails: dict[int, deque[Array]] = {}

    def build(self, result: Result, base: Header) -> MarkerArray:
        """The markers of this frame, and the deletions since the last."""
        tracks = [
            (track, track.kinematics) for track in result.tracks if track.kinematics and track.aboard is None
        ]
        self._trails = {
            track.id: self._trails.get(track.id, deque(maxlen=TRAIL_POINTS)) for track, _ in tracks
        }
        markers = [marker for track, known in tracks for marker in self._of_track(result, base, track, known)]
        shown = {(marker.ns, marker.id) for marker in markers}
        markers += [
            Marker(header=base, ns=ns, id=number, action=Marker.DELETE) for ns, number in self._shown - shown
        ]
        self._shown = shown
        return MarkerArray(markers=markers)

    def _of_track(self, result: Result, base: Header, track: Track, known: Kinematics) -> Iterator[Marker]:
        motion, danger = result.view.motion, risk(track)
        red, green, blue = (channel / 255 for channel in RISK_COLOURS[danger])

        def marker(
            ns: str, kind: int, scale: Array, at: Array | None = None, alpha: float = 1.0, **fields: object
        ) -> Marker:
            colour = ColorRGBA(r=red, g=green, b=blue, a=alpha)
            made = Marker(
                header=base,
                ns=ns,
                id=track.id % 2**31,
                type=kind,
                scale=vector(scale),
                color=colour,
                lifetime=LIFETIME,
                **fields,
            )
            made.pose.position = point(np.zeros(3) if at is None else at)
            return made

        size, here = (
            np.maximum(np.ptp(known.bounds_m, axis=0), 0.8),
            np.append(known.position_m, result.water_z),
        )
        yield marker("boxes", Marker.CUBE, size, known.bounds_m.mean(0), alpha=0.45)
        moving = known.speed_mps > MOVING_MPS
        if track.class_name == UNKNOWN_NAME and not (moving or danger):
            return  # a shore would be all labels
        label = f"{track.class_name} {track.id}\n{known.range_m:.0f}m {known.speed_mps:.1f}m/s"
        yield marker(
            "labels", Marker.TEXT_VIEW_FACING, np.array([0, 0, 1.2]), here + (0, 0, size[2] + 2), text=label
        )
        trail, fixed = self._trails[track.id], apply(motion.fixed_from_level, here)
        if not trail or np.linalg.norm(fixed - trail[-1]) > TRAIL_STEP_M:
            trail.append(fixed)
        if moving:
            yield marker(
                "velocities",
                Marker.ARROW,
                np.array([0.25, 0.7, 0.9]),
                points=[point(here), point(here + np.append(known.velocity_mps, 0) * ARROW_S)],
            )
            yield marker(
                "trails",
                Marker.LINE_STRIP,
                np.array([0.15, 0, 0]),
                alpha=0.6,
                points=[*map(point, apply(motion.level_from_fixed, np.array(trail))), point(here)],
            )
        if 0 < known.tcpa_s < LOOK_AHEAD_S:
            relative = known.velocity_mps - motion.level_from_fixed[:2, :2] @ motion.velocity_mps
            yield marker(
                "closest_approach",
                Marker.SPHERE,
                np.ones(3),
                here + np.append(relative, 0) * known.tcpa_s,
                alpha=0.7,
            )
