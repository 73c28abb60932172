"""Seeded damage to messages, bags and files: each is used or refused, and nothing breaks.

PHYSFUSION_MUTATIONS sets their number.
"""

import contextlib
import faulthandler
import os
import resource
import shutil
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scenes import harbour
from test_bags import write
from variants import Moment

from physfusion_ros.datasets.bags import Bag, Record
from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.datasets.messages import typestore
from physfusion_ros.datasets.sources import folder_frame, paired
from physfusion_ros.errors import InputError
from physfusion_ros.intake.health import findings
from physfusion_ros.intake.intake import Intake
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings, read_parameters
from physfusion_ros.simulation.dataset import write_view
from physfusion_ros.simulation.recording import record

COUNT = int(os.environ.get("PHYSFUSION_MUTATIONS", 2000))
CAP_BYTES, CAP_S = 2**31, 60
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e-30, 1e5, 3e38, -1e300]
WORDS = [
    b"nan",
    b"inf",
    b"-1",
    b"1e999",
    b",",
    b";",
    b"\n",
    b'"',
    b"\xff",
    b"\x00",
    b"9" * 30,
    b"[",
    b": ",
    b"&a",
]


@pytest.fixture(autouse=True)
def _capped(pipeline):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + CAP_BYTES, before[1]))
    yield
    faulthandler.cancel_dump_traceback_later()
    resource.setrlimit(resource.RLIMIT_AS, before)


def seeds(share):
    for seed in range(round(COUNT * share)):
        faulthandler.dump_traceback_later(CAP_S, exit=True, file=2)
        yield np.random.default_rng(seed)


@pytest.fixture(scope="module")
def voyage():
    return harbour(camera=harbour().camera.resized(320, 180), clutter=5)


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, kind = int(rng.random() ** rng.choice([1, 4]) * len(data)), rng.integers(6)
        with np.errstate(over="ignore"):
            number = np.array(rng.choice(FLOATS)).astype(rng.choice(["f4", "f8"])).tobytes()
        if kind == 0:
            del data[at : at + rng.choice([1, 20, len(data)])]
        elif kind == 1:
            data[at:at] = WORDS[rng.integers(len(WORDS))]
        else:
            patch = (rng.bytes(1), b"\xff" * 4, bytes(4), number)[kind - 2]
            data[at // 4 * 4 : at // 4 * 4 + len(patch)] = patch
    return bytes(data)


def altered(rng, value):
    """A message with one field, at any depth, changed within its type."""
    if is_dataclass(value):
        name = rng.choice([x.name for x in fields(value) if x.name.islower() and "__" not in x.name])
        return replace(value, **{name: altered(rng, getattr(value, name))})
    if isinstance(value, list):
        return [altered(rng, x) if rng.random() < 0.3 else x for x in value]
    if isinstance(value, np.ndarray):
        if value.dtype == np.uint8:
            return np.frombuffer(damaged(rng, value.tobytes()), np.uint8)
        return np.where(rng.random(len(value)) < 0.2, rng.choice(FLOATS), value)
    choices = {float: FLOATS, str: ["", "x", "base_link", "mono16", "equidistant"], bool: [True, False]}
    options = choices.get(type(value), [0, 1, 3, 8, value + 1 if isinstance(value, int) else 0, 2**31 - 1])
    return options[rng.integers(len(options))]


def assert_finite(result):
    assert np.isfinite(result.obstacles.points).all()
    for found in result.detections:
        assert np.isfinite([found.score, *found.box, found.range_m or 0]).all()
        assert found.place is None or np.isfinite(found.place.covariance).all()
    for known in filter(None, (x.kinematics for x in result.tracks)):
        assert np.isfinite(
            [known.range_m, known.speed_mps, known.cpa_m, known.tcpa_s, known.covariance.sum()]
        ).all()


def test_messages(pipeline, voyage):
    sound, intake = list(record(voyage, 2.0)), Intake(Settings(), 960)
    sound = [x for x in sound if x[0] not in ("odometry", "imu") or round(x[1] * 50) % 5 == 0]
    sound += [(name, sound[-1][1], x) for name, _, x in Moment(voyage).messages(sound[-1][1] + 0.05)]

    def stream():
        for number, rng in enumerate(seeds(0.7)):
            lap, index = divmod(number, len(sound))
            name, time_s, message = sound[index]
            kind, time_s = message.__msgtype__, time_s + 2.2 * lap
            yield name, time_s, message
            if rng.random() < 0.7:
                yield name, time_s, altered(rng, message)
            else:
                yield (
                    name,
                    time_s,
                    Record(name, kind, 0, damaged(rng, typestore().serialize_cdr(message, kind))).message(),
                )

    steps = 0
    for steps, found in enumerate(paired(stream(), intake), 1):  # noqa: B007
        assert_finite(pipeline.step(found.frame))
        findings(intake, 0, "odometry")
    assert steps > COUNT / 40 and sum(x.dropped for x in intake.vitals.values()) > COUNT / 40


@pytest.mark.parametrize(("name", "options"), [("a", {}), ("a", {"storage": "MCAP"}), ("a.bag", {})])
def test_bags(voyage, tmp_path, name, options):
    path = write(tmp_path / name, list(record(replace(voyage, bodies=()), 0.1)), **options)
    files, outcomes = (
        {x: x.read_bytes() for x in (sorted(path.iterdir()) if path.is_dir() else [path])},
        set(),
    )
    for rng in seeds(0.03):
        file = list(files)[rng.integers(len(files))]
        file.write_bytes(damaged(rng, files[file]))
        with contextlib.suppress(InputError):
            outcomes.add(len(list(paired(Bag(path).messages(), Intake(Settings(), 960)))))
        file.write_bytes(files[file])
    assert 1 in outcomes


def test_files(pipeline, voyage, tmp_path):
    write_view(tmp_path, "1", replace(voyage, bodies=voyage.bodies[:2]), 0)
    (tmp_path / "val.txt").write_text("./images/1.jpg\n")
    shutil.copy(Path(__file__).parent.parent / "config/usv.yaml", tmp_path)
    files, refused = {x: x.read_bytes() for x in sorted(tmp_path.rglob("*.*"))}, 0
    for rng in seeds(0.21):
        file = list(files)[rng.integers(len(files))]
        file.write_bytes(damaged(rng, files[file]))
        try:
            if file.suffix == ".yaml":
                parse(Settings, read_parameters(file))
            else:
                dataset = open_dataset(tmp_path)
                [(stamp_s, frame_id)] = dataset.timeline("val")
                dataset.semantic(frame_id, (320, 180))
                assert np.isfinite(dataset.boxes(frame_id, 320, 180).boxes).all()
                frame = folder_frame(dataset, frame_id, stamp_s, 960)
                if file.parent.name in ("radar", "calib"):
                    assert_finite(pipeline.step(frame))
        except InputError:
            refused += 1
        file.write_bytes(files[file])
    assert 0 < refused < COUNT * 0.21
