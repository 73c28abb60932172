"""Results as a Rerun recording."""

from collections.abc import Sequence

import cv2
import numpy as np
import rerun as rr
import rerun.blueprint as rrb

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.drawing import ARROW_S, INK, NEUTRAL, RING_M, RISK_COLOURS, risk
from physfusion_ros.masks import semantic_mask
from physfusion_ros.result import Result
from physfusion_ros.sensing.frame import Picture
from physfusion_ros.sensing.geometry import Array

RADAR, WATER, RING = (90, 220, 255), (30, 90, 220), (70, 90, 110)
THIN, DOT = rr.Radius.ui_points(0.7), rr.Radius.ui_points(1.5)


def log_setting(stream: rr.RecordingStream, names: Sequence[str], rate_hz: float) -> None:
    """The layout, the classes as the semantic mask numbers them, and the range rings."""
    eye = rrb.EyeControls3D(position=(-35, 0, 45), look_target=(35, 0, 0), eye_up=(0, 0, 1))
    views = rrb.Horizontal(
        rrb.Spatial2DView(origin="camera", name="Camera"),
        rrb.Spatial3DView(origin="boat", name="Around", background=INK, line_grid=False, eye_controls=eye),
        column_shares=[3, 2],
    )
    time = rrb.TimePanel(state="collapsed", timeline="frame", fps=rate_hz)
    stream.send_blueprint(rrb.Blueprint(views, time, rrb.SelectionPanel(state="collapsed")))
    names, colours = ("background", *names, "free water"), [(0, 0, 0, 0), *[None] * len(names), WATER]
    classes = [rr.AnnotationInfo(n, x, colours[n]) for n, x in enumerate(names)]
    stream.log("camera", rr.AnnotationContext(classes), static=True)
    stream.log("boat", rr.ViewCoordinates.FLU, static=True)
    circle = [(np.cos(x), np.sin(x), 0) for x in np.linspace(0, 2 * np.pi, 91)]
    rings = [np.multiply(circle, radius) for radius in (1, *range(RING_M, 101, RING_M))]
    stream.log("boat/rings", rr.LineStrips3D(rings, colors=RING, radii=THIN), static=True)


def log_surroundings(stream: rr.RecordingStream, result: Result) -> None:
    """Returns, obstacles, detections and tracks in the level frame."""
    stream.log("boat/radar", rr.Points3D(result.cloud.xyz, colors=RADAR, radii=DOT))
    stream.log("boat/obstacles", rr.Points3D(result.obstacles.points, colors=NEUTRAL, radii=DOT))
    places = [x.place.position_m for x in result.detections if x.place]
    stream.log("boat/detections", rr.Points3D(places, colors=(255, 90, 220), radii=rr.Radius.ui_points(4)))
    tracks = [(x, x.kinematics) for x in result.tracks if x.kinematics and x.aboard is None]
    colours, bounds = [RISK_COLOURS[risk(x)] for x, _ in tracks], [known.bounds_m for _, known in tracks]
    labels = [f"{x.class_name} {x.id}" if x.camera else "" for x, _ in tracks]
    low, high = np.reshape(bounds, (-1, 2, 3)).transpose(1, 0, 2)
    boxes = rr.Boxes3D(mins=low, sizes=high - low, colors=colours, fill_mode="majorwireframe")
    stream.log("boat/tracks", boxes, rr.Boxes3D.from_fields(labels=labels, show_labels=True))
    origins = [(*known.position_m, known.bounds_m[1, 2]) for _, known in tracks]
    vectors = [(*known.velocity_mps * ARROW_S, 0) for _, known in tracks]
    stream.log("boat/velocities", rr.Arrows3D(origins=origins, vectors=vectors, colors=colours, radii=DOT))


def log_camera(
    stream: rr.RecordingStream,
    name: str,
    result: Result,
    picture: Picture | None,
    own_boat: tuple[float, ...],
    truth: tuple[Boxes, Sequence[str]] | None,
) -> None:
    """The image at its decoded size and what lies on it. `truth` is labelled boxes and their class names."""
    if picture is None:
        for layer in ("image", "name", "mask", "radar", "detections"):
            stream.log(f"camera/{layer}", rr.Clear(recursive=False))
        return
    size = picture.pixels.shape[1::-1]
    scale = np.tile(np.divide(size, result.view.size), 2)
    stream.log("camera/image", rr.Image(picture.pixels).compress(jpeg_quality=85))
    stream.log("camera/name", rr.Points2D([(size[0] / 2, 0)], colors=NEUTRAL, radii=0, labels=[name]))
    mask: Array = cv2.resize(semantic_mask(result, own_boat), size, interpolation=cv2.INTER_NEAREST_EXACT)
    stream.log("camera/mask", rr.SegmentationImage(mask, opacity=0.1))
    uv = result.view.pixels(result.cloud.xyz) * scale[:2]
    stream.log("camera/radar", rr.Points2D(uv[((uv >= 0) & (uv < size)).all(1)], colors=RADAR, radii=DOT))
    found = rr.Boxes2D(
        array=np.reshape([x.box for x in result.detections], (-1, 4)) * scale,
        array_format=rr.Box2DFormat.XYXY,
        class_ids=[x.class_id + 1 for x in result.detections],
        labels=[f"{x.class_name} {x.score:.2f}" for x in result.detections],
        show_labels=True,
    )
    stream.log("camera/detections", found)
    if truth:
        labelled = rr.Boxes2D(
            array=truth[0].boxes * scale,
            array_format=rr.Box2DFormat.XYXY,
            colors=NEUTRAL,
            radii=THIN,
            labels=[truth[1][n] for n in truth[0].classes],
            show_labels=False,
        )
        stream.log("camera/labels", labelled)
