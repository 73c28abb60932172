"""Where everything really is, in the level frame of the own boat."""

from dataclasses import dataclass

import numpy as np

from physfusion_ros.sensing.geometry import Array, about_z, apply, inverse, yaw_of
from physfusion_ros.simulation.voyage import Voyage


@dataclass(frozen=True)
class Target:
    """One body. Scenery has no class."""

    id: int
    class_name: str | None
    position_m: Array  # 2
    velocity_mps: Array  # 2, over ground
    outline_m: Array  # K, 2: the corners of its lowest two parts


def truth(voyage: Voyage, time_s: float) -> list[Target]:
    """Every body that reaches down to the water."""
    pose = voyage.world_from_body(time_s)
    level_from_world = inverse(about_z(yaw_of(pose), pose[:3, 3]))
    targets = []
    for number, body in voyage.present(time_s):
        if body.parts[0].bottom[0, 2] == 0:
            level_from_body = level_from_world @ body.world_from_body(time_s)
            corners = np.vstack([ring for part in body.parts[:2] for ring in (part.bottom, part.top)])
            targets.append(
                Target(
                    number + 1,
                    body.name,
                    level_from_body[:2, 3],
                    level_from_world[:2, :2] @ body.velocity_mps,
                    apply(level_from_body, corners)[:, :2],
                )
            )
    return targets
