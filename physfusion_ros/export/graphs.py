"""The network as ONNX, whole and in parts."""

import logging
import warnings

import onnx
import torch
from onnx.utils import Extractor

from physfusion_ros.runtime.reference import OUTPUT_NAMES, Flat, blank_inputs, load_network
from physfusion_ros.runtime.weights import Weights

OPSET = 18


def to_onnx(weights: Weights) -> onnx.ModelProto:
    """The whole network, with its state as inputs and outputs and its class names as metadata."""
    inputs = blank_inputs(weights.about.config)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            Flat(load_network(weights)).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=OUTPUT_NAMES,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this install
    onnx.helper.set_model_props(model, {"class_names": "\n".join(weights.about.class_names)})
    return model


def split(model: onnx.ModelProto) -> list[onnx.ModelProto]:
    """The graph before, through and after its convolutions.

    Only the middle part may run in fewer bits: the others hold metres and pixels, which need 32.
    """
    nodes, constants = list(model.graph.node), {tensor.name for tensor in model.graph.initializer}
    of_image, for_convolution = {"image"}, set[str]()
    for node in nodes:
        if node.op_type == "Conv" or not of_image.isdisjoint(node.input):
            of_image.update(node.output)
    for node in reversed(nodes):
        if node.op_type == "Conv" or not for_convolution.isdisjoint(node.output):
            for_convolution.update([*node.input, *node.output])
    parts: list[list[onnx.NodeProto]] = [[], [], []]
    for node in nodes:
        parts[0 if node.output[0] not in of_image else 1 if node.output[0] in for_convolution else 2].append(
            node
        )
    needed, extractor, models = {output.name for output in model.graph.output}, Extractor(model), []
    for part in reversed(parts):
        made, used = (
            {name for node in part for name in node.output},
            {name for node in part for name in node.input if name},
        )
        models.append(extractor.extract_model(sorted(used - made - constants), sorted(made & needed)))
        needed |= used
    return models[::-1]
