"""Giving the rows of a layer's output to the elements."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.network.hooks import Site
from focuskit.network.runner import Pass
from focuskit.support.errors import FocuskitError

_POOLS = {1: functional.adaptive_max_pool1d, 2: functional.adaptive_max_pool2d, 3: functional.adaptive_max_pool3d}


@dataclass(frozen=True)
class Rows:
    """One way to read the tensor at a site.

    Attributes:
        ndim: of the tensor. Axes that are neither the batch's nor the rows' are channels.
        batch_axis: None if the samples' rows lie end to end.
        axes: of the rows; several for the map of an image.
        before: extra rows in front, such as a CLS token, as `after` are behind.
        scaled: the rows cover the input at another resolution. An element gets the maximum of those over it.
        centres: the coordinates of sampled points, one for each row. An element gets the row of the nearest.
    """

    site: Site
    ndim: int
    batch_axis: int | None
    axes: tuple[int, ...]
    before: int = 0
    after: int = 0
    scaled: bool = False
    centres: "Rows | None" = None

    @property
    def sites(self) -> list[Site]:
        """What has to be tapped."""
        return [self.site] if self.centres is None else [self.site, self.centres.site]

    def arranged(self, run: Pass) -> Tensor:
        """The tensor as `(B, *rows, C)`, without the extra rows."""
        if self.site not in run.seen:
            raise FocuskitError(f"the model did not call its layer {self.site.name} on this input")
        tensor, count = run.seen[self.site], 1 if run.joined.flat else len(run.mask)
        if tensor.ndim == self.ndim - 1 and self.batch_axis is not None:  # a batch of one was squeezed
            tensor = tensor.unsqueeze(self.batch_axis)
        if tensor.ndim != self.ndim or (self.batch_axis is not None and tensor.shape[self.batch_axis] != count):
            raise self._misfit(run)
        if self.batch_axis is None:
            tensor = tensor.movedim(self.axes, tuple(range(len(self.axes))))
            if len(tensor) % count:
                raise self._misfit(run)
            tensor = tensor.unflatten(0, (count, -1))
        else:
            tensor = tensor.movedim((self.batch_axis, *self.axes), tuple(range(1 + len(self.axes))))
        tensor = tensor.reshape(*tensor.shape[: 1 + len(self.axes)], -1)
        return tensor[:, self.before : tensor.shape[1] - self.after]

    def read(self, run: Pass) -> Tensor:
        """A vector for each element, `(B, N, C)`."""
        rows, grid = self.arranged(run), run.joined.grid
        rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
        if self.centres is not None:
            centres = self.centres.arranged(run)
            if centres.shape[:2] != rows.shape[:2]:
                raise self._misfit(run)
            owners = nearest(run.elements[: len(rows), :, :3], centres)
            return rows[torch.arange(len(rows), device=rows.device)[:, None], owners]
        if self.scaled:
            if len(self.axes) < len(grid):
                sides = token_grid(rows.shape[1], grid)
                if sides is None:
                    raise self._misfit(run)
                rows = rows.unflatten(1, sides)
            if rows.shape[1:-1] != grid:
                rows = _POOLS[len(grid)](rows.movedim(-1, 1), grid).movedim(1, -1)
            rows = rows.flatten(1, -2)
        if rows.shape[1] != math.prod(grid):
            raise self._misfit(run)
        return run.joined.to_elements(rows).contiguous()

    def describe(self) -> str:
        """How the rows reach the elements, as the end of a sentence."""
        extra = self.before + self.after
        if self.centres is not None:
            return ", where a point has those of the nearest sampled centre"
        return (f", less {extra} extra row{'s' if extra > 1 else ''}" if extra else "") + (
            ", scaled to the elements" if self.scaled else ""
        )

    def _misfit(self, run: Pass) -> FocuskitError:
        shape, size = tuple(run.seen[self.site].shape), math.prod(run.joined.grid)
        what = f"the layer {self.site.name}" if self.site.name else "the model"
        return FocuskitError(f"{what} gives shape {shape}, not a vector for each of {size} elements")


def token_grid(tokens: int, grid: tuple[int, ...]) -> tuple[int, int] | None:
    """The height and width of this many tokens over an image with that grid of patches, if they make a rectangle."""
    if len(grid) != 2 or tokens < 4:
        return None
    height = max(1, round(math.sqrt(tokens * grid[0] / grid[1])))
    return (height, tokens // height) if tokens % height == 0 else None


def nearest(points: Tensor, others: Tensor, valid: Tensor | None = None) -> Tensor:
    """For each of `points` `(B, N, C)`, the number of the nearest valid one of `others` `(B, M, C)`."""
    others, found = others.detach().float(), []
    for part in points.detach().float().split(max(1, 2**24 // others.shape[:2].numel()), dim=1):
        distances = torch.cdist(part, others, compute_mode="donot_use_mm_for_euclid_dist")
        found.append((distances if valid is None else distances.masked_fill(~valid[:, None], torch.inf)).argmin(dim=2))
    return torch.cat(found, dim=1)
