import pytest
import torch

from hinting.generation.top_k import select_top_k


@pytest.mark.parametrize("vocab_size", [100, 1024, 1100, 32_128])
@pytest.mark.parametrize("k", [2, 6, 65])
def test_select_top_k_matches_topk(vocab_size, k):
    scores = torch.randn(5, vocab_size, generator=torch.Generator().manual_seed(0))
    scores[1, -k:] += 10  # All in the last chunk, or after it.
    scores[2, 1:] = -torch.inf
    values, indices = select_top_k(scores, k)
    assert torch.equal(values, scores.topk(k).values)
    assert torch.equal(scores.gather(1, indices), values)
    assert all(len(set(row)) == k for row in indices.tolist())
