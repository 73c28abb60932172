"""A result drawn on its image, beside a view from above."""

import cv2
import numpy as np

from physfusion_ros.result import Result, Track
from physfusion_ros.sensing.frame import Picture
from physfusion_ros.sensing.geometry import Array

HEIGHT_PX, MAP_PX = 540, 360
MAP_REACH_M, RING_M = 90.0, 25
RISK_COLOURS = ((70, 210, 110), (255, 190, 40), (255, 70, 60))  # RGB
DANGER, CAUTION = (3.0, 15.0), (10.0, 45.0)  # CPA in metres and TCPA in seconds
ARROW_S = 5.0
NEUTRAL, INK = (230, 230, 230), (16, 24, 34)


def risk(track: Track) -> int:
    """0 clear, 1 caution, 2 danger. An object of unknown range calls for caution."""
    known = track.kinematics
    return (
        1
        if known is None
        else sum(known.cpa_m < metres and known.tcpa_s < seconds for metres, seconds in (CAUTION, DANGER))
    )


def _text(image: Array, text: str, at: Array, colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.42, 1)
    x, y = int(np.clip(at[0], 0, image.shape[1] - width)), int(max(at[1], height + 2))
    cv2.rectangle(image, (x, y - height - 2), (x + width, y + 2), INK, -1)
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA)


def _dots(image: Array, uv: Array, colours: Array) -> None:
    shown = ((uv >= 0) & (uv < np.array(image.shape[1::-1]) - 1)).all(1)
    u, v = uv[shown].astype(int).T
    for du, dv in ((0, 0), (0, 1), (1, 0), (1, 1)):
        image[v + dv, u + du] = np.broadcast_to(colours, (len(uv), 3))[shown]


def _camera_view(result: Result, picture: Picture | None) -> Array:
    scale = HEIGHT_PX / result.view.size[1]
    size = int(np.clip(round(result.view.size[0] * scale / 2) * 2, 2, 4 * HEIGHT_PX)), HEIGHT_PX
    image = cv2.resize(picture.pixels, size) if picture else np.zeros((*size[::-1], 3), np.uint8)
    factor, risks = np.array(size) / result.view.size, {track.id: risk(track) for track in result.tracks}
    _dots(image, result.view.pixels(result.cloud.xyz) * factor, np.array([90, 220, 255]))
    if picture is None:
        _text(image, "no camera", np.array([10, 24]), RISK_COLOURS[2])
    for detection in reversed(result.detections):
        colour = RISK_COLOURS[risks[detection.track_id]] if detection.track_id in risks else NEUTRAL
        left, top, right, bottom = (detection.box * np.tile(factor, 2)).astype(int).tolist()
        cv2.rectangle(image, (left, top), (right, bottom), colour, 1, cv2.LINE_AA)
        distance = "" if detection.range_m is None else f" {detection.range_m:.0f} m"
        _text(image, detection.class_name + distance, np.array([left, top - 5]), colour)
    return image


def _from_above(result: Result) -> Array:
    image, origin, scale = (
        np.full((HEIGHT_PX, MAP_PX, 3), INK, np.uint8),
        np.array([MAP_PX / 2, HEIGHT_PX * 0.85]),
        HEIGHT_PX * 0.85 / MAP_REACH_M,
    )

    def pixel(xy: Array) -> Array:
        return (origin - xy[..., ::-1] * scale).clip(-1e4, 1e4)

    for radius in range(RING_M, int(MAP_REACH_M), RING_M):
        cv2.circle(image, origin.astype(int).tolist(), round(radius * scale), (45, 62, 80), 1, cv2.LINE_AA)
        _text(image, f"{radius} m", np.array([4, origin[1] - radius * scale]), (110, 130, 150))
    _dots(image, pixel(result.obstacles.points[:, :2]), np.array([170, 180, 190]))
    cv2.fillConvexPoly(image, (origin + [(0, -9), (5, 6), (-5, 6)]).astype(np.int32), NEUTRAL, cv2.LINE_AA)
    for track in result.tracks:
        if (
            (known := track.kinematics)
            and track.aboard is None
            and (track.camera or known.speed_mps > 1 or risk(track))
        ):
            colour, (start, end) = (
                RISK_COLOURS[risk(track)],
                pixel(known.position_m + np.outer((0, ARROW_S), known.velocity_mps)).astype(int),
            )
            cv2.circle(image, start.tolist(), 4, colour, 1, cv2.LINE_AA)
            cv2.arrowedLine(image, start.tolist(), end.tolist(), colour, 1, cv2.LINE_AA, tipLength=0.15)
            if 0 <= start[1] < HEIGHT_PX and 0 <= start[0] < MAP_PX:
                _text(image, f"{track.class_name} {track.id}", start + (8, 4), colour)
    return image


def annotated(result: Result, picture: Picture | None) -> Array:
    """A BGR image, 540 px high."""
    return cv2.cvtColor(np.hstack([_camera_view(result, picture), _from_above(result)]), cv2.COLOR_RGB2BGR)
