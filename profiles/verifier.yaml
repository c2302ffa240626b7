# The default plausibility verifier. `hinting run evaluate_verifier` fits and scores it.
fetch: [pasta, ckbp, glucose_dev]
verifiers:
  nli:
    encoder: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli@6f5cf0a2b59cabb106aca4c287eed12e357e90eb
    pasta: data/raw/pasta
    ckbp: data/raw/ckbp
    glucose: data/raw/glucose_dev
