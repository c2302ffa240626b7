# Real data that needs no registration, and small models. The caps are for 2.5 hours of two cores.
seeds: [0, 1, 2, 3]
configs: [none, hint, hint_syn, hint_ant, hint_syn_ant]
fetch: [atomic_dev_test, glucose_dev, glucose_test, paracomet_gold, paracomet_splits]
data:
  atomic: data/raw/atomic_dev_test
  stories: data/raw/glucose_dev
  story_splits: data/raw/paracomet_splits
  gold: data/raw/paracomet_gold
  glucose_train: data/raw/glucose_dev
  glucose_test: data/raw/glucose_test
align: {max_stories: 400, cells_per_story: 2, validation_events: 150}
glucose: {validation_share: 0.05}
experiments:
  paracomet_gpt2:
    examples: {max_train: 360, max_validation: 24}
    model: {max_target_tokens: 32}
    recipe: {learning_rate: 0.0001, warmup: 0.05, decay: 0.4}
  paracomet_t5:
    examples: {max_train: 360, max_validation: 24}
    model:
      pretrained: google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4
      max_target_tokens: 32
    recipe: {learning_rate: 0.0005, warmup: 0.05, decay: 0.4}
  glucose_t5:
    examples: {max_train: 1024, max_validation: 24, truncate_targets: true}
    model:
      pretrained: google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4
      max_target_tokens: 128
    recipe: {decay: 0.4}
train: {validations_per_epoch: 2}
queries: {max_validation: 24, max_control: 24}
