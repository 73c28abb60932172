"""PointCloud2 to scans, for the layouts of real radar drivers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import rows_of
from physfusion_ros.sensing.frame import Scan
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import RadarSettings

MOST_POINTS = 1_000_000
FARTHEST_M = 5000.0
DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
DOPPLER_NAMES = (
    "doppler",
    "range_rate",
    "radial_velocity",
    "radial_speed",
    "velocity",
    "v_doppler_mps",
    "doppler_velocity",
    "doppler_mps",
    "v_r",
    "vr",
    "speed",
)
STRENGTH_NAMES = (
    "power",
    "power_db",
    "snr",
    "snr_db",
    "signal_noise_ratio",
    "rcs",
    "radar_cross_section",
    "intensity",
    "amplitude",
    "strength",
)
# Fields that are neither Doppler nor strength. A cloud with some other field might hide either in it.
OTHER_NAMES = {
    "x",
    "y",
    "z",
    "range",
    "azimuth",
    "elevation",
    "rgb",
    "rgba",
    "noise",
    "noise_db",
    "label",
    "instance",
    "ring",
    "time",
    "timestamp",
    "t",
    "id",
    "_",
}
MODEL_POWER_DB = (12.0, 4.0)  # median and spread of the strengths that the shipped weights know


@dataclass(frozen=True)
class Layout:
    """Which fields mean what. `axes` is what the driver is known to use."""

    name: str
    doppler: str | None
    strength: str | None
    linear: bool = False  # strength is not yet in decibels
    axes: str = "flu"


DRIVERS = {
    frozenset({"alpha", "beta", "doppler", "power"}): Layout("Oculii Eagle", "doppler", "power", axes="rdf"),
    frozenset({"v", "r", "rcs"}): Layout("Continental ARS548", "v", "rcs"),
    frozenset({"h", "s", "v"}): Layout("Altos", "h", "s", linear=True),
}


def recognise(names: list[str], settings: RadarSettings) -> Layout:
    """The layout of a cloud with these lower-case field names."""
    listed = f"its fields are {', '.join(names) or 'none'}"
    if not {"x", "y", "z"} <= set(names):
        raise InputError(f"the cloud has no x, y and z; {listed}")
    doppler, strength = (
        next((name for name in usual if name in names), None) for usual in (DOPPLER_NAMES, STRENGTH_NAMES)
    )
    generic = Layout("generic", doppler, strength)
    found = next((layout for fields, layout in DRIVERS.items() if fields <= set(names)), generic)
    chosen = {}
    for role, asked, guess in (
        ("doppler", settings.doppler_field.lower(), found.doppler),
        ("power", settings.power_field.lower(), found.strength),
    ):
        if asked not in ("auto", "none", *names):
            raise InputError(f"radar.{role}_field is '{asked}', which the cloud lacks; {listed}")
        chosen[role] = guess if asked == "auto" else None if asked == "none" else asked
    strangers = set(names) - OTHER_NAMES - set(STRENGTH_NAMES) - {chosen["power"]}
    if chosen["doppler"] is None and settings.doppler_field == "auto" and strangers:
        raise InputError(
            f"the cloud's layout is unknown; {listed}. "
            "Set radar.doppler_field and radar.power_field to the right ones, or to none"
        )
    return Layout(
        found.name,
        chosen["doppler"],
        chosen["power"],
        found.linear and chosen["power"] == found.strength,
        found.axes,
    )


def read_points(message: Any) -> Array:
    """The points as a flat structured array with lower-case names."""
    width, height, step = message.width, message.height, message.point_step
    if width * height > MOST_POINTS:
        raise InputError(f"the cloud has {width * height} points; the limit is {MOST_POINTS}")
    fields = {field.name.lower(): field for field in message.fields if field.datatype in DATATYPES}
    try:
        formats = ["<>"[bool(message.is_bigendian)] + DATATYPES[field.datatype] for field in fields.values()]
        point = np.dtype(
            {
                "names": list(fields),
                "formats": formats,
                "offsets": [field.offset for field in fields.values()],
                "itemsize": step,
            }
        )
        if not width * height:
            return np.zeros(0, point)
        if any(field.offset >= step for field in fields.values()):
            raise ValueError
        return rows_of(message.data, height, width * step, message.row_step).view(point).reshape(-1)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"the cloud's fields, point_step {step} and size {width}x{height} do not fit its "
            f"{len(message.data)} bytes"
        ) from None


class CloudReader:
    """Reads one radar's clouds, and learns the scale of its strength."""

    def __init__(self, settings: RadarSettings) -> None:
        self._settings = settings
        self.layout: Layout | None = None
        self._scale, self._scale_points = np.array(MODEL_POWER_DB), 0

    def read(self, message: Any, stamp_s: float) -> Scan:
        """The cloud's real returns, in its own axes."""
        points = (
            read_points(message)
            if message.fields or message.width * message.height
            else np.zeros(0, [(axis, "f4") for axis in "xyz"])
        )
        layout = (
            recognise(list(points.dtype.names or ()), self._settings)
            if len(points)
            else Layout("empty", None, None)
        )
        if len(points) and layout != self.layout:
            self.layout, self._scale_points = layout, 0
        with np.errstate(invalid="ignore", divide="ignore"):
            xyz = (
                np.column_stack([points[axis].astype(float) for axis in "xyz"])
                if len(points)
                else np.zeros((0, 3))
            )
            reach = np.maximum(np.maximum(np.abs(xyz[:, 0]), np.abs(xyz[:, 1])), np.abs(xyz[:, 2]))
            real = (reach > 1e-3) & (reach < FARTHEST_M)
            doppler, power = (
                points[name][real].astype(float) if name else np.full(real.sum(), np.nan)
                for name in (layout.doppler, layout.strength)
            )
            power = 10 * np.log10(power) if layout.linear else power
        doppler, power = (np.where(np.abs(values) < 1e9, values, np.nan) for values in (doppler, power))
        return Scan(
            stamp_s,
            xyz[real],
            doppler * (1 if self._settings.doppler_sign == "receding" else -1),
            self._as_known(power),
        )

    def _as_known(self, power: Array) -> Array:
        """Strength on the model's scale. One that already lies there is left alone."""
        known = power[np.isfinite(power)][:: 1 + len(power) // 2000]
        if len(known):
            low, median, high = np.percentile(known, (16, 50, 84))
            self._scale_points = min(self._scale_points + len(known), 100 * len(known))
            self._scale += (
                (np.array([median, (high - low) / 2]) - self._scale) * len(known) / self._scale_points
            )
        median, spread = self._scale
        if 5 <= median <= 25 and spread <= 10:
            return power
        return MODEL_POWER_DB[0] + (power - median) * MODEL_POWER_DB[1] / max(spread, MODEL_POWER_DB[1])
