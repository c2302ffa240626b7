# The two alignment methods: one model trained on each one's labels, and tested on held-out events.
extends: small
seeds: [0, 1]
configs: [none]
align: {test_events: 500}
experiments:
  paracomet_gpt2: null
  glucose_t5: null
  paracomet_t5:
    # After the 90 steps of `small`, both models often ignore the relation.
    examples: {epochs: 2, max_train: 720}
  paracomet_t5_dense: {extends: paracomet_t5, align_method: dense}
