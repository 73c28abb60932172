"""Scenes from a dataset and from the simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.ownership import derive_instances, derive_owners, labelled_owners
from physfusion_ros.datasets.waterscenes import CLASSES, UNLABELLED, WaterScenes
from physfusion_ros.sensing.doppler import over_ground, radar_velocity, velocity_from_doppler
from physfusion_ros.sensing.frame import Pixels, Rig, Scan
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse
from physfusion_ros.sensing.images import read_picture
from physfusion_ros.sensing.warp import DEFAULT_HORIZON, canvas_size, scaled
from physfusion_ros.simulation import camera, radar
from physfusion_ros.simulation.voyage import snapshot
from physfusion_ros.training.scene import (
    KIND,
    METRES_PER_PX,
    OWNER,
    UNKNOWN_KIND,
    Scene,
    U,
    V,
    compacted,
)

USUAL_FOCAL = 0.55  # in image widths
NEAREST_M = 0.5


def _seen_by_camera(scan: Scan, rig: Rig, velocity: Array | None) -> tuple[Array, Array]:
    """A table of returns with no owners yet, and their places from the camera."""
    assert rig.camera is not None and rig.body_from_camera is not None and rig.body_from_radar is not None
    optical = apply(inverse(rig.body_from_camera) @ rig.body_from_radar, scan.xyz)
    ground = scan.doppler_mps if velocity is None else over_ground(scan.xyz, scan.doppler_mps, velocity)
    unknown = np.full(len(optical), -1)
    columns = [
        rig.camera.project(optical),
        optical[:, 2] / rig.camera.matrix[0, 0],
        scan.doppler_mps,
        ground,
        scan.power_db,
        unknown,
        unknown,
    ]
    return np.column_stack(columns), apply(LINK_FROM_OPTICAL, optical)


def _horizon_px(semantic: Pixels, water: int) -> float:
    """Where the water reaches farthest."""
    wet = semantic[:, ::16] == water
    return (
        float(np.percentile(wet.argmax(0)[wet.any(0)], 15)) if wet.any() else DEFAULT_HORIZON * len(semantic)
    )


def _scene(
    pixels: Pixels,
    semantic: Pixels,
    labels: Boxes,
    returns: Array,
    water: int,
    focal_px: float,
    outlines: Sequence[tuple[int, Array]] = (),
) -> Scene:
    returns = returns[returns[:, METRES_PER_PX] * focal_px > NEAREST_M].astype(np.float32)
    owners = returns[:, OWNER].astype(int)
    column, row = returns[:, U].astype(int), returns[:, V].astype(int)
    within = (column >= 0) & (column < semantic.shape[1]) & (row >= 0)
    under = np.where(within, semantic[row.clip(0, len(semantic) - 1), column * within], UNLABELLED)
    guessed = np.select([under == water, under == UNLABELLED], [water, UNKNOWN_KIND], 0)
    # Elevation is coarse, and water mirrors: a return just under a solid one belongs to that solid.
    places = (
        np.column_stack([returns[:, U] - semantic.shape[1] / 2, np.full(len(returns), focal_px)])
        * returns[:, METRES_PER_PX, None]
    )
    gaps_m = KDTree(places[(guessed == 0) | (owners >= 0)]).query(places)[0]
    guessed[(guessed == water) & (gaps_m < 0.5 + 0.02 * places[:, 1])] = 0
    unowned = np.where(returns[:, KIND] == UNKNOWN_KIND, guessed, returns[:, KIND])
    returns[:, KIND] = np.where(owners >= 0, np.append(labels.classes, 0)[owners] + 1, unowned)
    masks = np.dstack([semantic, derive_instances(semantic, labels, outlines)])
    shapes = np.full((len(labels.classes), 3), np.nan)
    return compacted(
        Scene(
            pixels,
            masks,
            labels.classes,
            labels.boxes,
            shapes,
            returns,
            _horizon_px(semantic, water),
            focal_px,
        )
    )


def recorded(dataset: WaterScenes, frame_id: str, width: int) -> Scene:
    """A frame of a dataset. Where its points have no labels, their owners are derived."""
    picture = read_picture(dataset.images[frame_id], width)
    size, names = canvas_size(width, (picture.width, picture.height)), dataset.class_names
    labels, mask = dataset.boxes(frame_id, *size), dataset.semantic(frame_id, size)
    semantic = np.full(size[::-1], UNLABELLED, np.uint8) if mask is None else mask
    rig, heard = dataset.rig(frame_id, picture.width, picture.height), dataset.radar(frame_id)
    returns: Array = np.zeros((0, 8))
    focal_px = USUAL_FOCAL * width
    if heard is not None and rig.camera is not None:
        (scan, points), lens = heard, rig.camera.resized(*size)
        focal_px = lens.matrix[0, 0]
        returns, xyz = _seen_by_camera(
            scan, replace(rig, camera=lens), velocity_from_doppler(scan.xyz, scan.doppler_mps)
        )
        uv = returns[:, :2]
        returns[:, OWNER] = (
            labelled_owners(labels, points, uv, focal_px)
            if points
            else derive_owners(labels, names, xyz, uv, scan.power_db, focal_px)
        )
    return _scene(
        scaled(picture.pixels, size),
        semantic,
        labels,
        returns,
        len(names) + 1,
        focal_px,
        dataset.outlines(frame_id),
    )


def simulated(seed: int, names: Sequence[str], width: int) -> Scene:
    """A random simulated frame, numbered by `names`, which must include WaterScenes' classes."""
    voyage = snapshot(seed)
    voyage = replace(voyage, camera=voyage.camera.resized(*canvas_size(width)))
    view, (scan, heard), ego = camera.look(voyage, 0), radar.listen(voyage, 0), voyage.ego(0)
    water = len(names) + 1
    kinds = np.array([0, *(names.index(name) + 1 for name in CLASSES), water], np.uint8)
    returns, _ = _seen_by_camera(scan, voyage.rig, radar_velocity(ego, voyage.rig.body_from_radar))  # type: ignore[arg-type]
    returns[:, KIND] = np.where(heard == radar.CLUTTER, water, 0)
    shapes = np.zeros((len(view.numbers), 3))
    for index, number in enumerate(view.numbers):
        returns[heard == number, OWNER] = index
        body = voyage.bodies[number]
        shapes[index] = (
            *np.ptp(body.walls[..., :2], axis=(0, 1)),
            body.heading_rad - np.arctan2(*body.start_m[::-1]),
        )
    labels = Boxes(kinds[view.labels.classes + 1].astype(int) - 1, view.labels.boxes)
    return replace(
        _scene(view.pixels, kinds[view.semantic], labels, returns, water, voyage.camera.matrix[0, 0]),
        shapes=shapes,
    )
