"""Text generation: greedy decoding, beam search and sampling for causal and seq2seq models."""
