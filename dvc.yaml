# `make deps` generates the dependencies on source files and libraries. Edit the rest by hand.
vars:
  # DVC merges params.yaml into these, which makes the sections optional.
  - datasets: {}
    systems: {}
    export: {}
    verifiers: {}

stages:
  check:
    desc: Validate params.yaml, fingerprint the inputs that DVC cannot see, and prune stale runs.
    cmd: python -m stages.check
    deps:
      - constraints.txt
      - data/external
      - data/manual
      - hinting/alignment/config.py
      - hinting/core/config.py
      - hinting/core/datatypes.py
      - hinting/core/errors.py
      - hinting/core/fileio.py
      - hinting/core/markdown.py
      - hinting/core/params.py
      - hinting/core/paths.py
      - hinting/core/pins.py
      - hinting/core/process.py
      - hinting/data/attribution.py
      - hinting/data/dataset_config.py
      - hinting/data/download.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/registry.py
      - hinting/data/sources.py
      - hinting/data/splits.py
      - hinting/evaluation/baselines.py
      - hinting/evaluation/bootstrap.py
      - hinting/evaluation/predictions.py
      - hinting/evaluation/queries.py
      - hinting/evaluation/system_config.py
      - hinting/generation/config.py
      - hinting/hints/config.py
      - hinting/hints/sampling.py
      - hinting/hints/transforms.py
      - hinting/modeling/config.py
      - hinting/pipeline/external_inputs.py
      - hinting/pipeline/lock_file.py
      - hinting/pipeline/pruning.py
      - hinting/pipeline/schema.py
      - hinting/pipeline/subprocess_utils.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/tasks/paracomet.py
      - hinting/tasks/registry.py
      - hinting/text/function_words.py
      - hinting/text/lexicon.py
      - hinting/text/wordnet.py
      - hinting/training/config.py
      - hinting/verification/config.py
      - stages/check.py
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
        - data/fingerprints/sources/${item}
        - hinting/core/datatypes.py
        - hinting/core/markdown.py
        - hinting/data/attribution.py
        - hinting/data/download.py
        - hinting/data/parquet.py
        - hinting/data/prepared.py
        - hinting/data/sources.py
        - hinting/data/splits.py
        - stages/fetch.py
      outs:
        # These hold worker ids, and text that its owners give out on registration.
        - data/raw/${item}:
            push: false

  wordnet:
    cmd: python -m stages.wordnet
    deps:
      - data/fingerprints/libraries/nltk
      - data/fingerprints/libraries/wn
      - hinting/text/wordnet.py
      - stages/wordnet.py
    outs:
      - data/wordnet.zip

  align_heuristic:
    desc: The optional keys of `align` that it reads are in its fingerprint.
    cmd: python -m stages.align_heuristic
    deps:
      - data/external/models/align.reranker
      - data/fingerprints/alignment/heuristic
      - ${data.atomic}
      - ${data.stories}
      - ${data.story_splits}
      - ${data.gold}
      - data/wordnet.zip
      - data/fingerprints/libraries/nltk
      - data/fingerprints/libraries/numpy
      - data/fingerprints/libraries/tokenizers
      - data/fingerprints/libraries/torch
      - data/fingerprints/libraries/transformers
      - data/fingerprints/libraries/yasbd-lib
      - hinting/alignment/cells.py
      - hinting/alignment/config.py
      - hinting/alignment/corpus.py
      - hinting/alignment/held_out.py
      - hinting/alignment/job.py
      - hinting/alignment/reranking.py
      - hinting/alignment/retrieval.py
      - hinting/alignment/sampling.py
      - hinting/alignment/token_tree.py
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/atomic.py
      - hinting/data/attribution.py
      - hinting/data/delimited.py
      - hinting/data/glucose.py
      - hinting/data/items.py
      - hinting/data/json_records.py
      - hinting/data/paracomet.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/rocstories.py
      - hinting/data/rows.py
      - hinting/data/splits.py
      - hinting/data/tabular.py
      - hinting/modeling/device.py
      - hinting/modeling/model_reference.py
      - hinting/modeling/precision.py
      - hinting/modeling/pretrained.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/tasks/paracomet.py
      - hinting/text/function_words.py
      - hinting/text/lexicon.py
      - hinting/text/segmentation.py
      - hinting/text/sentences.py
      - hinting/text/wordnet.py
      - stages/align_heuristic.py
    params:
      - align.max_stories
      - align.cells_per_story
      - align.inferences_per_cell
      - align.seed
      - align.reranker
      - align.shortlist
      - align.events_per_sentence
      - align.precision
      - data.atomic
      - data.stories
      - data.story_splits
      - data.gold
    outs:
      - data/aligned/heuristic

  align_dense:
    desc: The keys of `align.dense`, which are optional, are in its fingerprint.
    cmd: python -m stages.align_dense
    deps:
      - data/external/models/align.dense.encoder
      - data/fingerprints/alignment/dense
      - ${data.atomic}
      - ${data.stories}
      - ${data.story_splits}
      - ${data.gold}
      - data/wordnet.zip
      - data/fingerprints/libraries/nltk
      - data/fingerprints/libraries/tokenizers
      - data/fingerprints/libraries/torch
      - data/fingerprints/libraries/transformers
      - data/fingerprints/libraries/yasbd-lib
      - hinting/alignment/cells.py
      - hinting/alignment/config.py
      - hinting/alignment/corpus.py
      - hinting/alignment/dense.py
      - hinting/alignment/encoder.py
      - hinting/alignment/held_out.py
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/atomic.py
      - hinting/data/attribution.py
      - hinting/data/delimited.py
      - hinting/data/glucose.py
      - hinting/data/items.py
      - hinting/data/json_records.py
      - hinting/data/paracomet.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/rocstories.py
      - hinting/data/rows.py
      - hinting/data/splits.py
      - hinting/data/tabular.py
      - hinting/modeling/device.py
      - hinting/modeling/model_reference.py
      - hinting/modeling/pretrained.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/tasks/paracomet.py
      - hinting/text/function_words.py
      - hinting/text/lexicon.py
      - hinting/text/segmentation.py
      - hinting/text/sentences.py
      - hinting/text/wordnet.py
      - stages/align_dense.py
    params:
      - align.max_stories
      - align.cells_per_story
      - align.inferences_per_cell
      - align.seed
      - data.atomic
      - data.stories
      - data.story_splits
      - data.gold
    outs:
      - data/aligned/dense

  align:
    cmd: python -m stages.align
    deps:
      - data/fingerprints/tasks/paracomet
      - data/fingerprints/alignment
      - data/aligned/heuristic
      - data/aligned/dense
      - data/sample/gold_set.jsonl
      - data/wordnet.zip
      - data/fingerprints/libraries/nltk
      - data/fingerprints/libraries/numpy
      - data/fingerprints/libraries/regex
      - data/fingerprints/libraries/rouge_score
      - data/fingerprints/libraries/sacrebleu
      - data/fingerprints/libraries/yasbd-lib
      - hinting/alignment/config.py
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/attribution.py
      - hinting/data/delimited.py
      - hinting/data/items.py
      - hinting/data/json_records.py
      - hinting/data/paracomet.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/rows.py
      - hinting/data/splits.py
      - hinting/data/tabular.py
      - hinting/evaluation/bleu.py
      - hinting/evaluation/bootstrap.py
      - hinting/evaluation/label_quality.py
      - hinting/evaluation/metrics.py
      - hinting/evaluation/predictions.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/paracomet.py
      - hinting/text/segmentation.py
      - hinting/text/sentences.py
      - hinting/text/wordnet.py
      - stages/align.py
    params:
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
      - data/fingerprints/tasks/glucose
      - ${data.glucose_train}
      - ${data.glucose_test}
      - data/sample/glucose_test.csv
      - data/fingerprints/libraries/yasbd-lib
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/attribution.py
      - hinting/data/delimited.py
      - hinting/data/glucose.py
      - hinting/data/json_records.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/rows.py
      - hinting/data/splits.py
      - hinting/data/tabular.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/text/segmentation.py
      - hinting/text/sentences.py
      - stages/prepare_glucose.py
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
    cmd: python -m stages.prepare assertions
    deps:
      - data/fingerprints/tasks/assertions
      - ${data.assertions}
      - data/sample/assertions.csv
      - data/fingerprints/libraries/yasbd-lib
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/assertions.py
      - hinting/data/attribution.py
      - hinting/data/delimited.py
      - hinting/data/items.py
      - hinting/data/json_records.py
      - hinting/data/parquet.py
      - hinting/data/prepared.py
      - hinting/data/registry.py
      - hinting/data/rows.py
      - hinting/data/splits.py
      - hinting/data/tabular.py
      - hinting/tasks/base.py
      - hinting/text/segmentation.py
      - hinting/text/sentences.py
      - stages/prepare.py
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
        - data/fingerprints/datasets/${key}
        - data/links/datasets/${key}
        - data/sample/assertions.csv
        - data/fingerprints/libraries/yasbd-lib
        - hinting/core/datatypes.py
        - hinting/core/markdown.py
        - hinting/data/assertions.py
        - hinting/data/attribution.py
        - hinting/data/dataset_config.py
        - hinting/data/dataset_reader.py
        - hinting/data/delimited.py
        - hinting/data/items.py
        - hinting/data/json_records.py
        - hinting/data/parquet.py
        - hinting/data/prepared.py
        - hinting/data/rows.py
        - hinting/data/splits.py
        - hinting/data/tabular.py
        - hinting/tasks/base.py
        - hinting/text/segmentation.py
        - hinting/text/sentences.py
        - stages/prepare_dataset.py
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
        - data/fingerprints/splits/${key}
        - data/prepared/${item.task}
        - data/datasets
        - hinting/alignment/config.py
        - hinting/core/datatypes.py
        - hinting/data/experiment_splits.py
        - hinting/data/parquet.py
        - hinting/data/splits.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - stages/splits.py
      params:
        - experiments.${key}.task
      outs:
        - data/splits/${key}

  augment:
    foreach: ${experiments}
    do:
      cmd: python -m stages.augment ${key}
      deps:
        - data/splits/${key}/train.parquet
        - data/splits/${key}/validation.parquet
        - data/external/models/${key}
        - data/splits/${key}/credits.json
        - data/wordnet.zip
        - data/fingerprints/libraries/nltk
        - data/fingerprints/libraries/regex
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - hinting/core/datatypes.py
        - hinting/core/markdown.py
        - hinting/data/attribution.py
        - hinting/data/parquet.py
        - hinting/hints/config.py
        - hinting/hints/sampling.py
        - hinting/hints/transforms.py
        - hinting/modeling/config.py
        - hinting/modeling/device.py
        - hinting/modeling/language_model.py
        - hinting/modeling/lineage.py
        - hinting/modeling/metadata.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/oov.py
        - hinting/modeling/pretrained.py
        - hinting/modeling/prompts.py
        - hinting/pipeline/training_sets.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/function_words.py
        - hinting/text/lexicon.py
        - hinting/text/wordnet.py
        - stages/augment.py
      params:
        - hint
        - configs
        - seeds
        - experiments.${key}.task
        - experiments.${key}.examples
        - experiments.${key}.model.pretrained
        - experiments.${key}.model.max_input_tokens
      outs:
        - data/augmented/${key}

  queries:
    foreach: ${experiments}
    do:
      cmd: python -m stages.queries ${key}
      deps:
        - data/splits/${key}
        - data/wordnet.zip
        - data/fingerprints/libraries/nltk
        - hinting/core/datatypes.py
        - hinting/data/parquet.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/queries.py
        - hinting/hints/transforms.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/function_words.py
        - hinting/text/lexicon.py
        - hinting/text/wordnet.py
        - stages/queries.py
      params:
        - queries
        - experiments.${key}.task
      outs:
        - data/queries/${key}.parquet

  preflight:
    foreach: ${experiments}
    do:
      cmd: python -m stages.preflight ${key}
      deps:
        - data/external/models/${key}
        - data/splits/${key}
        - data/queries/${key}.parquet
        - data/fingerprints/libraries/regex
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - hinting/core/datatypes.py
        - hinting/data/parquet.py
        - hinting/generation/batch_size.py
        - hinting/generation/beam_search.py
        - hinting/generation/circularity.py
        - hinting/generation/config.py
        - hinting/generation/constraints.py
        - hinting/generation/cpu_linear.py
        - hinting/generation/generator.py
        - hinting/generation/incremental.py
        - hinting/generation/logits_processors.py
        - hinting/generation/prompt_lookup.py
        - hinting/generation/step_hook.py
        - hinting/generation/t5_shared_cache.py
        - hinting/generation/token_masks.py
        - hinting/generation/top_k.py
        - hinting/hints/config.py
        - hinting/modeling/config.py
        - hinting/modeling/device.py
        - hinting/modeling/language_model.py
        - hinting/modeling/metadata.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/oov.py
        - hinting/modeling/precision.py
        - hinting/modeling/pretrained.py
        - hinting/modeling/prompts.py
        - hinting/modeling/serialization.py
        - hinting/modeling/task_model.py
        - hinting/pipeline/preflight.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/function_words.py
        - hinting/text/paraphrase.py
        - stages/preflight.py
      params:
        - predict.precision
        - experiments.${key}.task
        - experiments.${key}.examples
        - experiments.${key}.model
      outs:
        # Always the same, so that it orders the runs after this stage without invalidating them.
        - data/preflight/${key}
      metrics:
        - metrics/lengths/${key}.json:
            cache: false

  train:
    desc: Depends on the run's own files, not on `hint`, so a run whose examples are unchanged is kept.
    matrix: &grid
      experiment: ${experiments}
      config: ${configs}
      seed: ${seeds}
    cmd: python -m stages.train ${item.experiment} ${item.config} ${item.seed}
    deps:
      - data/external/models/${item.experiment}
      - data/preflight/${item.experiment}
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.parquet
      - data/augmented/${item.experiment}/validation.parquet
      - data/augmented/${item.experiment}/${item.config}-${item.seed}.json
      - data/fingerprints/libraries/numpy
      - data/fingerprints/libraries/tokenizers
      - data/fingerprints/libraries/torch
      - data/fingerprints/libraries/transformers
      - hinting/modeling/config.py
      - hinting/modeling/device.py
      - hinting/modeling/language_model.py
      - hinting/modeling/metadata.py
      - hinting/modeling/model_reference.py
      - hinting/modeling/precision.py
      - hinting/modeling/pretrained.py
      - hinting/modeling/serialization.py
      - hinting/training/batching.py
      - hinting/training/config.py
      - hinting/training/cpu_dropout.py
      - hinting/training/cuda_graphs.py
      - hinting/training/fused_step.py
      - hinting/training/job.py
      - hinting/training/packed_attention.py
      - hinting/training/step.py
      - hinting/training/trainer.py
      - stages/train.py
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
    deps:
      - models/${key}
      - data/queries/${item.experiment}.parquet
      - data/fingerprints/libraries/regex
      - data/fingerprints/libraries/tokenizers
      - data/fingerprints/libraries/torch
      - data/fingerprints/libraries/transformers
      - hinting/core/datatypes.py
      - hinting/data/parquet.py
      - hinting/evaluation/predict.py
      - hinting/generation/batch_size.py
      - hinting/generation/beam_search.py
      - hinting/generation/circularity.py
      - hinting/generation/config.py
      - hinting/generation/constraints.py
      - hinting/generation/cpu_linear.py
      - hinting/generation/generator.py
      - hinting/generation/incremental.py
      - hinting/generation/logits_processors.py
      - hinting/generation/prompt_lookup.py
      - hinting/generation/step_hook.py
      - hinting/generation/t5_shared_cache.py
      - hinting/generation/token_masks.py
      - hinting/generation/top_k.py
      - hinting/modeling/config.py
      - hinting/modeling/device.py
      - hinting/modeling/language_model.py
      - hinting/modeling/metadata.py
      - hinting/modeling/model_reference.py
      - hinting/modeling/oov.py
      - hinting/modeling/precision.py
      - hinting/modeling/pretrained.py
      - hinting/modeling/prompts.py
      - hinting/modeling/serialization.py
      - hinting/modeling/task_model.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/tasks/paracomet.py
      - hinting/tasks/registry.py
      - hinting/text/function_words.py
      - hinting/text/paraphrase.py
      - stages/predict.py
    params:
      - predict
    outs:
      - outputs/predictions/${item.experiment}/${item.config}-${item.seed}.parquet

  baselines:
    foreach: ${experiments}
    do:
      cmd: python -m stages.baselines ${key}
      deps:
        - data/splits/${key}/train.parquet
        - data/queries/${key}.parquet
        - data/fingerprints/libraries/numpy
        - hinting/core/datatypes.py
        - hinting/data/parquet.py
        - hinting/evaluation/baselines.py
        - hinting/evaluation/predictions.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - stages/baselines.py
      params:
        - experiments.${key}.task
      outs:
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}/.keep

  predict_system:
    foreach: ${systems}
    do:
      cmd: python -m stages.predict_system ${key}
      deps:
        - data/links/systems/${key}
        - data/queries/${item.experiment}.parquet
        - data/splits/${item.experiment}/train.parquet
        - data/splits/${item.experiment}/test.parquet
        - data/fingerprints/libraries/regex
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - data/fingerprints/libraries/yasbd-lib
        - hinting/core/datatypes.py
        - hinting/data/delimited.py
        - hinting/data/json_records.py
        - hinting/data/parquet.py
        - hinting/data/rows.py
        - hinting/data/system_outputs.py
        - hinting/data/tabular.py
        - hinting/evaluation/outside_systems.py
        - hinting/evaluation/predict.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/prompted_model.py
        - hinting/evaluation/system_config.py
        - hinting/generation/batch_size.py
        - hinting/generation/beam_search.py
        - hinting/generation/circularity.py
        - hinting/generation/config.py
        - hinting/generation/constraints.py
        - hinting/generation/cpu_linear.py
        - hinting/generation/generator.py
        - hinting/generation/incremental.py
        - hinting/generation/logits_processors.py
        - hinting/generation/prompt_lookup.py
        - hinting/generation/step_hook.py
        - hinting/generation/t5_shared_cache.py
        - hinting/generation/token_masks.py
        - hinting/generation/top_k.py
        - hinting/modeling/config.py
        - hinting/modeling/device.py
        - hinting/modeling/language_model.py
        - hinting/modeling/metadata.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/oov.py
        - hinting/modeling/precision.py
        - hinting/modeling/pretrained.py
        - hinting/modeling/prompts.py
        - hinting/modeling/serialization.py
        - hinting/modeling/task_model.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/function_words.py
        - hinting/text/paraphrase.py
        - hinting/text/segmentation.py
        - hinting/text/sentences.py
        - stages/predict_system.py
      params:
        - predict
        - systems.${key}
        - experiments.${item.experiment}.task
        - experiments.${item.experiment}.model.max_target_tokens
        - experiments.${item.experiment}.model.beams
      outs:
        - outputs/systems/${item.experiment}/${key}.parquet

  evaluate:
    foreach: ${experiments}
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - outputs/predictions/${key}
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}
        - data/splits/${key}/counts.json
        - data/splits/${key}/origin.json
        - data/wordnet.zip
        - data/fingerprints/libraries/nltk
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/regex
        - data/fingerprints/libraries/rouge_score
        - data/fingerprints/libraries/sacrebleu
        - hinting/core/datatypes.py
        - hinting/data/parquet.py
        - hinting/data/registry.py
        - hinting/evaluation/bleu.py
        - hinting/evaluation/bootstrap.py
        - hinting/evaluation/control.py
        - hinting/evaluation/dimensions.py
        - hinting/evaluation/inferred_part.py
        - hinting/evaluation/item_scores.py
        - hinting/evaluation/metric_keys.py
        - hinting/evaluation/metrics.py
        - hinting/evaluation/paper_protocol.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/quality.py
        - hinting/evaluation/score_table.py
        - hinting/generation/circularity.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/function_words.py
        - hinting/text/paraphrase.py
        - hinting/text/wordnet.py
        - stages/evaluate.py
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
        - outputs/predictions/${key}
        - outputs/baselines/${key}.parquet
        - outputs/systems/${key}
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/sacrebleu
        - hinting/core/datatypes.py
        - hinting/data/parquet.py
        - hinting/evaluation/bleu.py
        - hinting/evaluation/bootstrap.py
        - hinting/evaluation/control.py
        - hinting/evaluation/metric_keys.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/score_table.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - stages/control.py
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
    deps:
      - outputs/curves
      - hinting/pipeline/live_curves.py
      - stages/curves.py
    outs:
      - metrics/curves:
          cache: false

  export:
    foreach: ${export}
    do:
      cmd: python -m stages.export ${key}
      deps:
        - models/${item}
        - outputs/predictions
        - outputs/scores
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/regex
        - data/fingerprints/libraries/scipy
        - data/fingerprints/libraries/statsmodels
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - hinting/core/datatypes.py
        - hinting/core/markdown.py
        - hinting/data/attribution.py
        - hinting/data/parquet.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/run_scores.py
        - hinting/evaluation/significance.py
        - hinting/modeling/config.py
        - hinting/modeling/language_model.py
        - hinting/modeling/metadata.py
        - hinting/modeling/model_card.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/oov.py
        - hinting/modeling/pretrained.py
        - hinting/modeling/prompts.py
        - hinting/pipeline/export.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - stages/export.py
      params:
        - export.${key}
      outs:
        - exports/${key}

  encode_statements:
    foreach: ${verifiers}
    do:
      cmd: python -m stages.encode_statements ${key}
      deps:
        - data/external/models/verifiers.${key}
        - ${item.pasta}
        - ${item.ckbp}
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - data/fingerprints/libraries/yasbd-lib
        - hinting/core/datatypes.py
        - hinting/data/delimited.py
        - hinting/data/glucose.py
        - hinting/data/json_records.py
        - hinting/data/plausibility.py
        - hinting/data/rows.py
        - hinting/data/tabular.py
        - hinting/modeling/device.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/pretrained.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/text/segmentation.py
        - hinting/text/sentences.py
        - hinting/verification/config.py
        - hinting/verification/datasets.py
        - hinting/verification/pair_encoder.py
        - stages/encode_statements.py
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
        - outputs/verifiers/${key}/features.parquet
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/scipy
        - data/fingerprints/libraries/yasbd-lib
        - hinting/core/datatypes.py
        - hinting/data/delimited.py
        - hinting/data/json_records.py
        - hinting/data/plausibility.py
        - hinting/data/rows.py
        - hinting/data/tabular.py
        - hinting/text/segmentation.py
        - hinting/text/sentences.py
        - hinting/verification/fitting.py
        - hinting/verification/probe.py
        - hinting/verification/scoring.py
        - stages/fit_verifier.py
      outs:
        - verifiers/${key}
      metrics:
        - metrics/verifiers/${key}/validation.json:
            cache: false

  evaluate_verifier:
    foreach: ${verifiers}
    do:
      cmd: python -m stages.evaluate_verifier ${key}
      deps:
        - verifiers/${key}
        - data/external/models/verifiers.${key}
        - ${item.pasta}
        - ${item.ckbp}
        - ${item.glucose}
        - data/fingerprints/libraries/numpy
        - data/fingerprints/libraries/scipy
        - data/fingerprints/libraries/statsmodels
        - data/fingerprints/libraries/tokenizers
        - data/fingerprints/libraries/torch
        - data/fingerprints/libraries/transformers
        - data/fingerprints/libraries/yasbd-lib
        - hinting/alignment/config.py
        - hinting/core/datatypes.py
        - hinting/core/markdown.py
        - hinting/data/delimited.py
        - hinting/data/glucose.py
        - hinting/data/json_records.py
        - hinting/data/parquet.py
        - hinting/data/plausibility.py
        - hinting/data/registry.py
        - hinting/data/rows.py
        - hinting/data/tabular.py
        - hinting/evaluation/contrasts.py
        - hinting/evaluation/predictions.py
        - hinting/evaluation/significance.py
        - hinting/hints/config.py
        - hinting/modeling/device.py
        - hinting/modeling/model_reference.py
        - hinting/modeling/pretrained.py
        - hinting/reporting/calibration.py
        - hinting/reporting/cells.py
        - hinting/reporting/figures.py
        - hinting/reporting/results.py
        - hinting/tasks/assertions.py
        - hinting/tasks/base.py
        - hinting/tasks/glucose.py
        - hinting/tasks/paracomet.py
        - hinting/tasks/registry.py
        - hinting/text/segmentation.py
        - hinting/text/sentences.py
        - hinting/verification/config.py
        - hinting/verification/datasets.py
        - hinting/verification/inputs.py
        - hinting/verification/pair_encoder.py
        - hinting/verification/probe.py
        - hinting/verification/scoring.py
        - hinting/verification/verifier.py
        - stages/evaluate_verifier.py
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
      - data/augmented
      - data/fingerprints/alignment/method
      - outputs/curves
      - outputs/scores
      - data/fingerprints/libraries/numpy
      - data/fingerprints/libraries/scipy
      - data/fingerprints/libraries/statsmodels
      - hinting/alignment/config.py
      - hinting/core/datatypes.py
      - hinting/data/parquet.py
      - hinting/evaluation/contrasts.py
      - hinting/evaluation/predictions.py
      - hinting/evaluation/run_scores.py
      - hinting/evaluation/significance.py
      - hinting/hints/config.py
      - stages/aggregate.py
    params:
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
      - data/ratings
      - data/fingerprints/alignment/method
      - metrics/runs.csv
      - metrics/baselines.csv
      - metrics/significance.csv
      - metrics/rewording.csv
      - metrics/comparisons.csv
      - outputs/curves
      - outputs/predictions
      - outputs/scores
      - data/fingerprints/libraries/numpy
      - data/fingerprints/libraries/sacrebleu
      - data/fingerprints/libraries/scipy
      - data/fingerprints/libraries/statsmodels
      - hinting/alignment/config.py
      - hinting/core/datatypes.py
      - hinting/core/markdown.py
      - hinting/data/parquet.py
      - hinting/data/registry.py
      - hinting/evaluation/bleu.py
      - hinting/evaluation/bootstrap.py
      - hinting/evaluation/contrasts.py
      - hinting/evaluation/metric_keys.py
      - hinting/evaluation/predictions.py
      - hinting/evaluation/run_scores.py
      - hinting/evaluation/significance.py
      - hinting/hints/config.py
      - hinting/human_eval/ratings.py
      - hinting/human_eval/summary.py
      - hinting/modeling/model_reference.py
      - hinting/reporting/blocks.py
      - hinting/reporting/cells.py
      - hinting/reporting/figures.py
      - hinting/reporting/latex.py
      - hinting/reporting/paper_results.py
      - hinting/reporting/report.py
      - hinting/reporting/results.py
      - hinting/reporting/sections/appendix.py
      - hinting/reporting/sections/control.py
      - hinting/reporting/sections/glucose.py
      - hinting/reporting/sections/paracomet.py
      - hinting/reporting/sections/quality.py
      - hinting/reporting/sections/ratings.py
      - hinting/reporting/sections/relations.py
      - hinting/reporting/sections/significance.py
      - hinting/reporting/sections/summary.py
      - hinting/reporting/tables.py
      - hinting/tasks/assertions.py
      - hinting/tasks/base.py
      - hinting/tasks/glucose.py
      - hinting/tasks/paracomet.py
      - hinting/tasks/registry.py
      - stages/report.py
    params:
      - configs
      - seeds
      - hint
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
