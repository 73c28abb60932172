"""Detections as COCO results."""

from typing import Any

import cv2
import numpy as np

from physfusion_ros.result import Result
from physfusion_ros.sensing.geometry import Array


def coco_results(image_id: str | int, result: Result) -> list[dict[str, Any]]:
    """One entry for each detection."""
    return [
        {
            "image_id": image_id,
            "category_id": found.class_id,
            "bbox": [round(float(x), 2) for x in (*found.box[:2], *(found.box[2:] - found.box[:2]))],
            "score": round(found.score, 5),
            "class_name": found.class_name,
            "track_id": found.track_id,
            "range_m": None if found.range_m is None else round(found.range_m, 2),
        }
        for found in result.detections
    ]


def run_lengths(mask: Array) -> dict[str, Any]:
    """A boolean mask in COCO's compressed run-length form."""
    from faster_coco_eval.core.mask import encode

    encoded = encode(cv2.transpose(mask.view(np.uint8)).T)
    return {"size": list(encoded["size"]), "counts": encoded["counts"].decode()}
