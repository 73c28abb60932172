import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import frame_at, harbour

from physfusion_ros.evaluation import videos
from physfusion_ros.evaluation.boxes import Found
from physfusion_ros.schema import changed
from physfusion_ros.simulation.camera import look


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Six frames of the harbour, with the boat as a craft and the buoy as none."""
    folder, rows = tmp_path_factory.mktemp("video"), []
    writer = cv2.VideoWriter(folder / "video.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
    for number in range(1, 7):
        view = look(harbour(), number / 30)
        writer.write(cv2.cvtColor(view.pixels, cv2.COLOR_RGB2BGR))
        for kind, box, body in zip(view.labels.classes, view.labels.boxes, view.numbers, strict=True):
            rows.append([number, body, *box[:2], *(box[2:] - box[:2]), 1, 1 if kind == 4 else 9, 1])
    writer.release()
    np.savetxt(folder / "gt.txt", rows, "%g", ",")
    return folder


def test_a_labelled_video_is_scored(video, physfusion):
    printed = physfusion("evaluate", video, "--interval")
    assert "No interval" in printed
    assert float(re.search(r"Craft AP50 ([\d.]+) over 6 frames", printed)[1]) > 90
    assert float(re.search(r"HOTA on own detections: ([\d.]+)", printed)[1]) > 70


def test_a_long_enough_video_gets_an_interval(video, physfusion, tmp_path):
    source = cv2.VideoCapture(video / "video.mp4")
    writer = cv2.VideoWriter(tmp_path / "video.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 1, (1280, 720))
    for _ in range(6):
        writer.write(source.read()[1])
    writer.release()
    shutil.copy(video / "gt.txt", tmp_path)
    printed = physfusion("evaluate", tmp_path, "--interval")
    assert float(re.search(r"whole seconds: [\d.]+ \(([\d.]+) to", printed)[1]) > 80


def test_a_state_that_has_lasted_still_finds_the_boat(video, folder, physfusion):
    printed = physfusion("evaluate", video, "--endurance", 20)
    figures = re.findall(r"(?:window of 3 frames|fresh start|After 24 frames): ([\d.]+)", printed)
    assert len(figures) == 3 and min(map(float, figures)) > 90
    assert "video.mp4" in physfusion("evaluate", folder, "--endurance", 20, status=1)


def test_only_a_return_counts_as_an_interruption(video):
    labels = videos.read_labels(video / "gt.txt", 6)
    scores = [0.1, 0.9, 0.1, 0.9, 0.9, 0.1]
    found = [
        Found(x.craft.classes, x.craft.boxes, np.array([s])) for x, s in zip(labels, scores, strict=True)
    ]
    assert videos.interruptions(labels, found, 0.5) == (1, 50)


def scores_of_the_boat(pipeline, monkeypatch, shares, step_s):
    """Its published score in each frame, when the network's is scaled by each share in turn."""
    run, frame, scores = pipeline.engine.run, frame_at(harbour(quays=False), 0), []
    for number, share in enumerate(shares):

        def scaled(*inputs, share=share):
            outputs = run(*inputs)
            return replace(outputs, scores=outputs.scores * share)

        monkeypatch.setattr(pipeline.engine, "run", scaled)
        found = pipeline.step(replace(frame, stamp_s=number * step_s, scans=(), ego=None)).detections
        assert [x.score for x in found] == sorted((x.score for x in found), reverse=True)
        scores.append(max((x.score for x in found if x.class_name == "boat"), default=0))
    return scores


@pytest.mark.parametrize(
    ("values", "step_s", "bridged"),
    [
        ({}, 0.1, True),
        ({}, 1, False),
        ({}, 0, False),
        ({"steady": False}, 0.1, False),
        ({"memory": False}, 0.1, False),
    ],
)
def test_steady_scores_bridge_one_doubtful_frame(pipeline, monkeypatch, values, step_s, bridged):
    pipeline.settings = changed(pipeline.settings, {f"detection.{k}": v for k, v in values.items()})
    first, doubtful, last = scores_of_the_boat(pipeline, monkeypatch, [1, 0.25, 1], step_s)
    assert min(first, last) > 0.6 and (doubtful > 0) == bridged


def test_steady_scores_follow_a_lasting_change_within_half_a_second(pipeline, monkeypatch):
    scores = scores_of_the_boat(pipeline, monkeypatch, [1, *[0.25] * 5, 1], 0.1)
    assert scores[-2] == 0 and scores[-1] > 0
