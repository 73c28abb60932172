"""Where the sensors sit: from /tf_static, or from parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import frame_of, rotation, vector
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, from_rpy, inverse, rigid
from physfusion_ros.settings import Settings

MOST_FRAMES = 2000
FLU_FROM = {"flu": np.eye(4), "rdf": LINK_FROM_OPTICAL, "rfu": rigid([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])}


def _from_parameter(mount: tuple[float, ...]) -> Array:
    roll, pitch, yaw = np.radians(mount[3:])
    return from_rpy(roll, pitch, yaw, mount[:3])


class Mounts:
    """The tree of fixed frames. `moving` may answer for frames that it does not connect."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parents: dict[str, tuple[str, Array]] = {}
        self.frames: dict[str, str] = {}  # of camera, radar and odometry's child, as last heard
        self.moving: Callable[[str, str], Array | None] = lambda target, source: None

    def add(self, message: Any) -> None:
        """Take in a TFMessage."""
        for link in message.transforms:
            child = link.child_frame_id.lstrip("/")
            if child not in self._parents and len(self._parents) >= MOST_FRAMES:
                raise InputError(f"there are more than {MOST_FRAMES} fixed frames")
            self._parents[child] = (
                frame_of(link),
                rigid(rotation(link.transform.rotation), vector(link.transform.translation)),
            )

    def _above(self, frame: str) -> dict[str, Array]:
        """ancestor_from_frame for the frame and each of its ancestors, nearest first."""
        chain = {frame: np.eye(4)}
        while frame in self._parents and self._parents[frame][0] not in chain:
            parent, parent_from_frame = self._parents[frame]
            chain[parent], frame = parent_from_frame @ chain[frame], parent
        return chain

    def fixed(self, target: str, source: str) -> Array | None:
        """target_from_source, if fixed frames connect them."""
        over_target, over_source = self._above(target), self._above(source)
        return next(
            (inverse(over_target[name]) @ over_source[name] for name in over_source if name in over_target),
            None,
        )

    @property
    def base(self) -> str:
        """The frame of the outputs."""
        radar, camera = self.frames.get("radar"), self.frames.get("camera")
        sensor, usual = radar or camera or "", ("base_link", self.frames.get("odometry") or "base_link")
        if self.settings.boat.base_frame:
            return self.settings.boat.base_frame
        if self.settings.radar.mount or not sensor:
            return usual[1]
        for name in usual:
            if self.fixed(name, sensor) is not None:
                return name
        *_, root = chain = list(self._above(sensor))
        if len(chain) == 1 and not any(parent == sensor for parent, _ in self._parents.values()):
            return usual[1]
        return next(
            (name for name in chain if name.endswith("base_link")), sensor if root == camera else root
        )

    def base_from(self, frame: str | None) -> Array | None:
        """The pose of a frame on the boat."""
        if frame is None:
            return None
        base = self.base
        found = self.fixed(base, frame)
        return self.moving(base, frame) if found is None and frame else found

    def camera(self) -> Array | None:
        """base_from_camera, for the optical frame. A frame whose z points up is the camera's link."""
        if self.settings.camera.mount:
            return _from_parameter(self.settings.camera.mount) @ LINK_FROM_OPTICAL
        pose = self.base_from(self.frames.get("camera"))
        return pose @ LINK_FROM_OPTICAL if pose is not None and pose[2, 2] > 0.7 else pose

    def radar(self) -> Array | None:
        """base_from_radar, for the frame that the clouds name."""
        return (
            _from_parameter(self.settings.radar.mount)
            if self.settings.radar.mount
            else self.base_from(self.frames.get("radar"))
        )
