# A 360M-parameter model with LoRA on a little of GLUCOSE, on a CPU. Start here for a large model.
seeds: [0]
configs: [none, hint]
hint: {p: 0.8}
fetch: [glucose_dev, glucose_test]
data:
  glucose_train: data/raw/glucose_dev
  glucose_test: data/raw/glucose_test
experiments:
  paracomet_gpt2: null
  paracomet_t5: null
  glucose_smollm:
    extends: glucose_t5
    examples: {max_train: 400, max_validation: 8, truncate_targets: true}
    model: {pretrained: HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951}
    recipe: {lora: {rank: 8}, batch_size: 2, decay: 0.5}
  glucose_t5: null
train: {validations_per_epoch: 1}
predict: {batch_size: null}
queries: {max_validation: 8, max_control: 50}
