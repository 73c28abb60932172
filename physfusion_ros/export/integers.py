"""A graph's convolutions in 8-bit integers, which an x86 CPU runs about twice as fast."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy

import numpy as np
import onnx
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from physfusion_ros.runtime.sessions import import_openvino, openvino_options
from physfusion_ros.sensing.geometry import Array

Feed = Mapping[str, Array]
HEADROOM, LEAST_RANGE = 1.1, 0.1  # over a channel's largest value seen; of the largest channel's
WEIGHT_STEPS = 63  # AVX2 adds pairs of products in 16 bits, which larger weights overflow
STEM = ["Cast", "Transpose", "Sub", "Mul", "Conv"]  # from the image's bytes through the first convolution


def run(model: onnx.ModelProto, feeds: Sequence[Feed], names: Sequence[str]) -> Iterator[dict[str, Array]]:
    """The named tensors of a graph, for each feed."""
    core = import_openvino().Core()
    graph = core.read_model(model.SerializeToString())
    graph.add_outputs(list(names))
    compiled = core.compile_model(graph, "CPU", openvino_options(half=False, threads=0))
    for feed in feeds:
        results = compiled({x.name: feed[x.name] for x in model.graph.input})
        yield {name: results[name] for name in names}


def rounded(kernels: Array) -> Array:
    """Kernels [..., h, w] in whole numbers that keep each one's sum, as neighbouring pixels are alike."""
    flat = kernels.reshape(*kernels.shape[:-2], -1)
    whole, rest = np.divmod(flat, 1)
    raised = (-rest).argsort(-1).argsort(-1) < np.rint(rest.sum(-1, keepdims=True))
    return (whole + raised).reshape(kernels.shape)


def _steps(peaks: Array, kernels: Array, levels: int) -> Array:
    """The value of one step in each input channel. Input and kernels share the spread among channels."""
    peaks = np.maximum(peaks, max(LEAST_RANGE * peaks.max(), 1e-6)) * HEADROOM
    if kernels.shape[1] == 1:
        return peaks / levels
    largest = np.abs(kernels).max((0, 2, 3))
    shares = np.sqrt(peaks / np.maximum(largest, max(LEAST_RANGE * largest.max(), 1e-6)))
    return shares * (peaks / shares).max() / levels


def _inner_convolutions(graph: onnx.GraphProto, constants: Mapping[str, Array]) -> dict[str, str]:
    """The input, by output, of plain and depthwise convolutions. A graph's own ends are left out."""
    chosen, features, outputs = {}, set[str](), {x.name for x in graph.output}
    for node in graph.node:
        if node.op_type == "Conv" and node.input[0] in features and node.output[0] not in outputs:
            groups = next((x.i for x in node.attribute if x.name == "group"), 1)
            if len(node.input) == 3 and groups in (1, len(constants[node.input[1]])):
                chosen[node.output[0]] = node.input[0]
        if node.op_type == "Conv" or not features.isdisjoint(node.input):
            features.update(node.output)
    return chosen


def _on_grid(source: str, target: str, grid: Sequence[str]) -> list[onnx.NodeProto]:
    return [
        make_node("QuantizeLinear", [source, *grid], [f"{target}/integers"]),
        make_node("DequantizeLinear", [f"{target}/integers", *grid], [target]),
    ]


def _bytes_for(
    stem: onnx.NodeProto, image: str, grey: int, constants: dict[str, Array]
) -> list[onnx.NodeProto]:
    """The image's own bytes as the stem's steps. They are padded here, as its zero is their grey."""
    pads = next(x.ints for x in stem.attribute if x.name == "pads")
    constants |= {"pads": np.array([0, *pads[:2], 0, 0, *pads[2:], 0]), "grey": np.array(grey, np.uint8)}
    pads[:] = [0] * 4
    return [
        make_node("Pad", [image, "pads", "grey"], ["padded"]),
        make_node("Cast", ["padded"], ["pixels"], to=onnx.TensorProto.FLOAT),
        *_on_grid("pixels", "pixel_steps", ("one", "uint8")),  # OpenVINO drops all of this, in this order
        make_node("Transpose", ["pixel_steps"], [f"{stem.input[0]}/steps"], perm=(0, 3, 1, 2)),
    ]


def quantized(model: onnx.ModelProto, feeds: Sequence[Feed]) -> onnx.ModelProto:
    """A copy that is calibrated on these inputs."""
    graph, nodes = model.graph, []
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    constants |= {"one": np.ones((), "f"), "int8": np.zeros((), np.int8), "uint8": np.zeros((), np.uint8)}
    chosen, todo = _inner_convolutions(graph, constants), deepcopy(list(graph.node))
    steps: dict[str, Array] = {}  # by tensor: the value of a step in each channel,
    zeros: dict[str, Array] = {}  # and the step that stands for zero, if it is not the first
    if [node.op_type for node in todo[: len(STEM)]] == STEM:
        cast, _, subtract, multiply, *todo = todo
        chosen[todo[0].output[0]] = source = todo[0].input[0]
        zeros[source], steps[source] = (constants[x.input[1]].ravel() for x in (subtract, multiply))
        nodes += _bytes_for(todo[0], cast.input[0], round(zeros[source].mean()), constants)
    seen = [
        {name: [f(x[0], (1, 2)) for f in (np.min, np.max, np.mean)] for name, x in tensors.items()}
        for tensors in run(model, feeds, sorted(set(chosen.values())))
    ]

    def constant(name: str, value: Array) -> str:
        constants[name] = np.asarray(value)
        return name

    for node in todo:
        if node.output[0] not in chosen:
            nodes.append(node)
            continue
        (source, kernels_name, bias_name), target = node.input, node.output[0]
        lows, highs, means = np.swapaxes([x[source] for x in seen], 0, 1)
        kernels = constants[kernels_name]
        if source not in steps:
            kind = np.int8 if lows.min() < 0 else np.uint8
            steps[source] = _steps(np.maximum(-lows, highs).max(0), kernels, np.iinfo(kind).max)
            gains = constant(f"{source}/gains", 1 / steps[source][None, :, None, None])
            nodes += [
                make_node("Mul", [source, gains], [f"{source}/scaled"]),
                *_on_grid(f"{source}/scaled", f"{source}/steps", ("one", kind.__name__)),
            ]
        depthwise = kernels.shape[1] == 1
        axis = (-1, 1) if depthwise else (1, -1)
        kernels = kernels * steps[source].reshape(*axis, 1, 1)
        most = 127 if depthwise else WEIGHT_STEPS
        scales = np.maximum(np.abs(kernels).max((1, 2, 3), keepdims=True), 1e-12) / most
        integers = rounded((kernels / scales).clip(-most, most))
        drift = (integers * scales - kernels).sum((2, 3)) * (means.mean(0) / steps[source]).reshape(axis)
        drift += (integers * scales).sum((2, 3)) * zeros.get(source, 0)
        stored = (
            constant(f"{target}/kernels", integers.astype(np.int8)),
            constant(f"{target}/s", scales.ravel()),
        )
        bias = constant(f"{target}/bias", constants[bias_name] - drift.sum(1))
        nodes += [
            make_node("DequantizeLinear", stored, [f"{target}/weights"], axis=0),
            make_node("Conv", [f"{source}/steps", f"{target}/weights", bias], [target]),
        ]
        nodes[-1].attribute.extend(node.attribute)
    used = {name for node in nodes for name in node.input}
    tensors = [from_array(value, name) for name, value in constants.items() if name in used]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )


def disagreement(model: onnx.ModelProto, other: onnx.ModelProto, feeds: Sequence[Feed]) -> float:
    """The worst output's error, as a share of its spread."""
    names = [x.name for x in model.graph.output]
    shares = [
        [np.sqrt(np.mean((a[name] - b[name]) ** 2) / (a[name].var() + 1e-12)) for name in names]
        for a, b in zip(run(model, feeds, names), run(other, feeds, names), strict=True)
    ]
    return float(np.mean(shares, 0).max())
