"""What fine-tuning has done to the old classes and to free water."""

from collections.abc import Iterator

import numpy as np

from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.sources import folder_frame
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.evaluation.boxes import Found, average_precision
from physfusion_ros.evaluation.pixels import confusion, ious
from physfusion_ros.masks import FREE, free_space
from physfusion_ros.pipeline import Pipeline

MOST_FRAMES = 500


def before_and_after(dataset: WaterScenes, before: Pipeline, after: Pipeline) -> Iterator[str]:
    """AP50 by class and free-water IoU on val. Where val has no masks, the parent's stand in."""
    names, ids = dataset.class_names, dataset.ids("val")
    ids, water, drafted = ids[:: -(-len(ids) // MOST_FRAMES)], np.zeros((2, 2, 2), int), False
    truth, found = [dataset.boxes(x, *dataset.size(x)) for x in ids], ([], [])  # type: ignore[var-annotated]
    for frame_id in ids:
        mask = dataset.semantic(frame_id, dataset.size(frame_id))
        true, drafted = None if mask is None else mask == len(names) + 1, drafted or mask is None
        for pipeline, own, counts in zip((before, after), found, water, strict=True):
            pipeline.reset()
            result = pipeline.step(folder_frame(dataset, frame_id, 0.0, pipeline.config.image.width))
            shared = [x for x in coco_results(frame_id, result) if x["class_name"] in names]
            own.append(Found.of([x | {"category_id": names.index(x["class_name"])} for x in shared]))
            free = free_space(result) == FREE
            true = free if true is None else true
            counts += confusion(true[::2, ::2], free[::2, ::2], 2)
    scores = [average_precision(truth, own, len(names)).ap50 for own in found]
    rows = {f"AP50 {name}": x for name, *x in zip(names, *scores, strict=True) if np.isfinite(x[0])}
    rows["free-water IoU" + " (with the parent's)" * drafted] = [ious(counts)[1] for counts in water]
    width = max(map(len, rows))
    yield f"{'On val':{width}}  before  after"
    yield from (f"{name:{width}}  {old:6.1f}  {new:5.1f}" for name, (old, new) in rows.items())
    if unchecked := [name for name in before.class_names if f"AP50 {name}" not in rows]:
        yield f"Val has no boxes of {', '.join(unchecked)}: a class with no labels fades in fine-tuning."
