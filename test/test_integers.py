"""Convolutions in 8 bits answer as those in floats do."""

import io

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from physfusion_ros.export.integers import disagreement, quantized, rounded


def graph(*layers):
    file = io.BytesIO()
    torch.onnx.export(
        nn.Sequential(*layers), (torch.zeros(1, 3, 16, 16),), file, input_names=["x"], dynamo=False
    )
    return onnx.load_from_string(file.getvalue())


def feeds(seed, gain=1):
    return [{"x": gain * x} for x in np.random.default_rng(seed).random((8, 1, 3, 16, 16), "f")]


@pytest.mark.parametrize("seed", range(5))
def test_rounding_keeps_each_kernels_sum(seed):
    kernels = np.random.default_rng(seed).uniform(-63, 63, (6, 5, 3, 3))
    whole = rounded(kernels)
    assert (whole % 1 == 0).all() and np.abs(whole - kernels).max() < 1
    assert np.abs((whole - kernels).sum((2, 3))).max() <= 0.5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
def test_inner_convolutions_become_integers_and_clipping_is_noticed(seed):
    torch.manual_seed(seed)
    model = graph(
        nn.Conv2d(3, 8, 3),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.Conv2d(8, 8, 3, groups=2),
        nn.Conv2d(8, 4, 1),
    )
    integers = quantized(model, feeds(seed))
    onnx.checker.check_model(integers)
    assert (
        sum(x.data_type == onnx.TensorProto.INT8 and len(x.dims) == 4 for x in integers.graph.initializer)
        == 2
    )
    assert 0 < disagreement(model, integers, feeds(99)) < 0.03
    assert disagreement(model, integers, feeds(99, gain=30)) > 0.2


class Normalise(nn.Module):
    def forward(self, image):
        mean, spread = torch.tensor([[124.0, 116, 104], [58, 57, 56]]).view(2, 3, 1, 1)
        return (image.float().permute(0, 3, 1, 2) - mean) * (1 / spread)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_convolution_reads_the_images_bytes(seed):
    torch.manual_seed(seed)
    images = np.random.default_rng(seed).integers(256, size=(8, 1, 16, 16, 3), dtype=np.uint8)
    network = nn.Sequential(Normalise(), nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 4, 1)).eval()
    model = torch.onnx.export(network, (torch.from_numpy(images[0]),), input_names=["x"]).model_proto
    integers = quantized(model, [{"x": x} for x in images[:4]])
    onnx.checker.check_model(integers)
    assert "Sub" not in {node.op_type for node in integers.graph.node}
    assert 0 < disagreement(model, integers, [{"x": x} for x in images[4:]]) < 0.05
