import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import TINY, frame_at, harbour, sets

from physfusion_ros.datasets.waterscenes import CLASSES, WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.weights import open_weights
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings
from physfusion_ros.simulation.dataset import write_snapshots, write_view
from physfusion_ros.training import sources
from physfusion_ros.training.ablations import halves_by_day
from physfusion_ros.training.batches import Batches
from physfusion_ros.training.compose import rolled
from physfusion_ros.training.library import Library
from physfusion_ros.training.optimiser import MOMENTUM, Muon
from physfusion_ros.training.paste import paste
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.run_folder import Position, RunFolder
from physfusion_ros.training.scene import OWNER, moved
from physfusion_ros.training.stepper import schedule
from physfusion_ros.training.surroundings import far_shore
from physfusion_ros.training.team import Team
from physfusion_ros.training.yachts import yacht

CONFIG = Path(__file__).parent.parent / "config"


def curve(run, term):
    with (run / "curves.csv").open() as file:
        return [float(row["value"]) for row in csv.DictReader(file) if row["term"] == term]


def test_a_killed_run_resumes_to_the_same_weights(folder, tmp_path, physfusion):
    options = [str(folder), "--device=cpu", "--save-every=0.01", *sets(TINY | {"frames.steps": 20})]
    command = [sys.executable, "-m", "physfusion_ros", "train", *options, "--out"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen([*command, tmp_path / "killed"], env=environment) as process:
        while process.poll() is None and not (tmp_path / "killed/weights.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    for run in ("killed", "whole"):
        subprocess.run([*command, tmp_path / run], env=environment, check=True)
    killed, whole = (open_weights(tmp_path / run / "weights.safetensors") for run in ("killed", "whole"))
    assert killed.digest == whole.digest
    losses = curve(tmp_path / "whole", "semantic")
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    assert "seed = 0" in physfusion("train", *options, "--set=seed=1", "--out", tmp_path / "whole", status=1)


def test_a_run_from_the_shipped_weights_of_0_1_0_resumes_with_todays(tmp_path):
    RunFolder(tmp_path, {"--from": "3fba6e8f76a9"}).save(Position("frames", 7), {"x": torch.ones(1)}, {})
    assert RunFolder(tmp_path, {"--from": open_weights().digest[:12]}).position == Position("frames", 7)
    for other in (None, "0123456789ab"):
        with pytest.raises(InputError, match="--from = 3fba6e8f76a9"):
            RunFolder(tmp_path, {"--from": other})


def test_a_time_budget_ends_the_run(folder, tmp_path, physfusion):
    endless = TINY | {"frames.steps": 10**6, "clips.steps": 10**6}
    physfusion("train", folder, "--out", tmp_path, "--minutes", 0.03, *sets(endless))
    with (tmp_path / "curves.csv").open() as file:
        assert {row["stage"] for row in csv.DictReader(file)} == {"frames", "clips"}


def test_two_processes_train_one_model_on_recorded_clips(tmp_path, physfusion):
    folder, recorded = tmp_path / "release", sets(TINY | {"clips.recorded": 1})
    for number in range(6):
        write_view(folder, str(number), harbour(), number / 2)
    (folder / "train.txt").write_text("0\n1\n2\n3")
    (folder / "test.txt").write_text("4\n5")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"]
    train = ["-m", "physfusion_ros", "train", folder, "--device=cpu", "--out", tmp_path, *recorded]
    printed = subprocess.check_output(
        [sys.executable, *torchrun, "--nproc-per-node=2", *train],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
    )
    assert "2 x cpu" in printed and printed.count("Wrote") == 1
    weights = tmp_path / "weights.safetensors"
    assert open_weights(weights).about.lineage == ("release (4 frames)",)
    scoring = ["--split=test", "--no-masks", "--weights", weights, "--set=runtime.backend=torch"]
    assert "and 2 frames" in physfusion("evaluate", folder, *scoring)


def test_the_paper_as_written_trains_and_runs(folder, tmp_path, physfusion):
    small = {"model.image.width": 96, "model.image.height": 64, "model.radar.points": 64, "pretrained": False}
    steps = sets(small | {"clips.steps": 1, "clips.batch": 1})
    physfusion("train", folder, "--config", CONFIG / "paper.yaml", "--out", tmp_path, *steps)
    assert np.isfinite(curve(tmp_path, "temporal")).sum() == 1
    settings = {"weights": str(tmp_path / "weights.safetensors"), "runtime.backend": "torch"}
    pipeline = Pipeline(parse(Settings, settings | {"detection.threshold": 0}))
    assert pipeline.config.image.backbone == "resnet101"
    assert all(pipeline.step(frame_at(harbour(), tick / 10)).detections for tick in range(4))


def test_the_rate_warms_up_and_decays():
    rates = [schedule(progress, 0.1) for progress in (0, 0.05, 0.1, 0.55, 1)]
    np.testing.assert_allclose(rates, [0.01, 0.505, 1, 0.51, 0.02])


@pytest.mark.parametrize("seed", range(8))
def test_augmentation_keeps_returns_and_masks_on_their_objects(folder, seed):
    rng, scene = np.random.default_rng(seed), sources.recorded(WaterScenes(folder), "00001", 960)
    linear = rolled(rng.normal(0, 0.05)) @ np.diag(rng.uniform(0.8, 1.3) * np.array([rng.choice([-1, 1]), 1]))
    scene = moved(scene, np.column_stack([linear, (480, 270) - linear @ (480, 270)]), (960, 540))
    assert (scene.classes >= 0).sum() == 2
    for number, (left, top, right, bottom) in enumerate(scene.boxes):
        u, v = np.median(scene.returns[scene.returns[:, OWNER] == number, :2], axis=0)
        rows, columns = np.nonzero(scene.masks[..., 1] == number + 1)
        assert left < u < right and top < v < bottom
        assert left < columns.mean() < right and top < rows.mean() < bottom


@pytest.mark.parametrize("seed", range(8))
def test_a_far_shore_changes_only_the_background(folder, seed):
    scene = sources.recorded(WaterScenes(folder), "00001", 480)
    before, ashore = scene.pixels.copy(), scene.masks[..., 0] == 0
    far_shore(np.random.default_rng(seed), scene, 8)
    changed = (scene.pixels != before).any(2)
    assert changed[ashore].mean() > 0.9 and not changed[~ashore].any()


def test_pasted_yachts_fill_their_boxes_and_float(folder):
    plain, pasted = sources.recorded(WaterScenes(folder), "00001", 960), 0
    for seed in range(40):
        copy = replace(plain, pixels=plain.pixels.copy(), masks=plain.masks.copy())
        scene = paste(np.random.default_rng(seed), copy, yacht(seed, CLASSES), 8, far=True)
        if len(scene.classes) > len(plain.classes):
            rows, columns = np.nonzero(scene.masks[..., 1] == len(scene.classes))
            left, top, right, bottom = scene.boxes[-1]
            assert scene.classes[-1] == 4 and len(rows) > 0.1 * (right - left) * (bottom - top)
            assert left <= columns.min() <= columns.max() < right and top <= rows.min() <= rows.max() < bottom
            assert plain.masks[int(bottom), int(left + right) // 2, 0] == 8
            pasted += 1
    assert pasted > 20


@pytest.mark.parametrize("shape", [(32, 48), (64, 16, 3, 3), (200, 16, 1, 1)])
def test_muon_steps_as_torchs_own(shape):
    torch.manual_seed(0)
    ours, theirs = torch.zeros(shape, requires_grad=True), torch.zeros(shape).flatten(1).requires_grad_()
    reference = torch.optim.Muon([theirs], 0.01, 0.1, MOMENTUM, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon([ours], 0.01, weight_decay=0.1)
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        optimiser.step()
        reference.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * theirs.norm()


def test_recorded_clips_hold_train_frames_in_time_order(tmp_path):
    for number, name in enumerate("dbacgfe"):
        write_view(tmp_path, name, harbour(), number / 2)
    (tmp_path / "train.txt").write_text("a\nb\nd\ne\nf")
    recipe = parse(Recipe, TINY | {"clips.length": 3, "clips.recorded": 1})
    library = Library(WaterScenes(tmp_path), recipe, 1)
    assert [[name for _, name in clip] for clip in library.clips] == [["d", "b", "a"]]
    frames = Batches(library, recipe, recipe.clips, Team(torch.device("cpu"))).frames(0, 0)
    assert [x.motion[4] for x in frames] == [0, 0.5, 0.5]


def test_ablations_share_one_command(folder, tmp_path, physfusion):
    rows = ["--only", "radar-only", "3-scans", "--also", CONFIG / "revp.yaml"]
    table = physfusion("ablate", folder, "--out", tmp_path, "--minutes", 1, *rows, *sets(TINY))
    assert re.search(r"radar-only +\d.* to .*\n3-scans +not run.*\nrevp +\d", table)
    assert open_weights(tmp_path / "revp/weights.safetensors").about.config.image.revp


def test_merged_scans_train_and_are_scored(tmp_path, physfusion):
    write_snapshots(data := tmp_path / "data", 3, 1)
    one, five = (WaterScenes(data, scans).radar("00001")[0].xyz for scans in (1, 5))
    assert len(five) > 3 * len(one) and np.allclose(five[: len(one)], one)
    table = physfusion("ablate", data, "--out", tmp_path, "--minutes", 1, "--only", "5-scans", *sets(TINY))
    assert re.search(r"5-scans +\d", table)
    assert open_weights(tmp_path / "5-scans/weights.safetensors").about.config.radar.scans == 5


def test_ablations_ask_for_calibration_before_they_train(folder, tmp_path, physfusion):
    data = shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("calib"))
    assert "calibration" in physfusion("ablate", data, "--out", tmp_path / "runs", "--minutes", 9, status=1)
    assert not (tmp_path / "runs").exists()


def test_a_split_by_day_keeps_each_day_whole(folder, tmp_path, physfusion):
    data, options = tmp_path / "data", ["--out", tmp_path, "--minutes", 1, "--by-day", *sets(TINY), "--only"]
    for number, day in enumerate((0, 0, 1, 2, 0, 1)):
        write_view(data, str(number), harbour(), number / 4, 86400 * day)
    (data / "train.txt").write_text("0\n1\n2\n3")
    (data / "val.txt").write_text("4\n5")
    assert halves_by_day(WaterScenes(data)) == (set("014"), set("235"))
    assert re.search(r"known days +\d.*\nnew days +\d", physfusion("ablate", data, *options))
    assert open_weights(tmp_path / "days-0/weights.safetensors").about.lineage == ("data (2 frames)",)
    assert "several days" in physfusion("ablate", folder, *options, status=1)
