"""The training loop: any network, any objective, plain autograd."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.sampler import shuffled
from u2gnn_lab.training.dropout import Dropouts
from u2gnn_lab.training.learner import Learner, seeded
from u2gnn_lab.training.objectives import make_objective
from u2gnn_lab.training.setup import Setup


class Trainer(Protocol):
    """All that a session asks of a trainer. `k` is a learner's place in `learners`."""

    learners: list[Learner]
    steps_per_epoch: int
    random: bool  # it draws from torch's one generator, so it cannot train beside another

    def run_epoch(self, epoch: int, on_step: Callable[[], None]) -> list[float]:
        """Train for one epoch, counted from 1, and return each learner's mean loss."""

    def outputs(self) -> list[Tensor]:
        """Each learner's outputs for its held-out items."""

    def weights(self, k: int) -> Tensor:
        """A learner's current weights as one vector, which only `model` need understand."""

    def model(self, k: int, weights: Tensor | None = None) -> Wrapped:
        """A learner's model on the CPU, as it stands or with earlier `weights`."""

    def table(self) -> Tensor | None:
        """Algorithm 1's node table, if there is one."""

    def first_step(self) -> dict[str, Tensor]:
        """The first learner's first loss and gradients, by which two trainers are compared."""

    def state(self) -> dict[str, Tensor]:
        """Everything that training changes, under each learner's name."""

    def restore(self, state: Mapping[str, Tensor]) -> None: ...


class AutogradTrainer:
    """Trains one learner."""

    def __init__(self, setup: Setup, learner: Learner, device: str = "cpu") -> None:
        self.setup, self.config, self.device = setup, setup.config, device
        self.learner, self.learners = learner, [learner]
        self.network = copy.deepcopy(learner.model).to(device)
        self.objective = make_objective(setup, learner).to(device)
        self.dropouts = Dropouts(self.network, self.config)
        self.steps_per_epoch = -(-len(self.objective.items) // self.config.batch_size)
        self.random = True

    @cached_property
    def optimizers(self) -> list[torch.optim.Optimizer]:
        decay, rows = self.config.weight_decay, list(self.objective.parameters())
        dense = torch.optim.AdamW(self.network.parameters(), weight_decay=decay, foreach=True)
        return [dense, torch.optim.SparseAdam(rows)] if rows else [dense]

    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> list[float]:
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = self.learner.rate(self.config, epoch)
        losses = []
        with (
            seeded(self.learner.key(epoch, "torch"), self.device) if self.random else nullcontext()
        ):
            for items in self.batches(epoch):
                loss = self.loss(items, epoch)
                loss.backward()
                if self.config.clip:
                    torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.config.clip)
                for optimizer in self.optimizers:
                    optimizer.step()
                    optimizer.zero_grad()
                losses.append(loss.detach())
                on_step()
        return [torch.stack(losses).mean().item()]

    def batches(self, epoch: int) -> tuple[Tensor, ...]:
        """Every item once, in a new order."""
        order = shuffled(torch.tensor(self.objective.items), self.learner.key(epoch, "order"))
        return order.split(self.config.batch_size)

    def loss(self, items: Tensor, epoch: int) -> Tensor:
        keys = partial(self.learner.key, epoch)
        batch = self.objective.batch(items.numpy(), keys).to(self.device)
        items = items.to(self.device)
        self.dropouts.aim(batch, items, keys)
        return self.objective(self.network.train(), batch, items, keys)

    @torch.no_grad()
    def outputs(self) -> list[Tensor]:
        level, network, parts = self.setup.task.level, self.network.eval(), []
        with seeded(0, self.device) if self.random else nullcontext():
            for items in level.portions(self.learner.held_out):
                batch = level.batch(self.setup.inputs, items, None, network.trees)
                parts.append(network.for_size(batch)(batch.to(self.device)))
        return [torch.cat(parts)]

    def weights(self, k: int = 0) -> Tensor:
        """As bytes, since a network may hold numbers of several kinds."""
        return torch.cat([x.flatten().view(torch.uint8) for x in self.network.stored().values()])

    def model(self, k: int = 0, weights: Tensor | None = None) -> Wrapped:
        model = copy.deepcopy(self.learner.model)
        tensors = model.stored().values()
        pieces = (self.weights() if weights is None else weights).cpu()
        for x, piece in zip(tensors, pieces.split([x.nbytes for x in tensors]), strict=True):
            x.copy_(piece.clone().view(x.dtype).view(x.shape))
        return model.eval()

    def table(self) -> Tensor | None:
        return next((rows.detach() for rows in self.objective.parameters()), None)

    def first_step(self) -> dict[str, Tensor]:
        loss = self.loss(self.batches(1)[0], 1)
        loss.backward()
        named = self.network.network.named_parameters()
        found = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in named}
        return found | {"loss": loss.detach()}

    def state(self) -> dict[str, Tensor]:
        state = self.network.stored() | self.objective.state_dict(prefix="objective.")
        for number, optimizer in enumerate(self.optimizers):
            for index, values in optimizer.state_dict()["state"].items():
                state |= {f"{number}/{index}/{k}": torch.as_tensor(x) for k, x in values.items()}
        return {f"{self.learner.name}.{name}": x for name, x in state.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        prefix = f"{self.learner.name}."
        own = {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}
        for name, x in (
            self.network.stored() | self.objective.state_dict(prefix="objective.")
        ).items():
            x.copy_(own.pop(name))
        saved = [optimizer.state_dict() for optimizer in self.optimizers]
        for name, x in own.items():
            number, index, key = name.split("/")
            value = x if x.is_floating_point() else int(x)  # SparseAdam counts in a plain number
            saved[int(number)]["state"].setdefault(int(index), {})[key] = value
        for optimizer, one in zip(self.optimizers, saved, strict=True):
            optimizer.load_state_dict(one)


def uses_torchs_generator(setup: Setup) -> bool:
    """Whether the model or the loss draws random numbers of its own, as `nn.Dropout` does."""
    trainer = AutogradTrainer(setup.sample, setup.sample.learner())
    with seeded(0):
        before = torch.get_rng_state()
        trainer.loss(torch.tensor(trainer.objective.items), 1)
        return not np.array_equal(before, torch.get_rng_state())
