"""One moment as different drivers would send it. Each variant changes a dict of messages by input."""

from dataclasses import replace

import cv2
import numpy as np

from physfusion_ros.datasets import messages
from physfusion_ros.intake.clouds import DATATYPES
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import BODY_FROM_CAMERA, BODY_FROM_RADAR

CODES = {kind: code for code, kind in DATATYPES.items()}


def cloud(layout, step, columns, rows=1, padding=0, order="<"):
    """`layout` is name[:type][@offset] for each field. Fields with no column hold ones."""
    fields, offset = [], 0
    for word in layout.split():
        word, _, at = word.partition("@")
        name, _, kind = word.partition(":")
        fields.append((name, kind or "f4", int(at or offset)))
        offset = fields[-1][2] + int(fields[-1][1][1])
    names, kinds, offsets = zip(*fields, strict=True)
    point = np.dtype(
        {"names": names, "formats": [order + x for x in kinds], "offsets": offsets, "itemsize": step}
    )
    points = np.zeros(len(columns["x"]) // rows * rows, point)
    for name in names:
        points[name] = columns[name][: len(points)] if name in columns else 1
    data = np.pad(np.frombuffer(points.tobytes(), np.uint8).reshape(rows, -1), ((0, 0), (0, padding)))
    described = [
        messages.make("sensor_msgs/PointField", name, at, CODES[kind], 1) for name, kind, at in fields
    ]
    shape = rows, len(points) // rows, described, order == ">", step, data.shape[1]
    return messages.make(
        "sensor_msgs/PointCloud2", messages.header(0, messages.RADAR), *shape, data.ravel(), False
    )


def raw(pixels, encoding, padding=0, big=False):
    data = np.pad(
        np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding))
    )
    header = messages.header(0, messages.CAMERA)
    return messages.make(
        "sensor_msgs/Image", header, *pixels.shape[:2], encoding, big, data.shape[1], data.ravel()
    )


def bayer(rgb, pattern):
    mosaic = np.empty(rgb.shape[:2], np.uint8)
    for (row, column), colour in zip(np.ndindex(2, 2), pattern, strict=True):
        mosaic[row::2, column::2] = rgb[row::2, column::2, "rgb".index(colour)]
    return mosaic


class Moment:
    def __init__(self, voyage):
        self.voyage, self.rgb, self.scan = voyage, look(voyage, 0).pixels, listen(voyage, 0)[0]
        self.bgr, self.grey = self.rgb[..., ::-1], cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    def messages(self, stamp_s, **changes):
        mounts = {messages.CAMERA: BODY_FROM_CAMERA, messages.RADAR: BODY_FROM_RADAR}
        made = {
            "tf_static": messages.mounts(stamp_s, mounts),
            "camera_info": messages.camera_info(stamp_s, self.voyage.camera),
            "odometry": messages.odometry(self.voyage.ego(0)),
            "radar": messages.point_cloud(self.scan),
            "camera": raw(self.rgb, "rgb8"),
        } | changes
        for name in set(made) - {"tf_static"}:
            made[name].header = messages.header(stamp_s, made[name].header.frame_id)
        return [(name, stamp_s, message) for name, message in made.items()]

    def radar(self, layout, step, doppler=None, strength=None, scale=lambda x: x, filler=(), **options):
        """The scan under a driver's names, with `filler` rows after it."""
        table = np.column_stack([self.scan.xyz, self.scan.doppler_mps, scale(self.scan.power_db)])
        table = np.vstack([table, np.reshape(filler, (-1, 5))])
        x, y, z = table[:, :3].T
        xyz = (-y, -z, x) if "alpha" in layout else (x, y, z)
        columns = dict(zip("xyz", xyz, strict=True)) | {doppler: table[:, 3], strength: table[:, 4]}
        return {"radar": cloud(layout, step, columns, **options)}

    def dense(self, count):
        table = np.column_stack([self.scan.xyz, self.scan.doppler_mps, self.scan.power_db])
        return np.resize(table, (count - len(table), 5)) + np.random.default_rng(0).normal(
            0, 0.01, (count - len(table), 5)
        )

    def encoded(self, kind):
        return {"camera": messages.compressed_image(0, cv2.imencode(f".{kind}", self.bgr)[1].tobytes(), kind)}

    def sized(self, width, height, described=True):
        camera = self.voyage.camera.resized(width, height) if described else self.voyage.camera
        pixels = cv2.resize(self.rgb, (width, height), interpolation=cv2.INTER_AREA)
        return {"camera": raw(pixels, "rgb8"), "camera_info": messages.camera_info(0, camera)}

    def distorted(self):
        lens = replace(self.voyage.camera, distortion=np.array([-0.12, 0.02, 0, 0, 0]))
        uv = np.mgrid[0 : lens.height, 0 : lens.width][::-1].reshape(2, -1).T.astype(float)
        source = self.voyage.camera.project(lens.rays(uv)).reshape(lens.height, lens.width, 2)
        info = messages.camera_info(0, lens)
        info.d = lens.distortion
        pixels = cv2.remap(
            self.rgb, source.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        return {"camera": raw(pixels, "rgb8"), "camera_info": info}


PLAIN = "x y z doppler power"
CLOUDS = {
    "oculii": lambda m: m.radar(
        "x y z alpha@16 beta range doppler power recoveredSpeed a:u2 b:u2 c:u2 d:u2", 48, "doppler", "power"
    ),
    "ars548": lambda m: m.radar("x y z v r RCS:i1 azimuth elevation", 29, "v", "RCS", lambda x: 2 * x - 40),
    "nebula": lambda m: m.radar(
        "x y z azimuth@16 azimuth_std elevation elevation_std range range_std range_rate "
        "range_rate_std rcs:i1",
        64,
        "range_rate",
        "rcs",
    ),
    "smartmicro": lambda m: m.radar(
        "x y z radial_speed power rcs noise snr azimuth_angle elevation_angle range",
        44,
        "radial_speed",
        "power",
        lambda x: x + 90,
    ),
    "ti": lambda m: m.radar("x y z intensity@16", 32, None, "intensity"),
    "ti with velocity": lambda m: m.radar("x y z intensity@16 velocity", 32, "velocity", "intensity"),
    "ti with snr": lambda m: m.radar("x y z snr_db noise_db v_doppler_mps", 24, "v_doppler_mps", "snr_db"),
    "altos": lambda m: m.radar(
        "x y z h@16 s v", 32, "h", "s", lambda x: 10 ** (x / 10), np.zeros((15000, 5))
    ),
    "arbe": lambda m: m.radar(
        "x y z rgb range azimuth elevation doppler power", 64, "doppler", "power", filler=m.dense(94000)
    ),
    "sensrad": lambda m: m.radar("x y z doppler power range", 24, "doppler", "power"),
    "bosch": lambda m: m.radar(
        "x y z radial_velocity@36 radar_cross_section@48 signal_noise_ratio",
        96,
        "radial_velocity",
        "signal_noise_ratio",
    ),
    "shuffled types": lambda m: m.radar("power:u2 z:f8 Doppler y:f8 x:f8", 33, "Doppler", "power"),
    "big-endian": lambda m: m.radar(PLAIN, 20, "doppler", "power", order=">"),
    "organised": lambda m: m.radar(
        PLAIN, 20, "doppler", "power", filler=np.full((9, 5), np.nan), rows=4, padding=6
    ),
    "no strength": lambda m: m.radar("x y z doppler", 16, "doppler"),
    "bare": lambda m: m.radar("x y z", 12),
}
IMAGES = {
    "bgr8": lambda m: raw(m.bgr, "bgr8"),
    "padded": lambda m: raw(m.bgr, "bgr8", padding=13),
    "rgba8": lambda m: raw(cv2.cvtColor(m.rgb, cv2.COLOR_RGB2RGBA), "rgba8"),
    "bgra8": lambda m: raw(cv2.cvtColor(m.rgb, cv2.COLOR_RGB2BGRA), "bgra8"),
    "mono8": lambda m: raw(m.grey, "mono8"),
    "mono16": lambda m: raw(m.grey.astype("<u2") * 257, "mono16"),
    "mono16 of 12 bits": lambda m: raw((m.grey.astype(int) * 16).astype(">u2"), "mono16", big=True),
    "uyvy": lambda m: raw(cv2.cvtColor(m.rgb, cv2.COLOR_RGB2YUV_UYVY), "yuv422"),
    "yuyv": lambda m: raw(cv2.cvtColor(m.rgb, cv2.COLOR_RGB2YUV_YUY2), "yuv422_yuy2"),
} | {x: lambda m, x=x: raw(bayer(m.rgb, x), f"bayer_{x}8") for x in ("rggb", "bggr", "gbrg", "grbg")}
CAMERAS = {name: lambda m, make=make: {"camera": make(m)} for name, make in IMAGES.items()} | {
    "4:3": lambda m: m.sized(800, 600),
    "4k": lambda m: m.sized(3840, 2160),
    "info of another size": lambda m: m.sized(960, 540, described=False),
    "distorted": Moment.distorted,
    "jpeg": lambda m: m.encoded("jpeg"),
    "png": lambda m: m.encoded("png"),
}
