import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scenes import TINY, sets

from physfusion_ros.cli.main import COMMANDS
from physfusion_ros.coco import run_lengths
from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.evaluation import bootstrap, boxes, pixels
from physfusion_ros.runtime.weights import open_weights

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_no_torch(command):
    code = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
        "import physfusion_ros.__main__"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, command, "-h"], text=True).split()[-1] == "False"
    )


def test_detect_writes_results_masks_and_a_video(folder, physfusion, tmp_path):
    out, options = tmp_path / "found.json", ["--masks", tmp_path / "masks", "--video", tmp_path / "a.mp4"]
    physfusion("detect", folder, "--split", "val", "--out", out, "--instances", *options)
    found = [x for x in json.loads(out.read_text()) if x["image_id"] == "00007"][:2]
    true = WaterScenes(folder).semantic("00007", (1280, 720))
    assert (cv2.imread(tmp_path / "masks/00007.png", cv2.IMREAD_UNCHANGED) == true).mean() > 0.98
    assert {x["class_name"] for x in found} == {"boat", "buoy"}
    for entry in found:
        ours, theirs = rle.decode(entry["segmentation"]) > 0, true == entry["category_id"] + 1
        assert (ours & theirs).sum() / (ours | theirs).sum() > 0.6 and 15 < entry["range_m"] < 32
    physfusion("detect", tmp_path / "a.mp4", "--out", out, "--threshold", 0.01)
    found = json.loads(out.read_text())
    assert {x["image_id"] for x in found} == {1, 2, 3, 4} and all(x["range_m"] is None for x in found)


def test_a_failed_command_loses_nothing(folder, physfusion, tmp_path):
    copy, out = shutil.copytree(folder, tmp_path / "copy"), tmp_path / "found.json"
    image = copy / "image/00003.jpg"
    assert "part of the input" in physfusion("detect", image, "--out", image, status=1)
    masks = copy / "semantic/SegmentationClass"
    assert "part of the input" in physfusion("detect", copy, "--out", out, "--masks", masks, status=1)
    image.write_bytes(b"not an image")
    out.write_text("good")
    assert "00003.jpg" in physfusion("detect", copy, "--out", out, status=1)
    assert out.read_text() == "good" and sorted(x.name for x in tmp_path.iterdir()) == ["copy", "found.json"]


def reference_ap(truth, found, kind):
    known = COCO()
    known.dataset = boxes._coco(truth, 3).dataset | {"info": {}}
    for image in known.dataset["images"]:
        image.update(width=160, height=160)
    known.createIndex()
    entries = [x | {"image_id": number} for number, own in enumerate(found) for x in own]
    evaluation = COCOeval(known, known.loadRes(entries), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats[[1, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_box_and_mask_ap_agree_with_pycocotools(seed):
    rng, truth, found = np.random.default_rng(seed), [], []
    for _ in range(12):
        corners = rng.uniform(8, 90, (6, 2))
        truth.append(
            Boxes(rng.integers(3, size=6), np.hstack([corners, corners + rng.uniform(15, 60, (6, 2))]))
        )
        found.append(
            boxes.Found(
                truth[-1].classes[1:], truth[-1].boxes[1:] + rng.normal(0, 2.5, (5, 4)), rng.random(5)
            )
        )
    entries = [[boxes._entries(x) for x in side] for side in (truth, found)]
    assert boxes.average_precision(truth, found, 3).means == pytest.approx(reference_ap(*entries, "bbox"))
    for entry in (x for side in entries for image in side for x in image):
        left, top, width, height = entry.pop("bbox")
        drawn = cv2.ellipse(
            np.zeros((160, 160), np.uint8), ((left + width / 2, top + height / 2), (width, height), 0), 1, -1
        )
        entry["segmentation"] = run_lengths(drawn > 0)
    ours = boxes.mask_precision(list(zip(*entries, strict=True)), 3).means
    assert ours == pytest.approx(reference_ap(*entries, "segm"))


def test_pixel_figures_agree_with_scikit_learn():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    labels = rng.choice(4, 5000, p=[0.7, 0.2, 0.07, 0.03])
    answers = np.where(rng.random(5000) < 0.8, labels, rng.integers(4, size=5000))
    expected = [
        metrics.accuracy_score(labels, answers),
        metrics.balanced_accuracy_score(labels, answers),
        metrics.jaccard_score(labels, answers, average="macro"),
    ]
    assert pixels.summary(pixels.confusion(labels, answers, 4)) == pytest.approx(100 * np.array(expected))


def test_weights_and_their_results_file_score_alike(folder, physfusion, tmp_path):
    physfusion("detect", folder, "--out", tmp_path / "found.json", "--threshold", 0.001)
    printed = physfusion("evaluate", folder, "--obstacles")
    assert physfusion("evaluate", folder, "--results", tmp_path / "found.json") in printed
    assert all(
        x in printed for x in ("Waterline: OA", "Instance masks", "Radar points", "in the obstacle scan")
    )
    degraded = physfusion("evaluate", folder, "--degraded", "--no-masks", "--radar-gain")
    assert degraded.split("\nAt score")[0] not in printed and "The radar adds mAP50" in degraded
    assert "their radar" in physfusion("evaluate", folder, "--no-radar", "--radar-gain", status=1)
    on_clips = physfusion("evaluate", folder, "--clips", "--interval")
    assert "Without memory: mAP50" in on_clips and "Memory adds mAP50" in on_clips


def test_a_paired_interval_shows_a_gain_that_two_plain_ones_hide():
    rng, box, kind = np.random.default_rng(0), np.array([[0.0, 0, 9, 9]]), np.zeros(1, int)
    truth, luck = [Boxes(kind, box)] * 60, rng.random(60)
    better, worse = (
        bootstrap.estimates(truth, [boxes.Found(kind, box, np.ones(1))[[x < share]] for x in luck], 1)[0]
        for share in (0.6, 0.5)
    )
    assert better.value == pytest.approx(100 * (luck < 0.6).mean(), abs=1)
    assert better.resampled.std() == pytest.approx(100 * (0.6 * 0.4 / 60) ** 0.5, rel=0.2)
    assert np.percentile(better.resampled, 2.5) < np.percentile(worse.resampled, 97.5)
    assert np.percentile((better - worse).resampled, 2.5) > 0
    assert f"{better - better:+.1f}" == "+0.0 (+0.0 to +0.0)"


def test_the_report_stands_alone_and_text_stays_text(folder, physfusion, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "classes.txt").write_text("".join(f"<script>$\\x{n}$</script>\n" for n in range(7)))
    (tmp_path / "none.json").write_text(
        '[{"image_id": 7, "category_id": 1, "bbox": [1, 1, 5, 5], "score": 0.9}]'
    )
    physfusion("evaluate", copy, "--results", tmp_path / "none.json", "--report", tmp_path / "report.html")
    parser, tags = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((tmp_path / "report.html").read_text())
    assert "script" not in dict(tags) and sum(tag == "img" for tag, _ in tags) == 7
    assert all(x.get("src", x.get("href", "data:")).startswith("data:") for _, x in tags)


def test_the_shipped_weights_keep_their_accuracy_on_real_frames(real_data, physfusion):
    printed = physfusion("evaluate", real_data / "waterscenes", "--no-masks")
    map50, strict = map(float, re.search(r"mAP50 ([\d.]+), mAP50:95 ([\d.]+)", printed).groups())
    assert map50 >= 79 and strict >= 44
    assert min(map(float, re.search(r"precision ([\d.]+)%.*recall ([\d.]+)%", printed).groups())) >= 75


def test_from_bags_to_weights_with_a_new_class(bag, physfusion, tmp_path):
    physfusion("simulate", "--scene", "rafts", "--seconds", 1, "--out", tmp_path / "rafts")
    assert any(
        x["class_name"] == "raft" and x["bbox"]
        for x in json.loads((tmp_path / "rafts/truth.jsonl").open().readline())["objects"]
    )
    data = tmp_path / "data"
    physfusion("extract", tmp_path / "rafts", bag, "--frames", 6, "--out", data)
    dataset = WaterScenes(data)
    assert [len(dataset.ids(split)) for split in ("train", "val")] == [2, 4]
    assert all(
        "harbour" in x and dataset.radar(x) and dataset.rig(x, 1280, 720).camera for x in dataset.ids("val")
    )
    drafts = json.loads((data / "detection/coco.json").read_text())
    drafts["categories"].insert(0, {"id": 0, "name": "raft"})
    drafts["annotations"][0]["category_id"] = 0
    (data / "detection/coco.json").write_text(json.dumps(drafts))
    steps = sets({"frames.steps": 1, "frames.batch": 2, "clips.steps": 0, "augment.simulated": 0})
    printed = physfusion("train", data, "--from", "shipped", "--out", tmp_path / "run", *steps)
    assert re.search(r"AP50 buoy +100.0 +100.0", printed) and re.search(
        r"free-water IoU.* 100.0 +(99|100)", printed
    )
    about, parent = open_weights(tmp_path / "run/weights.safetensors").about, open_weights().about
    assert about.class_names == ("raft", *parent.class_names) and about.lineage == (
        *parent.lineage,
        "data (2 frames)",
    )


def test_the_revp_baseline_trains_and_evaluates(folder, physfusion, tmp_path):
    physfusion("train", folder, "--config", ROOT / "config/revp.yaml", "--out", tmp_path, *sets(TINY))
    options = ["--weights", tmp_path / "weights.safetensors", "--set=runtime.backend=torch", "--threshold=0"]
    found = []
    for radar in ([], ["--no-radar"]):
        physfusion("detect", folder, "--split=val", "--out", tmp_path / "found.json", *options, *radar)
        found.append([x["score"] for x in json.loads((tmp_path / "found.json").read_text())])
    assert found[0] != found[1]
    assert "mAP50" in physfusion("evaluate", folder, "--no-masks", *options)


def test_bench_prints_every_stage(folder, physfusion):
    printed = physfusion("bench", folder, "--frames", 3, "--no-peers")
    assert all(x in printed for x in ("read and decode", "prepare", "network", "track", "Peak memory"))


def test_the_demo_leaves_a_summary_a_video_and_a_bag(tmp_path):
    pytest.importorskip("rclpy", reason="there is no ROS 2; scripts/env provides one")
    command = [sys.executable, "-m", "physfusion_ros.ros.demo", "--seconds=1", "--out", tmp_path]
    assert re.search(r"10  /physfusion/detections\n", subprocess.check_output(command, text=True))
    assert cv2.VideoCapture(str(tmp_path / "annotated.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) >= 10
    assert "/physfusion/tracks" in (tmp_path / "output/metadata.yaml").read_text()
