"""Scoring many continuations of a prefix in one row, as a trie without repeated tokens."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from hinting.core.errors import HintingError
from hinting.modeling.pretrained import HfModel

TokenIds = list[int]


class TokenTree:
    """The trie of `prefix_ids` followed by each of `continuations`, flattened in insertion order.

    Attributes:
        token_ids: The token of each node.
        ancestor_mask: True at each node's ancestors and itself, shape [node_count, node_count].
        logit_offsets: For each token of each continuation, the node whose logits predict it,
            as a negative index.
    """

    def __init__(self, prefix_ids: TokenIds, continuations: Sequence[TokenIds]) -> None:
        self.continuations = continuations
        self.token_ids, parent_indices = list(prefix_ids), list(range(-1, len(prefix_ids) - 1))
        children: dict[tuple[int, int], int] = {}
        logit_indices = []
        for continuation in continuations:
            node = len(prefix_ids) - 1
            logit_indices.append(node)
            for token_id in continuation[:-1]:
                if (node, token_id) not in children:
                    children[node, token_id] = len(self.token_ids)
                    self.token_ids.append(token_id)
                    parent_indices.append(node)
                node = children[node, token_id]
                logit_indices.append(node)
        self.logit_offsets = [node - len(self.token_ids) for node in logit_indices]
        self.ancestor_mask = np.eye(len(self.token_ids), dtype=bool)
        for node in range(1, len(self.token_ids)):
            self.ancestor_mask[node] |= self.ancestor_mask[parent_indices[node]]


def score_trees(hf_model: HfModel, trees: Sequence[TokenTree]) -> list[float]:
    """Return the total log-probability of every continuation of `trees`, from one forward pass.

    Each tree is a row that is padded on the left, and a padding token attends only to itself.
    """
    length, device = max(len(tree.token_ids) for tree in trees), hf_model.device
    token_ids = np.zeros((len(trees), length), dtype=np.int64)
    masks = np.tile(np.eye(length, dtype=bool), (len(trees), 1, 1))
    for row, tree in enumerate(trees):
        start = length - len(tree.token_ids)
        token_ids[row, start:], masks[row, start:, start:] = tree.token_ids, tree.ancestor_mask
    attention_mask = torch.from_numpy(masks).to(device)
    logits = hf_model(
        input_ids=torch.from_numpy(token_ids).to(device),
        position_ids=attention_mask.sum(2) - 1,
        attention_mask=torch.where(attention_mask, 0.0, -torch.inf)[:, None],
        logits_to_keep=-min(tree.logit_offsets[0] for tree in trees),
        use_cache=False,
    ).logits
    continuations = [token_ids for tree in trees for token_ids in tree.continuations]
    rows = [row for row, tree in enumerate(trees) for _ in tree.logit_offsets]
    offsets = [offset for tree in trees for offset in tree.logit_offsets]
    target_ids = [token_id for continuation in continuations for token_id in continuation]
    log_probs = logits.float().log_softmax(-1)[rows, offsets, target_ids].cpu()
    return [float(segment.sum()) for segment in log_probs.split(list(map(len, continuations)))]


@torch.no_grad()
def check_tree_attention(hf_model: HfModel, name: str) -> None:
    """Raise if a continuation's score depends on the other continuations of its tree."""
    continuations = [[12, 13, 14, 15], [16, 17, 18, 19]]
    [alone] = score_trees(hf_model, [TokenTree([10, 11], continuations[1:])])
    _, with_sibling = score_trees(hf_model, [TokenTree([10, 11], continuations)])
    if not math.isclose(alone, with_sibling, abs_tol=1e-3):
        raise HintingError(
            f"{name} does not follow a custom attention_mask and position_ids, as it has "
            "recurrent layers or a position bias, for example. Choose a model like GPT-2 or Llama"
        )
