"""Writing frames in the WaterScenes layout."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import PointLabels
from physfusion_ros.sensing.frame import Frame, Pixels
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse


def _path(root: Path, folder: str, name: str) -> Path:
    (root / folder).mkdir(parents=True, exist_ok=True)
    return root / folder / name


def _line(name: str, matrix: Array) -> str:
    return f"{name}: {' '.join(f'{x:.9g}' for x in matrix.ravel())}\n"


def write_splits(root: Path, **splits: Sequence[str]) -> None:
    """Write each split's list of frames."""
    for split, ids in splits.items():
        (root / f"{split}.txt").write_text("".join(f"{name}\n" for name in ids), encoding="utf-8")


def write_scan(
    root: Path, folder: str, frame_id: str, frame: Frame, points: PointLabels | None = None
) -> None:
    """Write the last scan. The layout's radar has x right, y down and z ahead, and is taken to be level."""
    assert frame.rig.body_from_radar is not None
    scan = frame.scans[-1]
    xyz = apply(inverse(LINK_FROM_OPTICAL), scan.xyz @ frame.rig.body_from_radar[:3, :3].T)
    columns = {
        "timestamp": np.full(len(xyz), frame.stamp_s),
        **dict(zip("xyz", xyz.T, strict=True)),
        "doppler": scan.doppler_mps,
        "power": scan.power_db,
    }
    columns |= {"label": points.classes, "instance": points.instances} if points else {}
    np.savetxt(
        _path(root, folder, f"{frame_id}.csv"),
        np.column_stack(list(columns.values())),
        "%.4f",
        ",",
        header=",".join(columns),
        comments="",
    )


def write_frame(
    root: Path,
    frame_id: str,
    frame: Frame,
    labels: Boxes | None = None,
    semantic: Pixels | None = None,
    points: PointLabels | None = None,
) -> None:
    """Write the image, the last scan, the calibration, and any labels. The lens must have no distortion."""
    assert frame.picture is not None
    rig, size = frame.rig, frame.picture.pixels.shape[1::-1]
    _path(root, "image", f"{frame_id}.jpg").write_bytes(
        cv2.imencode(".jpg", cv2.cvtColor(frame.picture.pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
    )
    if frame.scans and rig.camera and rig.body_from_camera is not None and rig.body_from_radar is not None:
        write_scan(root, "radar", frame_id, frame, points)
        level_radar = LINK_FROM_OPTICAL.copy()
        level_radar[:3, 3] = rig.body_from_radar[:3, 3]
        projection = np.pad(rig.camera.resized(*size).matrix, ((0, 0), (0, 1)))
        _path(root, "calib", f"{frame_id}.txt").write_text(
            _line("t_camera_radar", inverse(rig.body_from_camera) @ level_radar)
            + _line("t_camera_intrinsic", projection)
        )
    if labels is not None:
        boxes = labels.boxes / ((frame.picture.width, frame.picture.height) * 2)
        rows = np.column_stack(
            [labels.classes, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
        )
        np.savetxt(_path(root, "detection/yolo", f"{frame_id}.txt"), rows, "%d %.6f %.6f %.6f %.6f")
    if semantic is not None:
        _path(root, "semantic/SegmentationClass", f"{frame_id}.png").write_bytes(
            cv2.imencode(".png", semantic)[1].tobytes()
        )
