"""Fine-tuning. It depends only on torch and transformers, so it runs on a minimal GPU host."""
