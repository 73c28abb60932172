import cv2
import numpy as np
import pytest
import torch
from scenes import TINY

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.datasets.writer import write_frame
from physfusion_ros.schema import parse
from physfusion_ros.sensing.frame import Frame, Picture
from physfusion_ros.sensing.warp import DEFAULT_HORIZON, Warp
from physfusion_ros.training.batches import Batches
from physfusion_ros.training.library import Library
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.team import Team

SIZES = [(1920, 1080), (640, 480), (1024, 1024), (720, 1280), (2560, 720)]


def square_on_the_horizon(width, height):
    pixels, half = np.zeros((height, width, 3), np.uint8), width // 20
    box = np.array([width // 2, int(DEFAULT_HORIZON * height)] * 2) + (-half, -half, half, half)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    return pixels, box.astype(float)


@pytest.mark.parametrize("size", SIZES)
def test_a_square_on_the_horizon_stays_a_square(size):
    warp, (pixels, box) = Warp(size, (960, 288), 0.3), square_on_the_horizon(*size)
    left, top, width, height = cv2.boundingRect((warp.image(pixels)[..., 0] > 127).view(np.uint8))
    assert width == pytest.approx(96, abs=1) and height == pytest.approx(96, abs=1)
    np.testing.assert_allclose(warp.forward(box), [left, top, left + width, top + height], atol=1)


@pytest.mark.parametrize("seed", range(20))
def test_any_image_maps_there_and_back(seed):
    rng = np.random.default_rng(seed)
    size = tuple(np.exp(rng.uniform(0, np.log(2000), 2)).astype(int).tolist())
    warp, uv = Warp(size, (960, 288), rng.choice([0.3, 1]), rng.uniform(-0.5, 1.5)), rng.random((9, 2)) * size
    assert (warp.image(np.full((*size[::-1], 3), 7, np.uint8)) == 7).all()
    np.testing.assert_allclose(warp.backward(warp.forward(uv)), uv, atol=1e-6)


@pytest.mark.parametrize("size", SIZES[1:])
def test_training_keeps_an_images_shape_too(size, tmp_path):
    pixels, box = square_on_the_horizon(*size)
    write_frame(tmp_path, "a", Frame(0, Picture.whole(pixels)), Boxes(np.array([1]), box[None]))
    (tmp_path / "train.txt").write_text("a")
    recipe = parse(Recipe, TINY | {"model.image.width": 480, "model.image.height": 160, "augment.mosaic": 0})
    batches = Batches(
        Library(WaterScenes(tmp_path), recipe, 1), recipe, recipe.frames, Team(torch.device("cpu"))
    )
    boxes = np.array([batches.frames(0, index)[0].boxes[0] for index in range(40)])
    sides = boxes[:, 2:] - boxes[:, :2]
    assert np.median(sides[:, 1] / sides[:, 0].clip(1)) == pytest.approx(1, abs=0.12)
