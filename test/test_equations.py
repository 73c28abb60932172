"""Each equation of the paper against a plain reference. docs/equations.md maps them to the code."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import harbour
from torch.nn import functional

from physfusion_ros.contract import DOPPLER, POWER, XYZ
from physfusion_ros.intake.pairing import Scans
from physfusion_ros.model.config import ModelConfig, RadarConfig
from physfusion_ros.model.local_stream import EdgeConv, neighbourhoods, squared_distances
from physfusion_ros.model.network import PhysFusion
from physfusion_ros.model.pir import PirEncoder, attributes, squash
from physfusion_ros.model.sasa import SasaBlock
from physfusion_ros.model.seeds import Proposals
from physfusion_ros.model.tqa import empty_memory
from physfusion_ros.schema import parse
from physfusion_ros.sensing.cloud import gather
from physfusion_ros.sensing.frame import Frame, Scan
from physfusion_ros.sensing.geometry import about_z, apply, inverse, yaw_of
from physfusion_ros.sensing.points import pack
from physfusion_ros.sensing.reckoning import Reckoning
from physfusion_ros.settings import BoatSettings, RadarSettings
from physfusion_ros.training import losses, matching
from physfusion_ros.training.objective import Objective
from physfusion_ros.training.recipe import LossConfig, Recipe
from physfusion_ros.training.samples import Sample

N = 16
PAPER = {
    "image": {"width": 96, "height": 64, "band": 1.0, "channels": (16, 16, 16), "radar_scatter": False},
    "radar": {"points": N, "channels": 16, "decay_per_head": False},
    "queries": {"source": "learned", "count": 5, "channels": 16},
    "temporal": {"residual": False, "clock": "frames", "window": 3},
}


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    columns = rng.normal((20, 0, 0), 4, (N, 3)), rng.normal(0, 2, N), rng.normal(12, 5, N)
    return torch.from_numpy(pack(*columns, rng.uniform(0, 64, (N, 2)), N))[None]


@pytest.fixture
def image():
    return torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)


@pytest.fixture
def network():
    return PhysFusion(parse(ModelConfig, PAPER), 3).eval()


def attention(layer, queries, source, bias=0.0):
    """Multi-head attention, one head at a time."""
    projected = (layer.query(queries), layer.key(source), layer.value(source))
    heads = [
        (q @ k.T / math.sqrt(q.shape[1]) + bias).softmax(1) @ v
        for q, k, v in zip(*(x.chunk(4, 1) for x in projected), strict=True)
    ]
    return layer.out(torch.cat(heads, 1))


def test_eq_1_a_point_is_position_doppler_and_strength_normalised():
    point = pack(np.array([[30.0, -40, 0]]), np.array([-1.5]), np.array([18.0]), np.zeros((1, 2)), 1)
    assert [*point[0, XYZ], point[0, DOPPLER], point[0, POWER]] == [30, -40, 0, -1.5, 18]
    log = math.log
    expected = [log(31) / 2, -log(41) / 2, 0, 30 / 51, -40 / 51, 0, log(51) - 3.5, -log(4), 1, 1, 1]
    close(attributes(torch.from_numpy(point))[0], torch.tensor(expected))


def test_eqs_2_to_4_prior_gate_and_gated_embedding(points):
    encoder = PirEncoder(RadarConfig())
    features, gates = encoder(points)
    for i, a in enumerate(attributes(points)[0]):
        both = torch.cat([a, encoder.mapper(a).tanh()])
        gate = 1 / (1 + (-encoder.gate(both)[0]).exp())
        close(gates[0, i], gate)
        close(features[0, i], gate * encoder.embed(both))


def test_eq_5_tokens_project_both_streams(network, points):
    radar, seen = network.radar, {}
    for name in ("edges", "blocks", "to_local"):
        getattr(radar, name)[-1].register_forward_hook(lambda _, __, out, name=name: seen.update({name: out}))
    tokens = radar(points).tokens
    both = torch.cat([seen["edges"] + seen["to_local"], seen["blocks"]], -1)
    close(tokens, both @ radar.project.weight.T + radar.project.bias)


def test_eq_6_neighbours_under_the_physics_aware_metric(points):
    config, p = RadarConfig(neighbours=4), points[0]
    index, _ = neighbourhoods(points, squared_distances(points[..., XYZ]), config)

    def distance(i, j):
        x, y, z, v, rcs = (p[i, :5] - p[j, :5]).tolist()
        return x * x + y * y + z * z + config.doppler_weight * v * v + config.power_weight * rcs * rcs

    for i in range(N):
        assert index[0, i].tolist() == sorted(range(N), key=lambda j, i=i: distance(i, j))[:4]


def test_eqs_7_and_8_edge_convolution(points):
    layer, features, p = EdgeConv(8), torch.randn(N, 8), points[0]
    index, offsets = neighbourhoods(points, squared_distances(points[..., XYZ]), RadarConfig())
    weight = torch.cat([layer.centre.weight, layer.neighbour.weight, layer.offset.weight], 1)
    for i, found in enumerate(layer(features[None], index, offsets)[0]):
        steps = squash((p[index[0, i], :5] - p[i, :5]) / torch.tensor([1, 1, 1, 1, 4]))
        edges = [
            (weight @ torch.cat([features[i], features[j], step]) + layer.centre.bias).relu()
            for j, step in zip(index[0, i], steps, strict=True)
        ]
        close(found, torch.stack(edges).amax(0))


def test_eq_9_attention_decays_with_squared_distance(points):
    block, tokens = SasaBlock(RadarConfig(channels=16, decay_per_head=False)), torch.randn(N, 16)
    distance = torch.cdist(points[0, :, XYZ], points[0, :, XYZ])
    found = block.attend(tokens[None], squared_distances(points[..., XYZ]), torch.ones(1, N))
    close(found[0], attention(block.attention, tokens, tokens, -block.decay * distance**2))


def test_beta_stays_positive_whatever_is_learned():
    block = SasaBlock(RadarConfig())
    block.decay.copy_(torch.tensor([-30.0, -1, 0, 3]))
    assert (block.beta() > 0).all()


def test_eqs_10_to_12_and_15_to_17_query_fusion(network, image, points):
    radar, fusion, queries = network.radar(points), network.decoder.fusion, network.decoder.queries
    seen = network.image(image, radar, points)
    cells = [
        project(level[0, :, row, column])
        for project, level in zip(fusion.project, seen.levels, strict=True)
        for row, column in np.ndindex(level.shape[2:])
    ]
    visual = torch.stack(cells) + fusion.positions
    close(fusion.visual_tokens(seen)[0], visual)
    tokens = torch.cat([fusion.radar.norm(radar.tokens[0]), fusion.radar.nothing[0]])
    from_radar = attention(fusion.radar.attention, fusion.query_norm(queries), tokens)
    from_image = attention(fusion.image, fusion.query_norm(queries), fusion.image_norm(visual))
    entered = []
    network.tqa.register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0][0]))
    network(image, points, empty_memory(network.config, 1))
    close(entered[0], fusion.fuse(torch.cat([from_radar, from_image], 1)))


def test_eq_13_the_window_is_the_last_scans():
    scans = Scans(RadarSettings(scans=3, scan_age_s=1))
    for tick in (2, 0, 1, 4, 3, 6, 5):
        scans.add(Scan(tick / 10, np.zeros((0, 3)), np.zeros(0), np.zeros(0)))
    assert [scan.stamp_s for scan in scans.for_image(0.45)] == [0.2, 0.3, 0.4]


def test_eq_14_a_past_scan_moves_into_the_present_frame():
    voyage = harbour(roll_deg=10, turn_rps=0.3)
    then, now, post = voyage.ego(1.0), voyage.ego(1.25), np.array([[40.0, 12, 1]])

    def from_radar(time_s):
        return apply(inverse(voyage.world_from_body(time_s) @ voyage.rig.body_from_radar), post)

    doppler = (np.linalg.norm(from_radar(1.001)) - np.linalg.norm(from_radar(0.999))) / 0.002
    scan = Scan(then.stamp_s, from_radar(1.0), np.array([doppler]), np.array([10.0]), then)
    frame = Frame(now.stamp_s, None, (scan,), voyage.rig, now)
    cloud = gather(frame, Reckoning(True).locate(frame), BoatSettings())
    world_from_level = about_z(yaw_of(now.world_from_body), now.world_from_body[:3, 3])
    np.testing.assert_allclose(cloud.xyz[:, :2], apply(inverse(world_from_level), post)[:, :2], atol=0.02)
    assert abs(cloud.doppler_mps[0]) < 0.03 < 1 < abs(doppler)


def test_eq_18_is_a_gru_on_the_query_with_its_time(network):
    tqa, queries, cell = network.tqa, torch.randn(1, 5, 16), torch.nn.GRUCell(16, 16)
    for side, layer in (("ih", tqa.gru.input), ("hh", tqa.gru.state)):
        getattr(cell, f"weight_{side}").copy_(layer.weight)
        getattr(cell, f"bias_{side}").copy_(layer.bias)
    memory = replace(
        empty_memory(network.config, 1),
        memory_hidden=torch.randn(1, 5, 16),
        memory_elapsed_s=torch.full((1, 5), 2.0),
        memory_valid=torch.ones(1, 5),
        ego_cue=torch.randn(1, 9),
    )
    phases = [2 * math.pi * 2 / period for period in np.geomspace(4, 64, 8)]
    time = torch.tensor([*map(math.sin, phases), *map(math.cos, phases)])
    found = tqa(queries, Proposals(torch.zeros(1, 5, 3), torch.zeros(1, 5, 4)), memory)
    close(
        found.queries[0], cell(queries[0] + time + tqa.ego(squash(memory.ego_cue)), memory.memory_hidden[0])
    )


def test_eq_19_class_and_surface_state_are_read_off_the_aggregated_query(network, image, points):
    for parameter in (*network.detect.parameters(), *network.surface.parameters()):
        parameter.normal_(0, 0.2)
    found = network(image, points, empty_memory(network.config, 1))
    close(found.final.logits, network.detect.classify(network.detect.norm(found.hidden)) - 4.6)
    for state, raw in zip(found.surface[0], network.surface.regress(found.hidden)[0].tolist(), strict=True):
        place = 30 * np.exp(raw[0] + 1j * raw[1])
        expected = [place.real, place.imag, 4 * math.exp(raw[2]), 2 * math.exp(raw[3]), raw[4]]
        close(state, torch.tensor(expected).float())


def random_boxes(count):
    corner = torch.rand(1, count, 2) * 50
    return torch.cat([corner, corner + 5 + torch.rand(1, count, 2) * 30], -1)


def plain_box_distance(found, true):
    def centre_and_size(box):
        return torch.cat([(box[:2] + box[2:]) / 2, box[2:] - box[:2]])

    errors = (centre_and_size(found) - centre_and_size(true)) / (centre_and_size(true)[2:] + 4).repeat(2)
    return functional.smooth_l1_loss(errors, torch.zeros(4), reduction="none", beta=0.05).log1p().mean()


@pytest.mark.parametrize("seed", range(5))
def test_eq_20_matching_has_the_least_cost(seed):
    from torchvision.ops import generalized_box_iou

    torch.manual_seed(seed)
    found, boxes, classes = Proposals(torch.randn(1, 5, 3), random_boxes(5)), random_boxes(4), [0, 2, 2, -1]
    overlap = generalized_box_iou(found.boxes[0], boxes[0])

    def cost(queries):
        return sum(
            -1.5 * found.logits[0, m, classes[k]].sigmoid()
            + 2 * plain_box_distance(found.boxes[0, m], boxes[0, k])
            - 2 * overlap[m, k]
            for k, m in enumerate(queries)
        )

    best = min(itertools.permutations(range(5), 3), key=cost)
    assert matching.hungarian([found], torch.tensor([classes]), boxes)[0, 0].tolist() == [*best, -1]


def labelled(image, points):
    return Sample(
        image,
        points,
        torch.tensor([[1, 2]]),
        random_boxes(2),
        torch.full((1, 2, 5), torch.nan),
        torch.zeros(1, 32, 48, 2, dtype=torch.uint8),
        torch.full((1, N), -1),
        torch.zeros(1, N, dtype=torch.long),
        torch.eye(6)[5:],
    )


def test_eq_21_focal_and_smooth_l1_terms(image, points):
    from torchvision.ops import sigmoid_focal_loss

    found, truth = Proposals(torch.randn(1, 5, 3), random_boxes(5)), labelled(image, points)
    target = torch.zeros(1, 5, 3)
    target[0, 3, 1] = target[0, 0, 2] = 1
    boxes = sum(plain_box_distance(found.boxes[0, m], truth.boxes[0, k]) for k, m in enumerate((3, 0)))
    expected = (sigmoid_focal_loss(found.logits, target, reduction="sum") + 5 * boxes) / 2
    config = LossConfig(classes="focal", box=5, giou=0)
    close(losses.set_loss(found, torch.tensor([[3, 0]]), truth, config), expected)


def test_eq_21_weighs_the_temporal_term(network, image, points):
    for parameter in network.surface.parameters():
        parameter.normal_(0, 0.2)
    frames = [labelled(image, points), labelled(255 - image, points)]

    def term(weight):
        torch.manual_seed(0)
        recipe = Recipe(model=network.config, loss=LossConfig(temporal=weight))
        return Objective(recipe, torch.device("cpu"), temporal_only=False)(network, frames)["temporal"]

    assert term(1) > 0
    close(term(3), 3 * term(1))


def test_eq_22_penalises_motion_but_not_the_cameras_turn():
    before, now, both = torch.randn(1, 3, 2) * 20, torch.randn(1, 3, 2) * 20, torch.tensor([[1, 0, 1]])
    expected = sum((now[0, k] - before[0, k]).abs().sum() for k in (0, 2)) / 2
    close(losses.temporal_loss(now, before, both, torch.zeros(1)), expected)
    turned = before @ torch.from_numpy(about_z(0.3)[:2, :2]).float()
    close(losses.temporal_loss(turned, before, both, torch.tensor([0.3])), torch.tensor(0.0))
