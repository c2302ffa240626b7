# The full corpora and the paper's hyperparameters, for a GPU.
seeds: [0, 1, 2, 3]
configs: [none, hint, hint_syn, hint_ant, hint_syn_ant]
fetch: [atomic, rocstories, glucose_train, glucose_test, paracomet_gold, paracomet_splits]
data:
  atomic: data/raw/atomic
  stories: data/raw/rocstories
  story_splits: data/raw/paracomet_splits
  gold: data/raw/paracomet_gold
  glucose_train: data/raw/glucose_train
  glucose_test: data/raw/glucose_test
align:
  reranker: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
  shortlist: null
  validation_events: 1000
experiments:
  paracomet_gpt2:
    examples: {epochs: 5, max_train: null, max_validation: 1000, truncate_targets: true}
    model:
      pretrained: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
      max_target_tokens: 128
      beams: 5
    recipe: {learning_rate: 0.00002, warmup: 0.002, dropout: null}
  paracomet_t5:
    examples: {epochs: 5, max_train: null, max_validation: 1000, truncate_targets: true}
    model:
      pretrained: google-t5/t5-base@a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1
      max_target_tokens: 128
      beams: 5
    recipe: {learning_rate: 0.0001, warmup: 0.002, dropout: null}
  glucose_t5:
    examples: {epochs: 5, max_train: null, max_validation: 1000, truncate_targets: true}
    model:
      pretrained: google-t5/t5-base@a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1
      max_target_tokens: 128
      beams: 5
    recipe: {learning_rate: 0.0003, warmup: 0.015, clip_norm: null, dropout: null}
train: {stored_as: fp32, validations_per_epoch: 4}
queries: {max_validation: 1000, max_control: null}
