"""physfusion detect"""

import argparse
import json
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import cv2
from tqdm import tqdm

from physfusion_ros.coco import coco_results, run_lengths
from physfusion_ros.datasets.sources import open_source, read_ahead
from physfusion_ros.drawing import annotated
from physfusion_ros.errors import InputError
from physfusion_ros.files import check_output, replacing
from physfusion_ros.masks import instance_mask, semantic_mask
from physfusion_ros.options import add_settings, add_topic, settings_from
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.weights import weights_for
from physfusion_ros.video import new_video


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "source", type=Path, help="a WaterScenes folder, a bag, a video, a folder of images or one image"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.json", help="COCO results")
    parser.add_argument("--split", metavar="NAME", help="only the frames in the folder's NAME.txt")
    parser.add_argument("--threshold", type=float, help="the least score")
    parser.add_argument("--no-radar", action="store_true", help="use the camera alone")
    parser.add_argument(
        "--no-memory", action="store_true", help="score each frame alone, with no state from the last"
    )
    parser.add_argument("--video", type=Path, metavar="OUT.mp4", help="also write an annotated video")
    parser.add_argument(
        "--masks", type=Path, metavar="DIR", help="also write each frame's semantic mask as ID.png"
    )
    parser.add_argument(
        "--instances", action="store_true", help="give each result its mask, as COCO run lengths"
    )
    add_topic(parser)
    add_settings(parser)


def _check_outputs(arguments: argparse.Namespace, weights: Path) -> None:
    source, masks = arguments.source, arguments.masks
    if arguments.out.is_dir() or arguments.out == arguments.video:
        raise InputError(f"--out must name a file of its own, not {arguments.out}")
    # Earlier results in a source's folder may be replaced; nothing else there may.
    check_output(
        arguments.out,
        None if source.is_dir() and arguments.out.suffix == ".json" else source,
        weights,
        arguments.params_file,
    )
    if arguments.video:
        check_output(arguments.video, source, weights)
    if masks and masks.exists() and any(masks.iterdir()):
        check_output(
            masks,
            source.parent if source.suffix.lower() == ".png" and masks.samefile(source.parent) else source,
        )


def run(arguments: argparse.Namespace) -> None:
    """Detect in every frame, and write what was asked for."""
    settings = settings_from(
        arguments,
        detection={"threshold": arguments.threshold, "memory": False if arguments.no_memory else None},
    )
    weights = weights_for(settings)
    source = open_source(
        arguments.source, settings, weights.about.config, arguments.split, dict(arguments.topic)
    )
    _check_outputs(arguments, weights.path)
    frames = found = 0
    with ExitStack() as stack:
        out = stack.enter_context(stack.enter_context(replacing(arguments.out)).open("w", encoding="utf-8"))
        append = stack.enter_context(new_video(arguments.video, source.rate_hz)) if arguments.video else None
        masks = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pipeline, bar = (
            Pipeline(settings),
            stack.enter_context(tqdm(total=source.count, unit="frame", disable=None)),
        )
        out.write("[")
        for image_id, frame in read_ahead(source.frames):
            result = pipeline.step(replace(frame, scans=()) if arguments.no_radar else frame)
            if append:
                append(annotated(result, frame.picture))
            if image_id is None:
                continue
            for entry, detection in zip(coco_results(image_id, result), result.detections, strict=True):
                if arguments.instances:
                    entry["segmentation"] = run_lengths(instance_mask(result, detection))
                out.write(("," if found else "") + "\n" + json.dumps(entry))
                found += 1
            if arguments.masks:
                (masks / f"{image_id}.png").write_bytes(
                    cv2.imencode(".png", semantic_mask(result, settings.camera.mask))[1].tobytes()
                )
            frames += 1
            bar.update()
        out.write("\n]\n")
        if arguments.masks:
            shutil.copytree(masks, arguments.masks, dirs_exist_ok=True, copy_function=shutil.copyfile)
    print(f"{found} detections in {frames} frames ({pipeline.engine.session.name}). Wrote {arguments.out}")
