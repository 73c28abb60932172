from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import frame_at, harbour
from torch.utils.flop_counter import FlopCounterMode

from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.network import PhysFusion
from physfusion_ros.model.tqa import empty_memory
from physfusion_ros.runtime.engine import Engine, no_memory
from physfusion_ros.runtime.reference import TorchSession, blank_inputs, load_network
from physfusion_ros.runtime.weights import Description, open_weights, save_weights
from physfusion_ros.schema import parse
from physfusion_ros.sensing.points import choose, pack

SMALL = {"image.width": 96, "image.height": 64, "radar.points": 32, "queries.count": 8}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def shipped():
    return load_network(open_weights())


@pytest.fixture
def inputs(pipeline):
    frame = frame_at(harbour(), 0.0)
    result = pipeline.step(frame)
    return torch.from_numpy(result.view.image(frame.picture))[None], result.view.show(result.cloud).points


def best(network, image, points):
    found = network(image, torch.from_numpy(points)[None], empty_memory(network.config, 1)).outputs()
    assert all(x.isfinite().all() for x in found.items().values())
    scores, order = found.scores[0].amax(1).topk(2)
    return torch.cat([scores[:, None] * 100, found.boxes[0, order]], 1)


def random_points(rng, count, room=32):
    columns = rng.normal((30, 0, 0), 8, (count, 3)), rng.normal(0, 1, count), rng.normal(12, 4, count)
    return pack(*columns, rng.uniform(0, 64, (count, 2)), room)


def test_the_shipped_model_keeps_its_budget(shipped):
    image, points, *_ = blank_inputs(shipped.config).values()
    with FlopCounterMode(display=False) as counter:
        shipped(image, points, empty_memory(shipped.config, 1))
    assert sum(x.numel() for x in shipped.parameters()) <= 5.6e6
    assert counter.get_total_flops() <= 6e9
    assert open_weights().path.stat().st_size <= 12e6


def test_the_order_of_points_changes_nothing(shipped, inputs):
    image, points = inputs
    shuffled = np.random.default_rng(0).permutation(points)
    torch.testing.assert_close(
        best(shipped, image, shuffled), best(shipped, image, points), atol=0.02, rtol=0
    )


def test_padding_changes_nothing(shipped, inputs):
    image, points = inputs[0], inputs[1][:40]
    padding = np.random.default_rng(0).normal(0, 30, (100, points.shape[1])).astype(np.float32)
    padding[:, -1] = 0
    padded = best(shipped, image, np.vstack([points, padding]))
    torch.testing.assert_close(padded, best(shipped, image, points), atol=0.02, rtol=0)


@pytest.mark.parametrize("count", [0, 1])
def test_objects_are_found_with_no_point_or_one(shipped, inputs, count):
    image, points = inputs
    points[count:] = 0
    assert best(shipped, image, points)[0, 0] > 35


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_of_points_does_not_depend_on_their_order(seed):
    rng = np.random.default_rng(seed)
    xyz = rng.normal((60, 0, 0), (30, 30, 2), (int(rng.integers(257, 5000)), 3))
    power, order = rng.integers(5, 30, len(xyz)).astype(float), rng.permutation(len(xyz))
    chosen, stand_in = choose(xyz, power, 256)
    assert len(chosen) <= 256 and (power[chosen][stand_in] >= power).all()
    assert set(order[choose(xyz[order], power[order], 256)[0]]) == set(chosen)


@pytest.mark.parametrize("part", ["radar.pir", "radar.gate", "radar.sasa", "queries.rifm", "temporal.tqa"])
def test_each_part_switches_off(part):
    whole, without = (PhysFusion(parse(ModelConfig, SMALL | {part: on}), 3).eval() for on in (True, False))
    assert sum(x.numel() for x in without.parameters()) < sum(x.numel() for x in whole.parameters())
    image = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    assert best(without, image, random_points(np.random.default_rng(0), 20)).shape == (2, 5)


def test_state_carried_frame_by_frame_equals_the_unrolled_window(tmp_path):
    config = parse(ModelConfig, SMALL | {"queries.source": "learned", "temporal.residual": False})
    state = {name: x.numpy() for name, x in PhysFusion(config, 3).state_dict().items()}
    save_weights(tmp_path / "w", Description(config, ("a", "b", "c"), ()), state)
    session, rng = TorchSession(open_weights(tmp_path / "w"), False, False, 1), np.random.default_rng(0)
    windowed = config.model_copy(update={"temporal": config.temporal.model_copy(update={"window": 3})})
    frames = [
        (
            rng.integers(256, size=(64, 96, 3), dtype=np.uint8),
            random_points(rng, 20),
            replace(no_memory(config), ego_cue=rng.random(9, np.float32)),
            0.1,
        )
        for _ in range(5)
    ]

    def last(config, frames):
        engine = Engine(session, config)
        return [engine.run(*frame) for frame in frames][-1].hidden

    np.testing.assert_allclose(last(windowed, frames), last(config, frames[-3:]), atol=1e-6)
    assert np.abs(last(windowed, frames) - last(config, frames[-1:])).max() > 1e-2


def test_a_cold_start_equals_the_single_frame_model(shipped, inputs):
    found = shipped(inputs[0], torch.from_numpy(inputs[1])[None], empty_memory(shipped.config, 1))
    torch.testing.assert_close(found.final.logits, found.layers[-1].logits)
