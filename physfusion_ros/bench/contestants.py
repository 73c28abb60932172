"""What is timed. Each contestant takes a frame's number and returns seconds by row of the table."""

import time
import warnings
from collections.abc import Callable, Sequence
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
NANO, NANO_EXPORTED, MEDIUM = (
    "YOLO11n track(), as installed",
    "YOLO11n track(), OpenVINO",
    "YOLOv8-M network, OpenVINO",
)
NANO_CUDA, MEDIUM_CUDA = "YOLO11n track(), CUDA", "YOLOv8-M network, CUDA graph"
COMPARED = {NANO: WHOLE, NANO_EXPORTED: WHOLE, NANO_CUDA: WHOLE, MEDIUM: NETWORK, MEDIUM_CUDA: NETWORK}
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
    return network


def _exported(name: str, folder: Path) -> Any:
    """An untrained peer as an OpenVINO model."""
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _network(name),
            (torch.zeros(1, 3, *PEER_SHAPE),),
            folder / f"{name}.onnx",
            opset_version=18,
            dynamo=False,
        )
    return import_openvino().Core().read_model(folder / f"{name}.onnx")


def exported_nano(folder: Path) -> Path:
    """The folder of an OpenVINO YOLO11n that Ultralytics can load."""
    target = folder / "yolo11n_openvino_model"
    import_openvino().save_model(_exported("yolo11n", folder), target / "yolo11n.xml", compress_to_fp16=False)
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


def rivals(images: Sequence[Path], runtime: RuntimeSettings, folder: Path) -> list[Contestant]:
    """The peers, untrained: they find nothing, so their NMS and tracker have less to do than in use."""
    nano, exported = tracking("yolo11n.yaml", runtime), tracking(str(exported_nano(folder)), runtime)
    options = openvino_options(runtime.precision == "auto", thread_count(runtime))
    medium = (
        import_openvino()
        .Core()
        .compile_model(_exported("yolov8m", folder), "CPU", options)
        .create_infer_request()
    )
    pixels = np.random.default_rng(0).random((1, 3, *PEER_SHAPE), np.float32)
    return [
        _timed(NANO, lambda number: nano(str(images[number % len(images)]))),
        _timed(NANO_EXPORTED, lambda number: exported(str(images[number % len(images)]))),
        _timed(MEDIUM, lambda _: medium.infer([pixels], share_inputs=True, share_outputs=True)),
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
        _timed(NANO_CUDA, lambda number: nano(str(images[number % len(images)]))),
        _timed(MEDIUM_CUDA, medium),
    ]
