# Over the `small` profile: the published recipe's dropout and decay, so that peers do the same work.
experiments:
  glucose_t5:
    examples: {max_train: 1000}
    recipe: {decay: 1.0, dropout: null}
