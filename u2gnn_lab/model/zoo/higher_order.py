"""Two networks that read a graph as an n×n tensor: IEGN and PPGN."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from u2gnn_lab.model.zoo.graph_ops import PairNetwork, Pairs, mean_pool

# IEGN: Maron, Ben-Hamu, Shamir and Lipman, "Invariant and Equivariant Graph Networks", ICLR 2019.
#
# Write a graph as an n×n tensor. Whatever n is, the linear maps of it that commute with renumbering
# the nodes are the combinations of just 15: keep it, transpose it, or copy its diagonal or a mean
# of it along the rows, the columns or the diagonal. A layer learns a weight for each.
#
# Departures: three layers of one width, not of 16, 32 and 256, and a smaller head. The features are
# first projected to that width. The adjacency matrix is given as it is, where the authors' code
# normalises it by the degrees. A graph is read out by means, not maxima.
#
# Nothing normalises its layers. At a learning rate of 0.01, most of a layer's 16 units can stop
# firing, even with warm-up and clipping, and it then predicts one class. So it trains at 0.003.


class Equivariant(nn.Module):
    """A weight for each of the 1 + 1 + 3 + 5 + 5 maps, and the two biases that are possible."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.same = nn.Linear(inputs, outputs, bias=False)
        self.transposed = nn.Linear(inputs, outputs, bias=False)
        self.to_columns = nn.Linear(3 * inputs, outputs, bias=False)
        self.to_rows = nn.Linear(5 * inputs, outputs)
        self.to_diagonal = nn.Linear(5 * inputs, outputs)

    def forward(self, x: Tensor, pairs: Pairs) -> Tensor:
        return self.linear(x, pairs).relu_()

    def linear(self, x: Tensor, pairs: Pairs) -> Tensor:
        batch, diagonal = pairs.batch, x.index_select(0, pairs.diagonal)
        rows, columns = pairs.means(x, pairs.i), pairs.means(x, pairs.j)
        of_node = torch.cat([diagonal, rows, columns], dim=1)
        of_graph = mean_pool(torch.cat([diagonal, rows], dim=1), batch)[batch.batch]
        both = torch.cat([of_node, of_graph], dim=1)
        y = self.same(x)
        y += self.transposed(x.index_select(0, pairs.transposed))
        y += self.to_columns(of_node).index_select(0, pairs.j)
        y += self.to_rows(both).index_select(0, pairs.i)  # of_graph fills the whole matrix
        return y.index_add_(0, pairs.diagonal, self.to_diagonal(both))


class IEGN(PairNetwork):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 16,
        hops: int = 3,
        hidden: int = 64,
        dropout: float = 0.5,
        edge_features: int = 0,
    ) -> None:
        layers = (Equivariant(width, width) for _ in range(hops))
        super().__init__(features, outputs, layers, width, hidden, dropout, edge_features)


# PPGN: Maron, Ben-Hamu, Serviansky and Lipman, "Provably Powerful Graph Networks", NeurIPS 2019.
#
# Write a graph as an n×n tensor. A block sends each pair's channels through two small networks, and
# multiplies their results as matrices, channel by channel. So the pair (i, j) learns of every path
# i→k→j, and can count triangles, which message passing cannot. The time grows as n³.
#
# Departures: far narrower blocks. The last is read out by means, which at this width validate
# better than maxima. The features are first projected to that width. The adjacency matrix is given
# as it is, where the authors' code normalises it by the degrees. In its place, a product p goes on
# as log(1 + p), which keeps a large graph's numbers from being squared in each block.


def multiply(left: Tensor, right: Tensor, sizes: list[int]) -> Tensor:
    """Multiply two (channels, pairs) tensors as matrices, for each graph and each channel."""
    areas, products = [n * n for n in sizes], []
    for a, b, n in zip(left.split(areas, 1), right.split(areas, 1), sizes, strict=True):
        a, b = a.contiguous().view(-1, n, n), b.contiguous().view(-1, n, n)
        products.append(a.bmm(b).flatten(1))
    return torch.cat(products, dim=1)


class Mix(nn.Linear):
    """A linear layer for (channels, pairs). In that order, each matrix lies in one piece."""

    def reset_parameters(self) -> None:
        """Use He initialisation. With torch's, a triangle's trace fades too fast to be learned."""
        nn.init.kaiming_normal_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, x)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.left, self.right = (
            nn.Sequential(Mix(width, width), nn.ReLU(True), Mix(width, width), nn.ReLU(True))
            for _ in range(2)
        )
        self.mix = Mix(2 * width, width)

    def forward(self, x: Tensor, pairs: Pairs) -> Tensor:
        x = x.T
        product = multiply(self.left(x), self.right(x), pairs.sizes.tolist())
        return self.mix(torch.cat([x, product.log1p()])).T


class PPGN(PairNetwork):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 8,
        hops: int = 3,
        hidden: int = 64,
        dropout: float = 0.5,
        edge_features: int = 0,
    ) -> None:
        blocks = (Block(width) for _ in range(hops))
        super().__init__(features, outputs, blocks, width, hidden, dropout, edge_features)


# The two as stored runs may have trained them: blind to edge features.


class FirstIEGN(IEGN):
    reads_edge_features = False


class FirstPPGN(PPGN):
    reads_edge_features = False
