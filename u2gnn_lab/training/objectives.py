"""What a model is trained to do: an objective turns a model and a batch into one scalar loss."""

from __future__ import annotations

import copy
import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.errors import LabError
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.wrapped import Wrapped, adopt_lazy_weights, copy_of, lazy_names
from u2gnn_lab.training.inputs import shuffled
from u2gnn_lab.training.learner import Dropouts, Learner


class Objective(nn.Module):
    """Subclass it, and give the class as `loss=`. Its parameters are trained, saved and resumed.

    If its constructor has a parameter `width`, that is given the width of the model's outputs.
    """

    def forward(self, model: Any, batch: Batch) -> Tensor:
        """Return one scalar. `model(batch)` gives outputs, or without targets node encodings."""
        raise NotImplementedError


class BuiltIn(Objective):
    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.learner, self.plan, self.config = learner, learner.plan, learner.config

    def key(self, purpose: str) -> int:
        """Return the key of a random stream, for the epoch under way."""
        return self.learner.key(self.learner.epoch + 1, purpose)


class Supervised(BuiltIn):
    """Algorithm 2: the target's own loss on the outputs, which for classes is cross-entropy."""

    importance: Tensor

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.target = self.plan.task.target
        importance = torch.tensor(self.target.importance(learner.train, self.config.class_weights))
        self.register_buffer("importance", importance.to(learner.inputs.dtype), persistent=False)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        assert batch.y is not None
        if hasattr(model.network, "margin_loss") and self.target.width == self.target.classes:
            losses = model.network.margin_loss(model(batch), batch.y)
        else:
            losses = self.target.loss(model(batch), batch.y, self.config)  # (items, targets)
        loss = (losses * self.importance[batch.items]).sum(1).mean()
        return loss + model.network.l2_penalty() if hasattr(model.network, "l2_penalty") else loss


class SelfTraining(Supervised):
    """Each step also trains on pseudo-labels: sharpened predictions for some random nodes.

    They are predicted without dropout, and must be matched with it. No label is read for them.
    """

    nodes, warm_up = 512, 1 / 6  # at each step; of the epochs

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        loss, learner = super().forward(model, batch), self.learner
        if learner.epoch < self.warm_up * self.config.epochs:
            return loss
        assert batch.items is not None
        step = f"guesses after {int(batch.items[0])}"

        def keys(purpose: str) -> int:
            return self.key(f"{purpose}, {step}")

        nodes = shuffled(torch.arange(len(learner.level)), keys("order"))[: self.nodes]
        guesses = self.target.decode(learner.predict(model, nodes.numpy()))
        guesses *= self.target.constant(learner.train) / guesses.mean(0)  # or one class takes all
        sharpened = functional.normalize(torch.tensor(guesses).square(), p=1)

        batch = learner.level.batch(learner.inputs, nodes.numpy(), keys, model.reads)
        batch = replace(batch, items=nodes).to(loss.device)
        Dropouts(model, self.config).set_batch(batch, keys)
        outputs = model.train()(batch)
        return loss + functional.cross_entropy(outputs, sharpened.to(outputs))


class UserLoss(BuiltIn):
    """A user's `Objective`, or a function or module of (outputs, batch). Each fold has a copy."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        loss: Any = self.plan.loss
        if inspect.isclass(getattr(loss, "func", loss)):  # also inside a functools.partial
            width = self.plan.outputs if self.plan.supervised else self.plan.encoding_width
            loss = loss(width=width) if "width" in inspect.signature(loss).parameters else loss()
        self.loss: Any = copy_of(loss) if isinstance(loss, nn.Module) else loss
        if lazy_names(self):
            self._size_lazy_layers()

    def _size_lazy_layers(self) -> None:
        """Call a copy of the loss on the fold's first batch, and take over its weights."""
        model = copy.deepcopy(self.learner.model).eval()
        called = copy.copy(self)
        called._modules = {"loss": copy_of(self.loss)}
        called.eval()(model, next(self.learner.batches(model, 1)))
        adopt_lazy_weights(self, called)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        outputs = model if self.plan.supervised else Encoder(model)
        if isinstance(self.loss, Objective):
            loss = self.loss(outputs, batch)
        else:
            loss = self.loss(outputs(batch), batch.of_targets())
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.requires_grad):
            raise LabError(
                "loss must return one number as a tensor, computed from the outputs with torch: "
                f"end with .mean(), and use no .item() or .detach(). It gave {loss!r:.80}."
            )
        return loss.squeeze()


class Encoder(nn.Module):
    """A model, as an objective without targets sees it."""

    def __init__(self, model: Wrapped) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Tensor:
        return self.model.encode(batch)
