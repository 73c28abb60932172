import io
import json
import sys
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from physfusion_ros.datasets.waterscenes import WaterScenes

chunk = pytest.importorskip("rerun.chunk", reason="rerun-sdk, the viewer extra, is not installed")


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.setenv("CI", "1")
    monkeypatch.setenv("RERUN_STRICT", "1")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def read(path):
    """The values of each entity and component, by frame."""
    values = defaultdict(dict)
    for part in chunk.RrdReader(path).stream():
        batch = part.to_record_batch()
        for row in batch.select([x for x in batch.schema.names if x == "frame" or ":" in x]).to_pylist():
            for name, value in row.items():
                if value is not None:
                    values[part.entity_path, name.split(":")[-1]][row.get("frame")] = value
    return values


def test_a_folder_is_recorded_with_its_labels(physfusion, folder, tmp_path):
    physfusion("view", folder, "--split", "val", "--save", tmp_path / "val.rrd")
    values, dataset = read(tmp_path / "val.rrd"), WaterScenes(folder)
    assert chunk.RrdReader(tmp_path / "val.rrd").blueprints()
    for key in (
        ("/camera/mask", "buffer"),
        ("/camera/radar", "positions"),
        ("/camera/detections", "half_sizes"),
        ("/boat/radar", "positions"),
        ("/boat/obstacles", "positions"),
        ("/boat/detections", "positions"),
    ):
        assert sorted(values[key]) == [0, 1, 2, 3] and any(values[key].values()), key
    for number, (_, name) in enumerate(dataset.timeline("val")):
        image = Image.open(io.BytesIO(bytes(values["/camera/image", "blob"][number][0])))
        assert image.format == "JPEG" and values["/camera/name", "labels"][number] == [name]
        boxes = dataset.boxes(name, *image.size).boxes
        centres = np.reshape(values["/camera/labels", "centers"][number], (-1, 2))
        assert centres == pytest.approx((boxes[:, :2] + boxes[:, 2:]) / 2, abs=0.01)


def test_a_bag_without_its_camera_has_tracks_with_velocities(physfusion, bag, tmp_path):
    physfusion("view", bag, "--topic", "camera=none", "--save", tmp_path / "bag.rrd")
    values = read(tmp_path / "bag.rrd")
    last = max(values["/boat/tracks", "centers"])
    assert (
        len(values["/boat/tracks", "centers"][last]) == len(values["/boat/velocities", "vectors"][last]) > 0
    )
    assert not values["/camera/image", "blob"] and not values["/camera/labels", "centers"]


def test_the_viewer_is_private_and_gets_the_recording(physfusion, folder, tmp_path, monkeypatch):
    program = tmp_path / "rerun"
    program.write_text(
        f'#!/bin/sh\ncd "{tmp_path}"\necho "$@" >arguments\nenv >variables\n'
        'cp "$XDG_CONFIG_HOME/rerun/analytics.json" .\ncat >piped.rrd\n'
    )
    program.chmod(0o700)
    monkeypatch.setattr("physfusion_ros.cli.view.files", lambda _: tmp_path)
    monkeypatch.delenv("CI")
    for name in ("DISPLAY", "FORCE_RERUN_ANALYTICS", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, "theirs")
    physfusion("view", folder / "image/00001.jpg")
    variables = (tmp_path / "variables").read_text().splitlines()
    assert "CI=1" in variables and [x for x in variables if x.endswith("=theirs")] == ["DISPLAY=theirs"]
    assert json.loads((tmp_path / "analytics.json").read_text())["analytics_enabled"] is False
    assert "--bind=127.0.0.1" in (tmp_path / "arguments").read_text()
    assert list(read(tmp_path / "piped.rrd")["/camera/image", "blob"]) == [0]


def test_what_cannot_be_done_is_said(physfusion, folder, tmp_path, monkeypatch):
    assert "no display" in physfusion("view", folder, status=1)
    assert "ends in .rrd" in physfusion("view", folder, "--save", tmp_path / "a.json", status=1)
    monkeypatch.setitem(sys.modules, "rerun", None)
    assert "pip install rerun-sdk" in physfusion("view", folder, "--save", tmp_path / "a.rrd", status=1)
    assert not any(tmp_path.iterdir())


def test_a_viewer_that_dies_with_data_unread_ends_the_command(physfusion, folder, tmp_path, monkeypatch):
    (tmp_path / "rerun").write_text("#!/bin/sh\nsleep 2\nexit 1\n")
    (tmp_path / "rerun").chmod(0o700)
    monkeypatch.setattr("physfusion_ros.cli.view.files", lambda _: tmp_path)
    monkeypatch.setenv("DISPLAY", "unused")
    assert "viewer failed" in physfusion("view", folder, "--split", "val", status=1)
