# Every value that changes a result. In hinting's repository, docs/parameters.md describes each one.
# `hinting profile NAME` replaces them with profiles/base.yaml and profiles/NAME.yaml.
# null means no limit.

seeds: [0, 1]
configs: [none, hint, hint_syn_ant]

hint:
  p: 0.5  # the share of training inputs that carry a hint
  swap_p: 0.5  # the share of hints reworded in hint_syn, hint_ant and hint_syn_ant
  # Ablations. These values are the paper's method.
  final_p: null  # the share at the end of training, if it should move from p
  position: end  # start, target or end
  parts: null  # those that may be hinted, such as [subject, general.object]
  max_parts: null
  keywords: null  # cut each hinted part to at most this many content words

# Public data sets to put into data/raw/.
fetch: []

data:
  atomic: data/sample/atomic.csv
  stories: data/sample/rocstories.csv
  story_splits: data/sample/splits
  gold: data/sample/gold_set.jsonl
  glucose_train: data/sample/glucose_train.csv
  glucose_test: data/sample/glucose_test.csv
  assertions: data/sample/assertions.csv  # your own data, for experiments with `task: assertions`

# More of your own data, for an experiment's `dataset` and `test_datasets`.
datasets: {}

align:
  method: heuristic  # or dense; an experiment's `align_method` overrides it
  max_stories: null
  cells_per_story: 1
  inferences_per_cell: 5
  seed: 0
  validation_events: 0  # ATOMIC events on which the labels are scored
  test_events: 0  # ATOMIC events that no label comes from, on which the models are scored
  # For the heuristic.
  reranker: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
  shortlist: 5
  events_per_sentence: 10
  batch_size: 1  # token trees per forward pass
  precision: auto
  dense:
    encoder: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    events_per_sentence: 30
    temperature: 0.15
    lexical_weight: 0.5
    recall_weight: 0.8
    story_weight: 0.1

glucose:
  validation_share: 0.1
  min_quality: null

assertions:
  validation_share: 0.1
  test_share: 0.2
  own: false  # true lets the report, which goes into git, quote data.assertions

experiments:
  paracomet_gpt2:
    task: paracomet
    examples: {epochs: 1, max_train: 24, max_validation: 4, truncate_targets: false}
    model:
      pretrained: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
      max_input_tokens: 256
      max_target_tokens: 16
      beams: 1
      chat: false
    recipe:
      learning_rate: 0.0002
      batch_size: 4
      accumulation: 1
      warmup: 0.1
      decay: 1.0
      weight_decay: 0.01
      clip_norm: 1.0
      dropout: 0.0
      loss_on: target
      lora: null
      gradient_checkpointing: false
  paracomet_t5:
    task: paracomet
    examples: {epochs: 1, max_train: 24, max_validation: 4, truncate_targets: false}
    model:
      pretrained: google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
      max_input_tokens: 256
      max_target_tokens: 16
      beams: 1
      chat: false
    recipe:
      learning_rate: 0.001
      batch_size: 4
      accumulation: 1
      warmup: 0.1
      decay: 1.0
      weight_decay: 0.01
      clip_norm: 1.0
      dropout: 0.0
      loss_on: target
      lora: null
      gradient_checkpointing: false
  glucose_t5:
    task: glucose
    examples: {epochs: 1, max_train: 320, max_validation: 8, truncate_targets: false}
    model:
      pretrained: google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
      max_input_tokens: 256
      max_target_tokens: 96
      beams: 1
      chat: false
    recipe:
      learning_rate: 0.001
      batch_size: 8
      accumulation: 1
      warmup: 0.05
      decay: 1.0
      weight_decay: 0.0
      clip_norm: 1.0
      dropout: 0.0
      loss_on: target
      lora: null
      gradient_checkpointing: false

# Systems that are scored but not trained: checkpoints, prompted models and predictions files.
systems: {}

# Prompted models behind an OpenAI-compatible API, which are scored like `systems`.
endpoints: {}

# Runs to copy to exports/ with their scores, such as {model: glucose_t5-hint-0}.
export: {}

# Plausibility verifiers to fit and score, as in profiles/verifier.yaml.
verifiers: {}

train:
  stored_as: bf16
  validations_per_epoch: 3
  keep_epochs: false  # true keeps and scores every epoch, as the paper does
  fused_step: false  # on a GPU: master weights, compiled blocks and the optimizer in the CUDA graph
  precision: auto

queries: {max_validation: 8, max_test: null, max_control: 12}

predict:
  batch_size: 320  # inputs × beams
  beams: null  # null takes the number that is saved with the model
  precision: auto

bootstrap: {resamples: 1000, seed: 0}

# `hinting diff` fails when one of these is worse by more than this, and paired tests confirm it.
watch:
  train_examples: 0
  validation_loss: 0.05
  bleu: 0.5
  meteor: 0.5
  rougeL: 0.5
  control_bleu: 2
  probe_exact_own: 2
  probe_exact_foreign: 2
