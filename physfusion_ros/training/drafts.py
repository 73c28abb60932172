"""Model-labelled masks, so that fine-tuning on boxes alone keeps what the parent knows of the water."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from physfusion_ros.datasets.sources import folder_frame
from physfusion_ros.datasets.waterscenes import UNLABELLED, WaterScenes
from physfusion_ros.files import replacing
from physfusion_ros.masks import semantic_mask
from physfusion_ros.pipeline import Pipeline


def draft_masks(dataset: WaterScenes, ids: Sequence[str], parent: Pipeline, folder: Path) -> None:
    """Give the frames that have no mask the parent's. It is not believed in a box that it missed."""
    names, known = dataset.class_names, parent.class_names
    values = np.array(
        [0, *(names.index(x) + 1 if x in names else 0 for x in known), len(names) + 1], np.uint8
    )
    dataset.drafts = folder
    for frame_id in tqdm([x for x in ids if not dataset.has_mask(x)], "drafting masks", disable=None):
        parent.reset()
        result = parent.step(folder_frame(dataset, frame_id, 0.0, parent.config.image.width))
        mask, labels = values[semantic_mask(result)], dataset.boxes(frame_id, *result.view.size)
        for kind, (left, top, right, bottom) in zip(
            labels.classes, labels.boxes.round().clip(0).astype(int), strict=True
        ):
            patch = mask[top:bottom, left:right]
            if names[kind] not in known or not (patch == kind + 1).any():
                patch[:] = UNLABELLED
                if patch.size:  # the object most likely fills the ellipse in its box
                    cv2.ellipse(
                        mask,
                        (((left + right) / 2, (top + bottom) / 2), patch.shape[::-1], 0),
                        (int(kind) + 1,),
                        -1,
                    )
        with replacing(folder / f"{frame_id}.png") as draft:
            draft.write_bytes(cv2.imencode(".png", mask)[1].tobytes())
