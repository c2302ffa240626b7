"""Alignment of ATOMIC inferences to story sentences, by ParaCOMET's heuristic or by embeddings."""
