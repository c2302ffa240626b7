# `check` writes two kinds of dependency for the other stages:
# - data/fingerprints/code/NAME stands for stages/NAME.py, with the files, plugins and libraries that it uses.
# - data/external/models/KEY stands for the model that KEY names in params.yaml.
# With `meta: {gpu: true}`, `hinting run` gives a stage a GPU.
vars:
  # DVC merges params.yaml into these, which makes the sections optional.
  - datasets: {}
    systems: {}
    endpoints: {}
    export: {}
    verifiers: {}

stages:
  check:
    desc: Validate params.yaml, fingerprint the inputs that DVC cannot see, and prune stale runs.
    cmd: python -m stages.check
    deps:
      - constraints.txt
      - hinting
      - plugins
      - stages
      - data/external
      - data/manual
    params:
      - params.yaml:
    outs:
      # `persist` turns the run cache off, which would skip the stage's side effects.
      - data/fingerprints:
          persist: true
      - data/datasets/.keep

  fetch:
    foreach: ${fetch}
    do:
      cmd: python -m stages.fetch ${item}
      deps:
        - data/fingerprints/code/fetch
        - data/fingerprints/sources/${item}
      outs:
        # These hold worker ids, and text that its owners give out on registration.
        - data/raw/${item}:
            push: false

  wordnet:
    cmd: python -m stages.wordnet
    meta: {imports: [wn]}
    deps:
      - data/fingerprints/code/wordnet
    outs:
      - data/wordnet.zip

  align_heuristic:
    cmd: python -m stages.align_heuristic
    meta: {gpu: true}
    deps:
      - data/fingerprints/code/align_heuristic
      - data/external/models/align.reranker
      - data/fingerprints/alignment/heuristic
      - ${data.atomic}
      - ${data.stories}
      - ${data.story_splits}
      - ${data.gold}
      - data/wordnet.zip
    params:
      - align.max_stories
      - align.cells_per_story
      - align.inferences_per_cell
      - align.seed
      - align.validation_events
      - align.test_events
      - align.reranker
      - align.shortlist
      - align.events_per_sentence
      - align.batch_size
      - align.precision
      - data.atomic
      - data.stories
      - data.story_splits
      - data.gold
    outs:
      - data/aligned/heuristic

  align_dense:
    cmd: python -m stages.align_dense
    meta: {gpu: true}
    deps:
      - data/fingerprints/code/align_dense
      - data/external/models/align.dense.encoder
      - data/fingerprints/alignment/dense
      - ${data.atomic}
      - ${data.stories}
      - ${data.story_splits}
      - ${data.gold}
      - data/wordnet.zip
    params:
      - align.max_stories
      - align.cells_per_story
      - align.inferences_per_cell
      - align.seed
      - align.validation_events
      - align.test_events
      - align.dense
      - data.atomic
      - data.stories
      - data.story_splits
      - data.gold
    outs:
      - data/aligned/dense

  align:
    cmd: python -m stages.align
    deps:
      - data/fingerprints/code/align
      - data/fingerprints/tasks/paracomet
      - data/fingerprints/alignment
      - data/aligned/heuristic
      - data/aligned/dense
      - data/sample/gold_set.jsonl
      - data/wordnet.zip
    params:
      - align.method
      - data.atomic
      - data.stories
    outs:
      - data/prepared/paracomet
    metrics:
      - metrics/alignment.json:
          cache: false

  prepare_glucose:
    cmd: python -m stages.prepare_glucose
    deps:
      - data/fingerprints/code/prepare_glucose
      - data/fingerprints/tasks/glucose
      - ${data.glucose_train}
      - ${data.glucose_test}
      - data/sample/glucose_test.csv
    params:
      - glucose
      - data.glucose_train
      - data.glucose_test
    outs:
      - data/prepared/glucose
    metrics:
      - metrics/glucose.json:
          cache: false

  prepare_assertions:
    cmd: python -m stages.prepare_assertions
    deps:
      - data/fingerprints/code/prepare_assertions
      - data/fingerprints/tasks/assertions
      - ${data.assertions}
      - data/sample/assertions.csv
    params:
      - assertions
      - data.assertions
    outs:
      - data/prepared/assertions
    metrics:
      - metrics/assertions.json:
          cache: false

  prepare_dataset:
    foreach: ${datasets}
    do:
      cmd: python -m stages.prepare_dataset ${key}
      deps:
        - data/fingerprints/code/prepare_dataset
        - data/fingerprints/datasets/${key}
        - data/links/datasets/${key}
        - data/sample/assertions.csv
      params:
        - assertions
        - datasets.${key}
      outs:
        - data/datasets/${key}

  splits:
    foreach: ${experiments}
    do:
      cmd: python -m stages.splits ${key}
      deps:
        - data/fingerprints/code/splits
        - data/fingerprints/splits/${key}
        - data/prepared/${item.task}
        - data/datasets
      params:
        - align.method
        - experiments.${key}.task
      outs:
        - data/splits/${key}

  augment:
    matrix: &grid
      experiment: ${experiments}
      config: ${configs}
      seed: ${seeds}
    cmd: python -m stages.augment ${item.experiment} ${item.config} ${item.seed}
    deps:
      - data/fingerprints/code/augment
      - data/splits/${item.experiment}/train.parquet
      - data/external/models/experiments.${item.experiment}.model.pretrained
      - data/splits/${item.experiment}/credits.json
      - data/wordnet.zip
    params:
      - hint
      - experiments.${item.experiment}.task
      - experiments.${item.experiment}.examples
      - experiments.${item.experiment}.model
    outs:
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.parquet
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.json

  validation_set:
    foreach: ${experiments}
    do:
      cmd: python -m stages.validation_set ${key}
      deps:
        - data/fingerprints/code/validation_set
        - data/splits/${key}/validation.parquet
        - data/external/models/experiments.${key}.model.pretrained
      params:
        - experiments.${key}.task
        - experiments.${key}.examples.max_validation
        - experiments.${key}.model
      outs:
        - data/augmented/${key}/validation.parquet

  queries:
    foreach: ${experiments}
    do:
      cmd: python -m stages.queries ${key}
      deps:
        - data/fingerprints/code/queries
        - data/splits/${key}
        - data/wordnet.zip
      params:
        - queries
        - experiments.${key}.task
      outs:
        - data/queries/${key}.parquet

  preflight:
    foreach: ${experiments}
    do:
      cmd: python -m stages.preflight ${key}
      meta: {gpu: true}
      deps:
        - data/fingerprints/code/preflight
        - data/external/models/experiments.${key}.model.pretrained
        - data/splits/${key}
        - data/queries/${key}.parquet
      params:
        - predict.precision
        - experiments.${key}.task
        - experiments.${key}.examples
        - experiments.${key}.model
        - experiments.${key}.recipe
      outs:
        # Always the same, so that it orders the runs after this stage without invalidating them.
        - data/preflight/${key}
      metrics:
        - metrics/lengths/${key}.json:
            cache: false

  train:
    desc: Depends on the run's own files, not on `hint`, so a run whose examples are unchanged is kept.
    matrix: *grid
    cmd: python -m stages.train ${item.experiment} ${item.config} ${item.seed}
    meta: {gpu: true}
    deps:
      - data/fingerprints/code/train
      - data/external/models/experiments.${item.experiment}.model.pretrained
      - data/preflight/${item.experiment}
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.parquet
      - data/augmented/${item.experiment}/validation.parquet
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.json
    params:
      - train
      - experiments.${item.experiment}.examples.epochs
      - experiments.${item.experiment}.model
      - experiments.${item.experiment}.recipe
    outs:
      - models/${key}
      - outputs/curves/${key}.csv

  predict:
    matrix: *grid
    cmd: python -m stages.predict ${item.experiment} ${item.config} ${item.seed}
    meta: {gpu: true}
    deps:
      - data/fingerprints/code/predict
      - models/${key}
      - data/queries/${item.experiment}.parquet
    params:
      - predict
    outs:
      - outputs/predictions/${item.experiment}/${item.config}-${item.seed}.parquet

  baselines:
    foreach: ${experiments}
    do:
      cmd: python -m stages.baselines ${key}
      deps:
        - data/fingerprints/code/baselines
        - data/splits/${key}/train.parquet
        - data/queries/${key}.parquet
      params:
        - experiments.${key}.task
      outs:
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}/.keep

  predict_system:
    foreach: ${systems}
    do:
      cmd: python -m stages.predict_system ${key}
      meta: {gpu: true}
      deps:
        - data/fingerprints/code/predict_system
        - data/links/systems/${key}
        - data/queries/${item.experiment}.parquet
        - data/splits/${item.experiment}/train.parquet
        - data/splits/${item.experiment}/test.parquet
      params:
        - predict
        - systems.${key}
        - experiments.${item.experiment}.task
        - experiments.${item.experiment}.model.max_target_tokens
        - experiments.${item.experiment}.model.beams
      outs:
        - outputs/systems/${item.experiment}/${key}.parquet

  predict_endpoint:
    foreach: ${endpoints}
    do:
      cmd: python -m stages.predict_endpoint ${key}
      deps:
        - data/fingerprints/code/predict_endpoint
        - data/queries/${item.experiment}.parquet
        - data/splits/${item.experiment}/train.parquet
      params:
        - endpoints.${key}
        - experiments.${item.experiment}.task
        - experiments.${item.experiment}.model.max_target_tokens
      outs:
        - outputs/systems/${item.experiment}/${key}.parquet

  evaluate:
    foreach: ${experiments}
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - data/fingerprints/code/evaluate
        - outputs/predictions/${key}
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}
        - data/splits/${key}/counts.json
        - data/splits/${key}/origin.json
        - data/wordnet.zip
      params:
        - configs
        - seeds
        - bootstrap
        - experiments.${key}.task
      outs:
        - outputs/scores/${key}/quality.parquet
        - outputs/scores/${key}/items.parquet
        - outputs/scores/${key}/signatures.json
        - outputs/scores/${key}/data_counts.json
        - outputs/scores/${key}/origin.json

  control:
    foreach: ${experiments}
    do:
      cmd: python -m stages.control ${key}
      deps:
        - data/fingerprints/code/control
        - outputs/predictions/${key}
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}
      params:
        - configs
        - seeds
        - bootstrap
        - experiments.${key}.task
      outs:
        - outputs/scores/${key}/control.parquet

  curves:
    desc: The runs also update these plots while they train.
    cmd: python -m stages.curves
    meta: {imports: [hinting.reporting.live_curves]}
    deps:
      - data/fingerprints/code/curves
      - outputs/curves
    outs:
      - metrics/curves:
          cache: false

  export:
    foreach: ${export}
    do:
      cmd: python -m stages.export ${key}
      meta: {imports: [hinting.modeling.model_card]}
      deps:
        - data/fingerprints/code/export
        - models/${item}
        - outputs/predictions
        - outputs/scores
      params:
        - export.${key}
      outs:
        - exports/${key}

  encode_statements:
    foreach: ${verifiers}
    do:
      cmd: python -m stages.encode_statements ${key}
      meta: {gpu: true}
      deps:
        - data/fingerprints/code/encode_statements
        - data/external/models/verifiers.${key}.encoder
        - ${item.pasta}
        - ${item.ckbp}
      params:
        - verifiers.${key}
      outs:
        # These and the predictions have the text of PASTA, which states no licence.
        - outputs/verifiers/${key}/features.parquet:
            push: false

  fit_verifier:
    foreach: ${verifiers}
    do:
      cmd: python -m stages.fit_verifier ${key}
      deps:
        - data/fingerprints/code/fit_verifier
        - outputs/verifiers/${key}/features.parquet
      outs:
        - verifiers/${key}
      metrics:
        - metrics/verifiers/${key}/validation.json:
            cache: false

  evaluate_verifier:
    foreach: ${verifiers}
    do:
      cmd: python -m stages.evaluate_verifier ${key}
      meta: {gpu: true}
      deps:
        - data/fingerprints/code/evaluate_verifier
        - verifiers/${key}
        - data/external/models/verifiers.${key}.encoder
        - ${item.pasta}
        - ${item.ckbp}
        - ${item.glucose}
      params:
        - verifiers.${key}
      outs:
        - outputs/verifiers/${key}/predictions.parquet:
            push: false
      metrics:
        - metrics/verifiers/${key}/test.json:
            cache: false
      plots:
        - metrics/verifiers/${key}/calibration.png:
            cache: false
        - metrics/verifiers/${key}/calibration.pdf:
            cache: false

  aggregate:
    cmd: python -m stages.aggregate
    deps:
      - data/fingerprints/code/aggregate
      - data/augmented
      - outputs/curves
      - outputs/scores
    params:
      - align.method
      - experiments
    outs:
      - metrics/runs.csv:
          cache: false
      - metrics/baselines.csv:
          cache: false
      - metrics/significance.csv:
          cache: false
      - metrics/rewording.csv:
          cache: false
      - metrics/comparisons.csv:
          cache: false
      - metrics/scores.csv:
          cache: false
    metrics:
      - metrics/summary.json:
          cache: false

  report:
    cmd: python -m stages.report
    deps:
      - data/fingerprints/code/report
      - data/ratings
      - metrics/lengths
      - metrics/runs.csv
      - metrics/baselines.csv
      - metrics/significance.csv
      - metrics/rewording.csv
      - metrics/comparisons.csv
      - outputs/curves
      - outputs/predictions
      - outputs/scores
      - outputs/systems
    params:
      - configs
      - seeds
      - hint
      - align.method
      - experiments
    outs:
      - metrics/report.md:
          cache: false
      - metrics/tables.tex:
          cache: false
      - metrics/figures:
          cache: false
      - metrics/tables:
          cache: false

artifacts:
  model:
    path: exports/model
    type: model
    desc: The run that `export.model` names in params.yaml, with its scores in its card.
  models:
    path: models
    type: model
    desc: The model of every run.

plots:
  - metrics/curves:
      template: stages/loss_curves.vega.json
      x: step
      y: loss
  - bleu:
      title: BLEU
      template: bar_horizontal
      x: bleu
      y: {metrics/scores.csv: system}
  - meteor:
      title: METEOR
      template: bar_horizontal
      x: meteor
      y: {metrics/scores.csv: system}
  - rougeL:
      title: ROUGE-L
      template: bar_horizontal
      x: rougeL
      y: {metrics/scores.csv: system}
  - probe_exact_foreign:
      title: Foreign hints followed
      template: bar_horizontal
      x: probe_exact_foreign
      y: {metrics/scores.csv: system}
