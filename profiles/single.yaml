# One hinted GLUCOSE model to put to work, from the whole development set, on a CPU.
seeds: [0]
configs: [hint]
fetch: [glucose_dev, glucose_test]
data:
  glucose_train: data/raw/glucose_dev
  glucose_test: data/raw/glucose_test
glucose: {validation_share: 0.08}
experiments:
  paracomet_gpt2: null
  paracomet_t5: null
  glucose_t5:
    examples: {epochs: 2, max_train: null, max_validation: 32, truncate_targets: true}
    model: {max_target_tokens: 128}
    recipe: {batch_size: 16, warmup: 0.03, decay: 0.5}
train: {validations_per_epoch: 2}
queries: {max_validation: null, max_control: 200}
export: {model: glucose_t5-hint-0}
