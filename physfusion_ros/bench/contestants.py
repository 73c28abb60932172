"""What is timed. Each contestant takes a frame's number and returns seconds by row of the table."""

import time
import warnings
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from physfusion_ros import peers
from physfusion_ros.datasets.sources import folder_frame
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.sessions import import_openvino, openvino_options, thread_count
from physfusion_ros.settings import RuntimeSettings

Contestant = Callable[[int], dict[str, float]]
WHOLE, NETWORK = "whole frame, from disk", "  network"
PEER_SHAPE = (384, 640)


def ours(pipeline: Pipeline, dataset: WaterScenes, timeline: Sequence[tuple[float, str]]) -> Contestant:
    """A JPEG and a radar file to tracks, with nothing read ahead."""

    def step(number: int) -> dict[str, float]:
        start = time.perf_counter()
        stamp_s, frame_id = timeline[number % len(timeline)]
        frame = folder_frame(dataset, frame_id, stamp_s, pipeline.config.image.width)
        read = time.perf_counter()
        pipeline.step(frame)
        return {WHOLE: time.perf_counter() - start, "  read and decode": read - start} | {
            f"  {stage}": x for stage, x in pipeline.stopwatch.seconds.items()
        }

    return step


def _timed(name: str, call: Callable[[int], object]) -> Contestant:
    def step(number: int) -> dict[str, float]:
        start = time.perf_counter()
        call(number)
        return {name: time.perf_counter() - start}

    return step


def _network(name: str) -> Any:
    """An untrained peer, fused, that gives one tensor."""
    network = peers.ultralytics().YOLO(f"{name}.yaml").model.fuse().eval().requires_grad_(False)
    network.model[-1].export, network.model[-1].format = True, "onnx"
    for bias in (x for x in network.parameters() if x.dim() == 1):
        bias += bias.clone().normal_(0, 1e-3)  # the export would merge equal ones
    return network


def _exported(name: str, integers: bool) -> Any:
    """An untrained peer as an OpenVINO model. Its `integers` are made as the pipeline's are."""
    import onnx
    import torch

    from physfusion_ros.export.integers import quantized

    pixels, file = torch.rand(1, 3, *PEER_SHAPE), BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(_network(name), (pixels,), file, input_names=["x"], opset_version=18, dynamo=False)  # type: ignore[arg-type]
    model = onnx.load_from_string(file.getvalue())
    model = quantized(model, [{"x": pixels.numpy()}]) if integers else model
    return import_openvino().Core().read_model(model.SerializeToString())


def exported_nano(folder: Path, integers: bool = False) -> Path:
    """The folder of an OpenVINO YOLO11n that Ultralytics can load."""
    target = folder / f"yolo11n{'_int8' * integers}_openvino_model"
    model = _exported("yolo11n", integers)
    import_openvino().save_model(model, target / "yolo11n.xml", compress_to_fp16=False)
    about = {
        "task": "detect",
        "stride": 32,
        "batch": 1,
        "imgsz": list(PEER_SHAPE),
        "names": {n: str(n) for n in range(80)},
    }
    (target / "metadata.yaml").write_text(yaml.safe_dump(about))
    return target


def tracking(model: str, runtime: RuntimeSettings, cuda: bool = False) -> Callable[[Any], Any]:
    """`track()` with ByteTrack, on as many threads as the pipeline has."""
    import torch

    if not cuda:
        import_openvino()
    yolo = peers.ultralytics().YOLO(model, task="detect")

    def track(source: Any) -> Any:
        torch.set_num_threads(thread_count(runtime))
        return yolo.track(
            source,
            persist=True,
            tracker="bytetrack.yaml",
            verbose=False,
            device=0 if cuda else "cpu",
            quantize=16 if cuda and runtime.precision == "auto" else None,
            imgsz=640 if model.endswith(".yaml") else PEER_SHAPE,
        )

    return track


def _nano(kind: str, track: Callable[[Any], Any], images: Sequence[Path]) -> Contestant:
    return _timed(f"YOLO11n track(), {kind}", lambda number: track(str(images[number % len(images)])))


def rivals(
    images: Sequence[Path], runtime: RuntimeSettings, integers: bool, folder: Path
) -> list[Contestant]:
    """The peers, untrained: they find nothing, so their NMS and tracker have less to do than in use."""
    nanos = {"as installed": "yolo11n.yaml", "OpenVINO": exported_nano(folder)}
    nanos |= {"OpenVINO int8": exported_nano(folder, integers)} if integers else {}
    options = openvino_options(runtime.precision == "auto" and not integers, thread_count(runtime))
    compiled = import_openvino().Core().compile_model(_exported("yolov8m", integers), "CPU", options)
    medium, pixels = (
        compiled.create_infer_request(),
        np.random.default_rng(0).random((1, 3, *PEER_SHAPE), "f"),
    )
    return [
        *(_nano(kind, tracking(str(model), runtime), images) for kind, model in nanos.items()),
        _timed(
            f"YOLOv8-M network, OpenVINO{' int8' * integers}",
            lambda _: medium.infer([pixels], share_inputs=True, share_outputs=True),
        ),
    ]


def cuda_rivals(images: Sequence[Path], runtime: RuntimeSettings) -> list[Contestant]:
    """The peers on a GPU. As for the pipeline's network, the copies to it and back count."""
    import torch

    from physfusion_ros.runtime.reference import graphed

    nano = tracking("yolo11n.yaml", runtime, cuda=True)
    kind = torch.float16 if runtime.precision == "auto" else torch.float32
    network = _network("yolov8m").to("cuda", kind, memory_format=torch.channels_last)
    pixels = torch.randint(256, (1, *PEER_SHAPE, 3), dtype=torch.uint8)
    sent = pixels.cuda()
    replay = graphed(lambda: (network(sent.permute(0, 3, 1, 2).to(kind) / 255),))

    def medium(_: int) -> None:
        sent.copy_(pixels)
        replay()[0].cpu()

    return [
        _nano("CUDA", nano, images),
        _timed("YOLOv8-M network, CUDA graph", medium),
    ]
