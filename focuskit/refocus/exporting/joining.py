"""One ONNX model from the graphs of the flow and of the network."""

from collections.abc import Iterable

import numpy as np
import onnx_ir
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.compose import add_prefix_graph
from onnx_ir.passes import common

from focuskit.refocus.exporting.network import DOMAIN

OUTPUTS = "logits", "focus", "flagged"
_IR_VERSION = 10


def join(flow: ModelProto, network: ModelProto, name: str) -> ModelProto:
    """The flow in a loop over the batch `name`, with the network at each placeholder. The weights are stored once."""
    body, inner = add_prefix_graph(flow.graph, "flow/"), add_prefix_graph(network.graph, "network/")
    nodes = [_call(node, inner) if node.domain == DOMAIN else node for node in body.node]
    loop = helper.make_graph(nodes, "sample", body.input, body.output)
    scan = helper.make_node("Scan", [name], OUTPUTS, body=loop, num_scan_inputs=1)
    outputs = [_batched(*pair) for pair in zip(OUTPUTS, body.output, strict=True)]
    weights = [*body.initializer, *inner.initializer]
    graph = helper.make_graph([scan], "refocuser", [_batched(name, body.input[0])], outputs, weights)
    standard = [each for each in network.opset_import if not each.domain]
    taken, given = _names(inner.input) + _names(inner.initializer), _names(inner.output)
    model = helper.make_model(
        graph,
        functions=[helper.make_function(DOMAIN, "Network", taken, given, inner.node, standard)],
        opset_imports=[*standard, helper.make_opsetid(DOMAIN, 1)],
        ir_version=_IR_VERSION,
        producer_name="focuskit",
    )
    tidy = onnx_ir.passes.Sequential(
        common.InlinePass(),
        common.RemoveUnusedNodesPass(),
        common.RemoveUnusedOpsetsPass(),
        common.NameFixPass(),
        common.ClearMetadataAndDocStringPass(),  # the exporter's notes hold paths of this machine
    )
    return onnx_ir.to_proto(tidy(onnx_ir.from_proto(model)).model)


def _call(placeholder: NodeProto, network: GraphProto) -> NodeProto:
    """A call of the network. If the placeholder has a second input, that says whether to make it."""
    inputs = [placeholder.input[0], *_names(network.initializer)]
    if len(placeholder.input) == 1:
        return helper.make_node("Network", inputs, placeholder.output, domain=DOMAIN)
    results = [f"{each}/run" for each in placeholder.output]
    run = helper.make_node("Network", inputs, results, domain=DOMAIN)
    zeros = numpy_helper.from_array(np.zeros([max(1, each) for each in _shape(network.output[0])], np.float32))
    skip = helper.make_node("Constant", [], [f"{placeholder.output[0]}/skipped"], value=zeros)
    return helper.make_node(
        "If", placeholder.input[1:], placeholder.output[:1], then_branch=_branch(run), else_branch=_branch(skip)
    )


def _branch(node: NodeProto) -> GraphProto:
    logits = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
    return helper.make_graph([node], logits.name, [], [logits])


def _batched(name: str, one: ValueInfoProto) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, one.type.tensor_type.elem_type, ["B", *_shape(one)])


def _shape(value: ValueInfoProto) -> list[int]:
    """The lengths of the axes, with 0 for a free one."""
    return [each.dim_value for each in value.type.tensor_type.shape.dim]


def _names(values: Iterable[ValueInfoProto | TensorProto]) -> list[str]:
    return [each.name for each in values]
