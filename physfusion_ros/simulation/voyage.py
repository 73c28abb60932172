"""A simulated voyage: the own boat's motion, what is around it, and the truth about both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from physfusion_ros.datasets.waterscenes import CLASSES
from physfusion_ros.sensing.frame import Camera, Ego, Rig
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, from_rpy
from physfusion_ros.simulation.bodies import Body, bank, bridge, launch

START_S = 1_700_000_000.0  # the stamp of time zero
SWAY_RPS = 0.35  # how fast the heading weaves
CAMERA = Camera(1280, 720, np.array([[700.0, 0, 640], [0, 700, 360], [0, 0, 1]]))
BODY_FROM_CAMERA = from_rpy(0, 0.06, 0, (0.8, 0.05, 1.7)) @ LINK_FROM_OPTICAL
BODY_FROM_RADAR = from_rpy(0, 0, 0, (1.0, -0.1, 1.4))


@dataclass(frozen=True)
class Voyage:
    """The boat starts at the origin, heading along x. Its own frame has its origin at the waterline."""

    seed: int = 0
    bodies: tuple[Body, ...] = ()
    speed_mps: float = 2.0
    turn_rps: float = 0.0
    weave_rad: float = 0.12
    roll_deg: float = 4.0
    clutter: int = 25  # wave returns in a scan
    dropout: float = 0.1  # the chance that an object gives no return in a scan
    camera: Camera = CAMERA

    @property
    def rig(self) -> Rig:
        """The sensors' calibration."""
        return Rig(self.camera, BODY_FROM_CAMERA, BODY_FROM_RADAR)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """WaterScenes' classes, and any others that are here."""
        return tuple(dict.fromkeys([*CLASSES, *(body.name for body in self.bodies if body.name)]))

    def present(self, time_s: float) -> list[tuple[int, Body]]:
        """The bodies that exist at this time, with their numbers."""
        return [(number, body) for number, body in enumerate(self.bodies) if time_s >= body.from_s]

    def _heading(self, time_s: Array | float) -> Array:
        return self.turn_rps * time_s + self.weave_rad * np.sin(SWAY_RPS * np.asarray(time_s))

    @cached_property
    def _phases(self) -> Array:
        return np.random.default_rng(self.seed).uniform(0, 2 * np.pi, 3)

    def world_from_body(self, time_s: float) -> Array:
        """The own boat's pose."""
        steps = max(8, int(abs(time_s) * 10))
        heading = self._heading((np.arange(steps) + 0.5) * time_s / steps)
        x, y = self.speed_mps * time_s * np.array([np.cos(heading).mean(), np.sin(heading).mean()])
        roll, pitch, heave = np.sin(np.array([1.6, 2.1, 1.3]) * time_s + self._phases) * np.radians(
            self.roll_deg
        )
        return from_rpy(roll, pitch / 4, float(self._heading(time_s)), (x, y, heave / 2))

    def ego(self, time_s: float) -> Ego:
        """The own boat's true motion."""
        step_s = 0.01
        before, now, after = (self.world_from_body(time_s + offset) for offset in (-step_s, 0, step_s))
        heading = self._heading(time_s)
        velocity = np.array(
            [
                self.speed_mps * np.cos(heading),
                self.speed_mps * np.sin(heading),
                (after - before)[2, 3] / (2 * step_s),
            ]
        )
        turn = Rotation.from_matrix(before[:3, :3].T @ after[:3, :3]).as_rotvec() / (2 * step_s)
        return Ego(START_S + time_s, now, velocity @ now[:3, :3], turn)


def _collide(bodies: list[Body]) -> bool:
    """Whether any two hulls come within 3 m of each other in the first half minute."""
    hulls = [np.array([apply(x.world_from_body(t), x.walls[:, 0])[:, :2] for t in range(30)]) for x in bodies]
    boxes = [(x.min(1), x.max(1)) for x in hulls]
    return any((np.maximum(a[0] - b[1], b[0] - a[1]).max(1) < 3).any() for a, b in combinations(boxes, 2))


def _craft_and_buoys(rng: np.random.Generator) -> list[Body]:
    side, u = rng.choice([-1, 1]), rng.uniform
    return [
        *launch(rng, str(rng.choice(["ship", "vessel"])), (u(95, 120), side * u(19, 23)), (-u(1.5, 3), 0)),
        *launch(rng, "boat", (u(62, 72), -side * u(28, 44)), (u(-0.2, 0.2), side * u(1.4, 2.8))),
        *launch(rng, "boat", (u(-8, 0), -side * u(12, 15)), (u(4, 5), 0)),
        *launch(rng, "buoy", (u(28, 40), side * u(7, 10))),
        *launch(rng, "buoy", (u(80, 92), -side * u(4, 7))),
    ]


def traffic(seed: int, shore: bool = True) -> Voyage:
    """Half a minute with a head-on, a crossing and an overtaking craft, buoys, and a shore with a bridge."""
    rng = np.random.default_rng([seed, 1])
    while _collide(bodies := _craft_and_buoys(rng)):
        pass
    if shore:
        bodies += [bank(rng, (x, y), 30) for x in range(0, 300, 30) for y in (-62, 62)] + bridge(
            rng, rng.uniform(135, 150), 54
        )
    return Voyage(seed, tuple(bodies))


def snapshot(seed: int) -> Voyage:
    """A random scene to be looked at once, at time zero."""
    rng = np.random.default_rng([seed, 2])
    half_width = rng.uniform(30, 120) if rng.random() < 0.5 else np.inf
    bodies: list[Body] = []
    if np.isfinite(half_width):
        bodies += [
            bank(rng, (x, y), 30) for x in range(0, 330, 30) for y in (-half_width - 8, half_width + 8)
        ]
        bodies += bridge(rng, rng.uniform(20, 160), half_width) if rng.random() < 0.5 else []
    for name in rng.choice(
        ["boat", "buoy", "ship", "vessel", "kayak"], rng.integers(0, 8), p=[0.45, 0.22, 0.13, 0.13, 0.07]
    ):
        nearest, farthest = {"boat": (9, 300), "buoy": (4, 130), "kayak": (5, 50)}.get(name, (28, 400))
        x = np.exp(rng.uniform(np.log(nearest), np.log(farthest)))
        y = np.clip(x * rng.uniform(-1, 1), 8 - half_width, half_width - 8)
        velocity = rng.normal(0, 2, 2) * (name != "buoy" and rng.random() < 0.8)
        bodies += launch(rng, str(name), (x, y), velocity)
    voyage = Voyage(seed, tuple(bodies), speed_mps=rng.uniform(0, 4), roll_deg=rng.uniform(0, 3))
    return replace(voyage, clutter=int(rng.integers(0, 90)), dropout=0.15)


def rounding(seed: int) -> Voyage:
    """A turn to port around a moored buoy, which starts ahead and ends abeam, out of both sensors' view."""
    rng = np.random.default_rng([seed, 6])
    return Voyage(
        seed,
        tuple(launch(rng, "buoy", (rng.uniform(21, 24), rng.uniform(12, 15)))),
        turn_rps=0.04,
        weave_rad=0.2,
    )


def rough(seed: int) -> Voyage:
    """Open, empty water with heavy wave clutter."""
    return Voyage(seed, roll_deg=10, clutter=60)


def rafts(seed: int) -> Voyage:
    """Traffic among life rafts, a class that WaterScenes lacks."""
    rng, voyage = np.random.default_rng([seed, 8]), traffic(seed)
    places = [(x + rng.uniform(-4, 4), rng.choice([-1, 1]) * rng.uniform(4, 14)) for x in range(20, 110, 14)]
    return replace(voyage, bodies=(*voyage.bodies, *(launch(rng, "raft", place)[0] for place in places)))


SCENES: dict[str, Callable[[int], Voyage]] = {
    "traffic": traffic,
    "rounding": rounding,
    "rough": rough,
    "rafts": rafts,
}
