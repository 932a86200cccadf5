"""The linear part of a model, and the blend of its margins with the network's logits.

A text has two bags of features, each scaled to length 1:

- its distinct word 1-, 2- and 3-grams;
- its distinct words' character n-grams. A known word's are summed beforehand into one row, and an unknown word's are
  passed in as `characters`.

All features share one sorted list of keys and one table. A row holds the feature's weight for each label, times its
idf, and then the square of that idf.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.packed.bags import find_keys
from dpcnn.text.characters import FIRST_KEY
from dpcnn.text.ngrams import BASE, ngram_keys


class LinearPart(nn.Module):
    keys: Tensor  # [rows] sorted, from 0. A word's key is its id
    table: Tensor  # [rows, labels + 1], with row 0 zero

    def __init__(self, keys: Tensor, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("keys", keys)
        self.register_buffer("table", table)

    def forward(self, ids: Tensor, lengths: Tensor, characters: Tensor) -> Tensor:
        """[tokens], [documents], [pairs, 2] from `spell_out` → [documents, labels]"""
        documents = lengths.shape[0]
        rows, bags = self._features(ids.long(), lengths, characters)
        ends = torch.zeros(2 * documents, dtype=torch.int64, device=ids.device)
        ends = ends.scatter_add(0, bags, torch.ones_like(bags)).cumsum(0)
        sums = _sum_bags(self.table, rows, F.pad(ends, (1, 0))).view(documents, 2, -1)
        return (sums[..., :-1] * sums[..., -1:].clamp(min=1e-6).rsqrt()).sum(1)

    def _features(self, ids: Tensor, lengths: Tensor, characters: Tensor) -> tuple[Tensor, Tensor]:
        """Each feature's row and bag, in order of bag. Document d has bags 2d and 2d + 1."""
        tokens = ids.shape[0]
        is_first = torch.zeros(tokens + 1, dtype=torch.int64, device=ids.device).scatter(0, lengths.cumsum(0), 1)
        owner = is_first.cumsum(0).narrow(0, 0, tokens)
        ids = ids * (ids < BASE)
        later_owner = F.pad(owner, (0, 2), value=-1)
        ngrams = [
            keys.narrow(0, 0, tokens) * (later_owner.narrow(0, extra, tokens) == owner)
            for extra, keys in enumerate(ngram_keys(F.pad(ids, (0, 2))))
        ]
        rows = find_keys(torch.cat([*ngrams, ids, characters[:, 1]]), self.keys)
        bags = torch.cat([*[2 * owner] * len(ngrams), 2 * owner + 1, 2 * characters[:, 0] + 1])

        entries, order = (bags * self.keys.shape[0] + rows).sort()
        rows = rows[order]
        bags = bags[order]
        # A repeated feature counts once, but two words may each bring the same character n-gram.
        keys = self.keys[rows]
        is_character = (keys >= FIRST_KEY) & (keys < 2 * FIRST_KEY)
        is_new = entries != F.pad(entries, (1, -1), value=-1)
        return rows * (is_new | is_character), bags


def _sum_bags(table: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    """[bags, columns] The sum of each bag's rows. `offsets` is [bags + 1]."""
    if torch.compiler.is_exporting():  # embedding_bag would become a loop over bags
        running = F.pad(table[rows].double().cumsum(0), (0, 0, 1, 0))[offsets]
        return (running[1:] - running[:-1]).float()
    return F.embedding_bag(rows, table, offsets, mode="sum", include_last_offset=True)


class Blend(nn.Module):
    """Calibrated logits: the network's, scaled, plus the linear part's margins if there is one."""

    scale: Tensor
    bias: Tensor  # [labels]

    def __init__(self, scale: Tensor, bias: Tensor, linear: LinearPart | None) -> None:
        super().__init__()
        self.register_buffer("scale", scale)
        self.register_buffer("bias", bias)
        self.linear = linear

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Blend":
        """The reverse of `state_dict`."""
        linear = LinearPart(tensors["linear.keys"], tensors["linear.table"]) if "linear.keys" in tensors else None
        return cls(tensors["scale"], tensors["bias"], linear)

    def forward(self, logits: Tensor, ids: Tensor, lengths: Tensor, characters: Tensor) -> Tensor:
        logits = self.scale * logits + self.bias
        return logits if self.linear is None else logits + self.linear(ids, lengths, characters)
