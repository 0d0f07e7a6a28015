"""U2GNN (Nguyen, Nguyen and Phung, arXiv:1909.11855), with the paper's equation numbers.

Each node v is described by a short sequence: itself, then N of its neighbours. One transformer
block refines that sequence T times. The first token is then the node's encoding, and a graph's
embedding is the sum over its nodes.

Edit this file, or subclass `U2GNN`, and training, prediction and every explanation follow.

Shapes:  n nodes      L = N + 1 tokens    d width    k feed-forward width
         G graphs     H heads             C classes
"""

import math

import torch
from torch import Tensor, nn

from u2gnn_lab.model.tokens import Tokens, gather

# Which tokens of a sequence to compute. After the last step, only the centre is ever read.
ALL, CENTRE = slice(None), slice(1)


def coordinate_embedding(i: Tensor, t: int, d: int) -> Tensor:
    """Equation 8: a vector that says "position i, step t". Both count from 1."""
    column = torch.arange(d, dtype=i.dtype, device=i.device)
    rate = 10000 ** (-(column - column % 2) / d)
    position, step = i[..., None] * rate, t * rate
    return torch.where(column % 2 == 0, position.sin() + step.sin(), position.cos() + step.cos())


class Attention(nn.Module):
    """ATT, equations 5 and 6: each token becomes a weighted mean of its sequence's values."""

    def __init__(self, d: int, heads: int = 1) -> None:
        super().__init__()
        self.heads = heads  # the paper has one
        self.query = nn.Linear(d, d, bias=False)  # Q
        self.key = nn.Linear(d, d, bias=False)  # K
        self.value = nn.Linear(d, d, bias=False)  # V

    def forward(
        self, h: Tensor, bias: Tensor | float = 0.0, tokens: slice = ALL
    ) -> tuple[Tensor, Tensor]:
        """Return the new `tokens` (n, L, d) and their weights α (n, H, L, L).

        `bias` is added to the scores: log c makes a token count c times, and −∞ hides it.
        """
        q, k, v = (
            x.unflatten(-1, (self.heads, -1)).transpose(-2, -3)  # (n, H, L, d/H)
            for x in (self.query(h[..., tokens, :]), self.key(h), self.value(h))
        )
        alpha = torch.softmax(matmul(q, k.mT) / math.sqrt(q.shape[-1]) + bias, dim=-1)  # eq. 6
        return matmul(alpha, v).transpose(-2, -3).flatten(-2), alpha  # eq. 5


class Transition(nn.Module):
    """TRANS, equation 4: a two-layer network, applied to each token alone."""

    def __init__(self, d: int, k: int) -> None:
        super().__init__()
        self.expand = nn.Linear(d, k)  # W1, b1
        self.reduce = nn.Linear(k, d)  # W2, b2

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(torch.relu(self.expand(x)))


class Block(nn.Module):
    """One step, equations 3 and 2: attend, then transform, each with a residual and a norm."""

    def __init__(
        self, d: int, k: int, heads: int = 1, prenorm: bool = False, residual: bool = True
    ) -> None:
        super().__init__()
        self.prenorm, self.residual = prenorm, residual
        self.attention = Attention(d, heads)
        self.attention_norm = nn.LayerNorm(d)
        self.transition = Transition(d, k)
        self.transition_norm = nn.LayerNorm(d)
        self.block_dropout = nn.Dropout(0.0)  # training gives it the setting of this name

    def forward(
        self, h: Tensor, p: Tensor | float = 0.0, bias: Tensor | float = 0.0, tokens: slice = ALL
    ) -> tuple[Tensor, Tensor]:
        """Return the next h and α. The coordinates p reach the attention, not the residual."""
        drop = self.block_dropout
        skip = h[..., tokens, :] if self.residual else 0.0
        if self.prenorm:
            attended, alpha = compute(tokens, self.attention, self.attention_norm(h) + p, bias)
            x = skip + drop(attended)
            return x + drop(self.transition(self.transition_norm(x))), alpha
        attended, alpha = compute(tokens, self.attention, h + p, bias)
        x = self.attention_norm(skip + drop(attended))  # eq. 3
        return self.transition_norm(x + drop(self.transition(x))), alpha  # eq. 2


class U2GNN(nn.Module):
    """The whole model. With the keyword defaults it is the paper's: one block, one hop.

    A subclass may name its own `attention_class` or `block_class`, or override any method.
    """

    attention_class: type[nn.Module] | None = None  # built and called as `Attention` is
    block_class: type[nn.Module] | None = None  # built and called as `Block` is

    last_tokens = ALL  # what the last step computes. Training sets CENTRE, which is faster
    lazy_tokens = False  # training sets True, which is faster too: see tokens.py
    sum_scale: Tensor

    def __init__(
        self,
        features: int,
        classes: int,
        steps: int,  # T
        hidden: int,  # k
        coordinates: bool = False,
        *,
        width: int = 0,
        hops: int = 1,
        heads: int = 1,
        edge_features: int = 0,
        exact_neighbors: bool = False,
        prenorm: bool = False,
        residual: bool = True,
        readout: int = 0,
        mean_pool: bool = False,
    ) -> None:
        super().__init__()
        d = width or features
        self.steps, self.coordinates, self.exact_neighbors = steps, coordinates, exact_neighbors
        self.mean_pool = mean_pool
        self.input_dropout = nn.Dropout(0.0)  # training gives it the setting of this name
        self.project = nn.Linear(features, d) if width else nn.Identity()
        self.blocks = nn.ModuleList(
            self.new_block(d, hidden, heads, prenorm=prenorm, residual=residual)
            for _ in range(hops)
        )
        self.edge_embeddings = nn.ModuleList(
            nn.Linear(edge_features, d, bias=False) for _ in range(hops if edge_features else 0)
        )
        self.readout: nn.Module = nn.Identity()
        if readout:
            layers = nn.LayerNorm(hops * d), nn.Linear(hops * d, readout), nn.ReLU()
            self.readout = nn.Sequential(*layers)
        self.embedding_dropout = nn.Dropout(0.0)  # training gives it the setting `dropout`
        self.head = nn.Linear((readout or hops * d) * (2 if mean_pool else 1), classes)  # W, b
        self.register_buffer("sum_scale", torch.ones(1))  # set by `scale_sums`, not learned

    def new_block(self, d: int, k: int, heads: int, **form: bool) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # so the other weights start as they always do
            attention = self.attention_class(d, heads) if self.attention_class else None
        block = (self.block_class or Block)(d, k, heads, **form)
        if attention is not None:
            block.attention = attention
        return block

    def read(self, x: Tensor) -> Tensor:
        """Compute h⁰ from the node features. Numeric ones arrive standardised."""
        return self.project(self.input_dropout(x))

    def encode(
        self, x: Tensor, sequences: list[Tensor], edges: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Encode the nodes: lines 2 to 7 of Algorithms 1 and 2.

        `sequences` holds, for each hop, the (n, L) node numbers (v, u1 … uN). Returns the
        encodings (n, hops·d) and the attention weights (hops, T, n, H, L, L). An earlier hop may
        list more nodes after those n, if later hops read them. `edges` holds the features of each
        token's edge to v, as (n, L, edge features), with zeros for v itself.
        """
        if self.edge_embeddings and not edges:
            raise ValueError("This model reads edges: call it with edges=batch.edges.")
        x, n = self.read(x), len(sequences[-1])  # (n, d)
        encodings, weights = [], []
        for hop, (block, sequence) in enumerate(zip(self.blocks, sequences, strict=True)):
            h = gather(x, sequence, self.lazy_tokens)  # x[sequence]: (n, L, d)
            if edges and self.edge_embeddings:
                h = h + self.edge_embeddings[hop](edges[hop])
            bias = padding_bias(sequence).to(h.dtype) if self.exact_neighbors else 0.0
            i = torch.arange(1, h.shape[1] + 1, dtype=h.dtype, device=h.device)
            for t in range(1, self.steps + 1):  # the same block every time
                p = coordinate_embedding(i, t, h.shape[-1]) if self.coordinates else 0.0
                h, alpha = compute(self.last_tokens if t == self.steps else ALL, block, h, p, bias)
                weights.append(alpha[:n][..., self.last_tokens, :])
            x = h[:, 0]  # (n, d): the node's own token
            encodings.append(x[:n])
        alphas = torch.stack(weights).unflatten(0, (-1, self.steps))
        return self.readout(torch.cat(encodings, dim=-1)), alphas

    def pool(self, encodings: Tensor, graph: Tensor, graphs: int) -> Tensor:
        """Compute the graphs' embeddings (G, hops·d). `graph` says which graph each node is in."""
        return sum_pool(encodings, graph, graphs)

    def forward(
        self,
        x: Tensor,
        sequences: list[Tensor],
        graph: Tensor,
        graphs: int,
        edges: list[Tensor] | None = None,
    ) -> Tensor:
        """Algorithm 2: the class scores (G, C)."""
        encodings, _ = self.encode(x, sequences, edges=edges)
        pooled = self.pool(encodings, graph, graphs)
        embeddings = pooled * self.sum_scale
        if self.mean_pool:
            sizes = pooled.new_zeros(graphs, 1).index_add(0, graph, pooled.new_ones(len(graph), 1))
            embeddings = torch.cat([embeddings, pooled / sizes], dim=-1)
        return self.head(self.embedding_dropout(embeddings))


def padding_bias(sequence: Tensor) -> Tensor:
    """Mark padding with −∞, as (n, 1, 1, L). A node with few neighbours fills up with itself."""
    padding = sequence == sequence[:, :1]
    padding[:, 0] = False
    return torch.where(padding, -math.inf, 0.0)[:, None, None]


def sum_pool(o: Tensor, graph: Tensor, graphs: int) -> Tensor:
    """Equation 1: a graph's embedding is the sum of its nodes' embeddings."""
    return o.new_zeros(graphs, o.shape[-1]).index_add(0, graph, o)


def sampled_softmax_loss(h: Tensor, own: Tensor, negatives: Tensor, hits: Tensor) -> Tensor:
    """Equation 7: each encoding h (n, d) should pick its `own` table row over the `negatives`.

    `hits` (n, negatives) marks where one happens to be the node itself, which counts only once.
    """
    true = (h * own).sum(-1, keepdim=True)
    false = (h @ negatives.T).masked_fill(hits, -math.inf)
    return -torch.log_softmax(torch.cat([true, false], dim=-1), dim=-1)[:, 0]


# What follows only saves time.

_TAKE_TOKENS = Attention.forward, Block.forward


def compute(tokens: slice, layer: nn.Module, *inputs: Tensor | float) -> tuple[Tensor, Tensor]:
    """Call an attention or a block for these tokens. A `forward` of yours computes them all."""
    if getattr(layer.forward, "__func__", None) in _TAKE_TOKENS:
        return layer(*inputs, tokens)
    h, alpha = layer(*inputs)
    return h[..., tokens, :], alpha[..., tokens, :]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Compute a @ b. With one row in a, there are faster ways than many tiny products."""
    product = b.multiplied_by(a) if isinstance(b, Tokens) else None
    if product is not None:
        return product
    return (a.mT * b).sum(-2, keepdim=True) if a.shape[-2] == 1 else a @ b
