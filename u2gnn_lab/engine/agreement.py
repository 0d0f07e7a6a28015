"""Does the engine compute what the model file says? Found out by trying both."""

from __future__ import annotations

import copy

import numpy as np
import torch

from u2gnn_lab.engine.inference import plan_inference
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.engine.weights import Weights
from u2gnn_lab.model.u2gnn import U2GNN


def agrees(model: U2GNN, inputs: Inputs) -> bool:
    """Whether outputs and gradients are equal on a small graph, in double precision."""
    sizes, cpu = inputs.data.sizes, torch.device("cpu")
    data = inputs.data.subset([np.abs(sizes - 20).argmin()])
    inputs, model = Inputs(data, inputs.vocabulary, inputs.config, cpu), copy.deepcopy(model)
    inputs.values, model = inputs.values.double(), model.double()
    nodes = torch.arange(data.num_nodes)
    expected = model(inputs.rows(nodes), inputs.typical, torch.zeros_like(nodes), 1)
    expected.sum().backward()

    stack = Stack([model], inputs)
    encodings, back = stack.encode(next(plan_inference(inputs, [np.arange(1)])))
    outputs, head_back = stack.head(encodings * stack.sum_scale)
    back(head_back(torch.ones_like(outputs)) * stack.sum_scale)
    for parameter in model.parameters():
        parameter.data = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    gradients = Weights([model], cpu).values
    return torch.allclose(outputs[0], expected) and torch.allclose(stack.weights.grads, gradients)
