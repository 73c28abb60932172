"""The inference back ends, and the choice among them."""

import os
import platform
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from physfusion_ros.errors import InputError
from physfusion_ros.runtime.cache import exported
from physfusion_ros.runtime.weights import Weights
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import RuntimeSettings

MOST_THREADS = 4
FAST_AT_INTEGERS = platform.machine() == "x86_64"
PARTS = ("radar", "image", "queries")
NVIDIA_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}


class Session(Protocol):
    """A loaded network. `name` says what it runs on."""

    name: str

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run on a batch of one."""


def import_openvino() -> ModuleType:
    """OpenVINO without its model converter, whose import reports usage."""
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def openvino_options(half: bool, threads: int) -> dict[str, object]:
    """For the lowest latency on cores that are shared with other programs."""
    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    return options if half else options | {"INFERENCE_PRECISION_HINT": "f32"}


class OpenVinoSession:
    """The graph in three parts, so that the convolutions alone can run in fewer bits."""

    def __init__(self, weights: Weights, half: bool, threads: int) -> None:
        core, self._requests = import_openvino().Core(), []
        tensors: dict[str, Any] = {}
        *graphs, integers = exported(weights, *PARTS, "integers")
        in_integers = bool(half and integers and FAST_AT_INTEGERS)
        if in_integers:
            graphs[PARTS.index("image")], half = integers, False
        options = [openvino_options(half and part == "image", threads) for part in PARTS]
        with ThreadPoolExecutor() as pool:
            models = pool.map(core.compile_model, map(core.read_model, graphs), repeat("CPU"), options)
        for part, model in zip(PARTS, models, strict=True):
            self._requests.append(request := model.create_infer_request())
            # The parts share their tensors, so a call copies nothing between them.
            for port in (*model.inputs, *model.outputs):
                shared = next(
                    (tensors[name] for name in port.names if name in tensors), request.get_tensor(port)
                )
                request.set_tensor(port, shared)
                tensors |= dict.fromkeys(port.names, shared)
            if part == "image":
                kind = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
                self.name = f"OpenVINO on cpu, {'int8' if in_integers else kind}"
        self._arrays = {name: tensor.data for name, tensor in tensors.items()}

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run on a batch of one. The arrays are valid until the next call."""
        for name in inputs.keys() & self._arrays.keys():
            self._arrays[name][...] = inputs[name]
        for request in self._requests:
            request.infer(share_outputs=True)
        return self._arrays


class OnnxRuntimeSession:
    """The whole graph in float32."""

    def __init__(self, weights: Weights, device: str, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
        except ImportError:
            raise InputError(
                "this back end needs the onnxruntime package (onnxruntime-gpu for cuda and tensorrt)"
            ) from None
        missing = f"runtime.device is {device}, but ONNX Runtime cannot use its {PROVIDERS[device]}"
        if PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise InputError(missing)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            exported(weights, "whole")[0], options, providers=[PROVIDERS[device]]
        )
        if self._session.get_providers()[0] != PROVIDERS[device]:
            raise InputError(missing)
        self.name = f"ONNX Runtime on {device}, float32"
        self._takes, self._gives = (
            [x.name for x in self._session.get_inputs()],
            [x.name for x in self._session.get_outputs()],
        )

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run on a batch of one."""
        return dict(
            zip(
                self._gives,
                self._session.run(None, {name: inputs[name] for name in self._takes}),
                strict=True,
            )
        )


def _torch_has_cuda() -> bool:
    """Loads torch only on a machine with an NVIDIA driver."""
    if not any(device.exists() for device in NVIDIA_DEVICES):
        return False
    import torch

    return torch.cuda.is_available()


def thread_count(settings: RuntimeSettings) -> int:
    """The CPU threads that the network gets."""
    return settings.threads or min(len(os.sched_getaffinity(0)), MOST_THREADS)


def open_session(weights: Weights, settings: RuntimeSettings) -> Session:
    """Load the weights into the back end that the settings ask for."""
    backend, device, half, threads = (
        settings.backend,
        settings.device,
        settings.precision == "auto",
        thread_count(settings),
    )
    if device == "auto":
        device = "cuda" if backend in ("auto", "torch") and _torch_has_cuda() else "cpu"
    if backend == "auto":
        backend = {"cpu": "openvino", "cuda": "torch", "tensorrt": "onnxruntime"}[device]  # type: ignore[assignment]
    if backend == "onnxruntime":
        return OnnxRuntimeSession(weights, device, threads)
    if backend == "openvino" and device == "cpu":
        return OpenVinoSession(weights, half, threads)
    if backend == "torch" and device != "tensorrt":
        from physfusion_ros.runtime.reference import TorchSession

        return TorchSession(weights, device == "cuda", half, threads)
    raise InputError(f"runtime.backend {backend} cannot run on runtime.device {device}")
