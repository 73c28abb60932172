import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scenes import frame_at, harbour

from physfusion_ros.errors import InputError
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime import cache
from physfusion_ros.runtime.weights import SHIPPED, open_weights
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module")
def frames():
    return [frame_at(harbour(), tick / 10) for tick in range(3)]


def answers(frames, **runtime):
    pipeline = Pipeline(parse(Settings, {"runtime": runtime}))
    sure = [x for x in [pipeline.step(frame) for frame in frames][-1].detections if x.score > 0.5]
    return np.array(sorted([*x.box, 100 * x.score, x.range_m, 100 * x.class_id] for x in sure))


@pytest.mark.parametrize(
    ("runtime", "tolerance"),
    [
        ({"backend": "openvino", "precision": "float32"}, 0.05),
        ({"backend": "onnxruntime"}, 0.05),
        ({"device": "cpu"}, 4.0),
        pytest.param({"device": "cuda"}, 2.0, marks=needs_cuda),
    ],
)
def test_back_ends_agree_with_torch(frames, runtime, tolerance):
    reference = answers(frames, backend="torch", device="cpu")
    assert len(reference) >= 2
    np.testing.assert_allclose(answers(frames, **runtime), reference, atol=tolerance)


def test_a_wider_input_finds_the_same_objects(frames):
    usual, wider = (answers(frames, backend="torch", device="cpu", input_width=x) for x in (0, 1280))
    assert not np.array_equal(usual, wider)
    np.testing.assert_allclose(wider[:, [0, 1, 2, 3, 5, 6]], usual[:, [0, 1, 2, 3, 5, 6]], atol=12)
    assert cache._entry(open_weights().at_width(1280)) != cache._entry(open_weights())
    with pytest.raises(InputError, match="too small"):
        open_weights().at_width(96)


def test_the_exported_path_loads_neither_torch_nor_telemetry(pipeline):
    code = (
        "import sys; from physfusion_ros.pipeline import *; "
        "Pipeline(Settings(runtime={'device': 'cpu'})); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "openvino" in loaded and not {"torch", "openvino_telemetry"} & set(loaded)


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_device_is_named(device):
    if torch.cuda.is_available():
        pytest.skip("there is a CUDA device")
    with pytest.raises(InputError, match=f"runtime.device is {device}"):
        Pipeline(parse(Settings, {"runtime.device": device}))


def test_export_has_the_state_as_fixed_inputs_and_outputs(physfusion, tmp_path):
    physfusion("export", "--out", tmp_path / "net.onnx")
    model = onnx.load(tmp_path / "net.onnx")
    onnx.checker.check_model(model)
    ends = {x.name: x.type.tensor_type.shape.dim for x in (*model.graph.input, *model.graph.output)}
    assert ends["memory_hidden"] == ends["hidden"]
    assert all(side.dim_value for shape in ends.values() for side in shape)
    assert {node.domain for node in model.graph.node} == {""}
    assert [node.op_type for node in model.graph.node if "image" in node.input] == ["Cast"]  # for TensorRT


def test_export_takes_the_nodes_width_and_spares_its_parameters(physfusion, exports, tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text(text := "/**: {ros__parameters: {runtime.input_width: 1280}}")
    physfusion("export", "--params-file", params, "--out", tmp_path / "net.onnx")
    assert [weights.about.config.image.width for weights in exports] == [1280]
    physfusion("export", "--params-file", params, "--out", params, status=1)
    assert params.read_text() == text


@pytest.fixture
def exports(monkeypatch, tmp_path):
    """Counts the exports, which are not really made."""
    made = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_export", lambda weights: made.append(weights) or {"whole": b"graph" * 99})
    return made


@pytest.mark.parametrize("damage", [lambda x: x[:99], lambda x: x.replace(b"graph", b"grape"), lambda x: b""])
def test_a_damaged_cache_is_rebuilt_once(exports, tmp_path, damage):
    weights = open_weights()
    cache.exported(weights, "whole")
    [entry] = (tmp_path / "cache/physfusion").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.exported(weights, "whole") == cache.exported(weights, "whole") == [b"graph" * 99]
    assert len(exports) == 2


def test_a_change_to_the_calibrating_frames_is_exported_again(exports, tmp_path, monkeypatch):
    package = shutil.copytree(cache.PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("weights"))
    monkeypatch.setattr(cache, "PACKAGE", package)
    for changed in ("viewer.py", "drawing.py", "training/weather.py", "simulation/camera.py"):
        (package / changed).write_text("")
        cache.exported(open_weights(), "whole")
    assert len(exports) == 3


def test_a_cache_that_cannot_be_written_does_not_stop_the_start(exports, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert cache.exported(open_weights(), "whole") == [b"graph" * 99]
    assert "XDG_CACHE_HOME" in caplog.text


def with_metadata(path, **changes):
    with safe_open(SHIPPED, "np") as file:
        save_file(load_file(SHIPPED), path, file.metadata() | changes)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no weights file"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-9] + b"123456789"), "checksum"),
        (lambda path: torch.save({"a": torch.zeros(1)}, path), "not a safetensors file"),
        (lambda path: save_file({"a": np.zeros(1)}, path), "no PhysFusion weights"),
        (lambda path: with_metadata(path, format_version="2"), "format version 2"),
    ],
)
def test_bad_weights_are_refused(tmp_path, write, message):
    write(tmp_path / "weights.bin")
    with pytest.raises(InputError, match=message):
        open_weights(tmp_path / "weights.bin")
