"""Messages in, frames out. Arrival times are seconds on any clock that does not go back."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from physfusion_ros.errors import InputError
from physfusion_ros.intake.clocks import Clocks
from physfusion_ros.intake.clouds import CloudReader
from physfusion_ros.intake.fields import frame_of, stamp_of
from physfusion_ros.intake.inertial import Inertial
from physfusion_ros.intake.mounts import FLU_FROM, Mounts
from physfusion_ros.intake.odometry import Odometry
from physfusion_ros.intake.pairing import Scans, is_due
from physfusion_ros.intake.pictures import read_camera_info, read_image
from physfusion_ros.intake.plausibility import Plausibility
from physfusion_ros.intake.vitals import Vitals, fingerprint
from physfusion_ros.sensing.frame import Camera, Ego, Frame, Picture, Rig
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import Settings

INPUTS = ("camera", "radar", "odometry", "imu", "gps", "camera_info", "tf_static")
SHORT_WAIT_S, LONG_WAIT_S = 0.05, 0.25  # for a late sensor, with and without a recent scan to make do with
CAMERA_LATE_S = 0.2  # after this long without an image, scans make frames of their own
LATE_S = 1.0  # a frame this far behind the last is reordered; one further back is a new start
MOST_WAITING = 16
BLANK_CONTRAST = 2.0  # grey levels


@dataclass(frozen=True)
class Paired:
    """A frame, and the header of its image if it has one. `number` counts the images from 1."""

    frame: Frame
    header: Any = None
    number: int = 0


@dataclass(frozen=True)
class _Waiting:
    stamp_s: float
    arrival_s: float
    message: Any
    number: int


class Intake:
    """Pairs a boat's sensors. Images are decoded towards `width`, and only if they are used."""

    def __init__(self, settings: Settings, width: int | None) -> None:
        self.settings, self._width = settings, width
        self.vitals = {name: Vitals() for name in INPUTS}
        self.clocks, self.mounts, self.clouds = (
            Clocks(INPUTS[:5]),
            Mounts(settings),
            CloudReader(settings.radar),
        )
        self.odometry, self.inertial = Odometry(), Inertial(settings.boat.heading_offset_deg)
        self.plausibility = Plausibility(settings.radar.axes != "auto")
        self.camera: Camera | None = None
        self.read_image: Callable[[Any, int | None], Picture] = read_image
        self.skipped, self.blank, self.last_returns_s = 0, False, float("-inf")
        self._scans = Scans(settings.radar)
        self._waiting: deque[_Waiting] = deque()
        self._released_s, self._pictured_s = float("-inf"), float("-inf")
        self._unpaired_s = float("inf")  # since when scans have come, yet none has fitted a frame
        self._frameless_scan: tuple[float, float] | None = None  # its stamp and its arrival

    def add(self, name: str, message: Any, arrival_s: float) -> None:
        """Take in a message of one of INPUTS. A bad one is counted and dropped."""
        try:
            stamp_s = self.clocks.correct(name, stamp_of(message), arrival_s) if name in INPUTS[:5] else 0.0
            content = getattr(self, f"_add_{name}")(message, stamp_s, arrival_s)
            self.vitals[name].heard(arrival_s, content)
        except InputError as error:
            self.vitals[name].refused(arrival_s, str(error))

    def _add_camera(self, message: Any, stamp_s: float, arrival_s: float) -> int:
        self.mounts.frames["camera"] = frame_of(message) or self.mounts.frames.get("camera", "")
        vitals = self.vitals["camera"]
        self._waiting.append(_Waiting(stamp_s, arrival_s, message, vitals.received + 1))
        if len(self._waiting) > MOST_WAITING:
            self._waiting.popleft()
            self.skipped += 1
        return fingerprint(message.data)

    def _add_radar(self, message: Any, stamp_s: float, arrival_s: float) -> int | None:
        scan = self.clouds.read(message, stamp_s + self.settings.radar.time_offset_s)
        self.mounts.frames["radar"] = frame_of(message)
        if (mount := self._radar_mount()) is not None:
            self.plausibility.check(replace(scan, ego=self.ego(scan.stamp_s)), mount)
        if self._scans.add(scan):
            self._frameless_scan = (
                scan.stamp_s,
                self._frameless_scan[1] if self._frameless_scan else arrival_s,
            )
        if not len(scan.xyz):
            return hash(stamp_s)  # open water gives nothing, again and again
        self.last_returns_s = arrival_s
        return fingerprint(message.data)

    def _add_odometry(self, message: Any, stamp_s: float, _: float) -> None:
        child = self.mounts.frames["odometry"] = message.child_frame_id.lstrip("/")
        self.odometry.add(
            message, stamp_s, None if child == (base := self.mounts.base) else self.mounts.fixed(base, child)
        )

    def _add_imu(self, message: Any, stamp_s: float, _: float) -> None:
        self.inertial.add_imu(message, stamp_s, self.mounts.fixed(self.mounts.base, frame_of(message)))

    def _add_gps(self, message: Any, stamp_s: float, _: float) -> None:
        self.inertial.add_fix(message, stamp_s, self.mounts.fixed(self.mounts.base, frame_of(message)))

    def _add_camera_info(self, message: Any, *_: float) -> None:
        self.camera = None
        self.camera = read_camera_info(message)

    def _add_tf_static(self, message: Any, *_: float) -> None:
        self.mounts.add(message)

    def _radar_mount(self) -> Array | None:
        mount, axes = self.mounts.radar(), self.settings.radar.axes
        if mount is None:
            return None
        if axes == "auto":  # a mount that already turns the driver's z to the front needs no more
            axes = self.clouds.layout.axes if self.clouds.layout and mount[2, 2] > 0.7 else "flu"  # type: ignore[assignment]
        return mount @ FLU_FROM[axes]

    def ego(self, stamp_s: float) -> Ego | None:
        """The boat's motion, from the best source that is alive at this stamp."""
        return self.odometry.history.at(stamp_s) or self.inertial.at(stamp_s)

    def rig(self) -> Rig:
        """The calibration as it is known now."""
        return Rig(self.camera, self.mounts.camera(), self._radar_mount())

    def radar_is_paired(self, now_s: float) -> bool:
        """Whether the radar's scans have lately reached a frame."""
        return now_s - self._unpaired_s <= self.vitals["radar"].patience_s + CAMERA_LATE_S

    def _is_ready(self, image: _Waiting, now_s: float) -> bool:
        def expected(name: str) -> bool:
            return now_s - self.vitals[name].last_s < 10 or self.vitals["camera"].received < 3

        radar = expected("radar") and is_due([scan.stamp_s for scan in self._scans.kept[-4:]], image.stamp_s)
        poses = self.odometry.history.poses[-1:]
        odometry = (
            poses
            and now_s - self.vitals["odometry"].last_s < 2
            and abs(image.stamp_s - poses[0].stamp_s) > SHORT_WAIT_S
            and is_due([poses[0].stamp_s], image.stamp_s)
        )
        described = self.vitals["camera_info"].received or self.vitals["camera"].received >= 3
        patience_s = SHORT_WAIT_S if described and self._scans.has_recent(image.stamp_s) else LONG_WAIT_S
        return not (radar or odometry or not described) or now_s - image.arrival_s >= patience_s

    def take(self, now_s: float, newest: bool = False) -> Paired | None:
        """The next frame that is ready. With `newest`, older ones that are also ready are skipped."""
        while self._waiting and self._is_ready(self._waiting[0], now_s):
            image = self._waiting.popleft()
            if (
                newest and self._waiting and self._is_ready(self._waiting[0], now_s)
            ) or 0 <= self._pictured_s - image.stamp_s < LATE_S:
                self.skipped += 1
            elif (picture := self._decoded(image)) is not None:
                self._pictured_s = image.stamp_s
                return Paired(
                    self._frame(image.stamp_s, None if self.blank else picture, now_s),
                    image.message.header,
                    image.number,
                )
        if self._frameless_scan and not self._waiting:
            stamp_s, arrival_s = self._frameless_scan
            if now_s - arrival_s >= CAMERA_LATE_S or (
                self.vitals["camera"].silent(now_s) and self.vitals["radar"].received > 2
            ):
                return Paired(self._frame(stamp_s, None, now_s))
        return None

    def _decoded(self, image: _Waiting) -> Picture | None:
        try:
            picture = self.read_image(image.message, self._width)
        except InputError as error:
            self.vitals["camera"].refused(image.arrival_s, str(error))
            return None
        sampled = picture.pixels[:: 1 + len(picture.pixels) // 48, :: 1 + picture.pixels.shape[1] // 64, 1]
        self.blank = bool(sampled.std() < BLANK_CONTRAST and not 12 < sampled.mean() < 245)
        return picture

    def _frame(self, stamp_s: float, picture: Picture | None, now_s: float) -> Frame:
        usable = not self.plausibility.problem
        scans = tuple(
            replace(scan, ego=self.ego(scan.stamp_s)) for scan in self._scans.for_image(stamp_s) if usable
        )
        self._frameless_scan = None
        paired = scans or self.vitals["radar"].silent(now_s)
        self._unpaired_s = float("inf") if paired else min(self._unpaired_s, now_s)
        # An image that comes after the radar has gone on alone must not turn time back.
        stamp_s = self._released_s = self._released_s if 0 < self._released_s - stamp_s < LATE_S else stamp_s
        return Frame(stamp_s, picture, scans, self.rig(), self.ego(stamp_s))
