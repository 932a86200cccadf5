"""Every input is a bag of ids, summed from a table. Inputs differ only in which ids a region gets.

Throughout, `ids` [positions] holds word ids with an unknown word between documents, and `windows` [regions, size]
holds each region's positions. Id 0 is unknown, and row 0 of every table is zero.
"""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from dpcnn.model.compute import Compute
from dpcnn.model.kernels import cpu
from dpcnn.text.ngrams import ngram_keys


def ngram_ids(ids: Tensor, known_keys: Tensor) -> Tensor:
    """[3, positions] The id of the 1-, 2- and 3-gram that starts at each position. `known_keys` is sorted, from 0."""
    positions = ids.shape[0]
    keys = torch.stack([keys[:positions] for keys in ngram_keys(F.pad(ids.long(), (0, 2)))])
    return find_keys(keys, known_keys)


def find_keys(keys: Tensor, known_keys: Tensor) -> Tensor:
    """Each key's place among `known_keys`, which are sorted and start with 0; or 0 if it is not there."""
    if torch.compiler.is_exporting():  # ONNX has no binary search, but has a hash table, which the exporter fills
        inputs = (keys, known_keys)
        return torch.onnx.ops.symbolic(
            "ai.onnx.ml::LabelEncoder", inputs, dtype=keys.dtype, shape=keys.shape, version=4
        )
    nearest = torch.searchsorted(known_keys, keys, right=True) - 1
    return nearest * (known_keys[nearest] == keys)


def ngram_bags(ngrams: Tensor, windows: Tensor) -> Tensor:
    """[regions, 3 × size - 3] The n-grams that lie wholly inside each window."""
    size = windows.shape[1]
    return torch.cat([ngrams[extra][windows[:, : size - extra]] for extra in range(min(len(ngrams), size))], 1)


def without_repeats(bags: Tensor) -> Tensor:
    """The bags with 0 in place of each id that comes again, since bags are binary."""
    slots = bags.int().T.contiguous()  # [size, regions], so that the work runs along memory
    earlier = torch.ones(slots.shape[0], slots.shape[0], dtype=torch.int32, device=bags.device).tril(-1)
    # Zero only where an earlier slot has the same id. On a CPU, integers are far faster here than `==` and `any`.
    distance = (slots[:, None] - slots).abs_().clamp_(min=1 - earlier[..., None]).amin(1)
    return bags * distance.clamp_(max=1).T


def bag_sum(table: Tensor, bags: Tensor, compute: Compute) -> Tensor:
    """[ids, width], [regions, size] → [regions, width] in float32: the sum over each bag's distinct ids."""
    if compute.fused:
        from dpcnn.model.kernels.bag_sum import FusedBagSum

        return FusedBagSum.apply(table, bags.contiguous())
    if torch.compiler.is_exporting():  # embedding_bag would become a loop over regions
        return reduce(torch.add, (F.embedding(ids, table) for ids in without_repeats(bags).unbind(1)))
    return cpu.BagSum.apply(table, without_repeats(bags))
