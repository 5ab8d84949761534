"""Solving with the decoder's normal matrix, which is banded in the spline index.

Cubic splines more than three apart never overlap, so groups of three make it block tridiagonal.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

_GROUP = 3


class BandedNormal:
    """`sum over nodes of B(t)B(t)' x grams[t]`, plus each weight function's own penalty.

    Args:
        design: M x L splines at the nodes.
        grams: M x F x F.
        penalties: F x L x L, each within the band.
    """

    def __init__(self, design: Tensor, grams: Tensor, penalties: Tensor) -> None:
        self._n_splines, size = design.shape[1], grams.shape[1]
        self._spare = -self._n_splines % _GROUP
        groups = pad(design, (0, self._spare)).unflatten(1, (-1, _GROUP))
        shape = (size, *groups.shape[1:], *groups.shape[1:])
        penalties = pad(penalties, (0, self._spare, 0, self._spare)).view(shape)

        def blocks(lag: int) -> Tensor:
            rows, columns = groups[:, lag:], groups[:, : groups.shape[1] - lag]
            products = (rows.unsqueeze(3) * columns.unsqueeze(2)).flatten(1)
            result = (products.T @ grams.flatten(1)).view(-1, _GROUP, _GROUP, size, size)
            result.diagonal(0, 3, 4).add_(penalties.diagonal(-lag, 1, 3).permute(3, 1, 2, 0))
            return result.transpose(2, 3).reshape(-1, _GROUP * size, _GROUP * size)

        self._diagonal, self._below = blocks(0), blocks(1)

    def factor(self, damping: float) -> bool:
        """Prepare to solve with `damping` added. False if rounding leaves that indefinite."""
        identity = torch.eye(self._diagonal.shape[1]).to(self._diagonal)
        self._inverses: list[Tensor] = []  # of the Cholesky factor's diagonal blocks
        self._couplings: list[Tensor] = []  # the blocks below them
        for group, block in enumerate(self._diagonal):
            block = block + damping * identity
            if group:
                coupling = self._below[group - 1] @ self._inverses[-1].T
                self._couplings.append(coupling)
                block = block.addmm_(coupling, coupling.T, alpha=-1)
            root, failed = torch.linalg.cholesky_ex(block)
            if failed:
                return False
            self._inverses.append(torch.linalg.solve_triangular(root, identity, upper=False))
        return True

    def solve(self, right: Tensor) -> Tensor:
        """For L x F right-hand sides."""
        parts = list(pad(right, (0, 0, 0, self._spare)).view(len(self._inverses), -1))
        for group, inverse in enumerate(self._inverses):
            known = self._couplings[group - 1] @ parts[group - 1] if group else 0
            parts[group] = inverse @ (parts[group] - known)
        for group in reversed(range(len(parts))):
            known = parts[group + 1] @ self._couplings[group] if group < len(parts) - 1 else 0
            parts[group] = (parts[group] - known) @ self._inverses[group]
        return torch.cat(parts).view(-1, right.shape[1])[: self._n_splines]
