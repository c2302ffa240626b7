"""The data sources that `fetch` in `params.yaml` accepts, pinned by URL and checksum."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RemoteFile:
    """A downloadable file with a pinned checksum. Its `urls` are tried in order."""

    name: str
    """Path relative to `data/manual/` or to a mirror directory."""
    urls: tuple[str, ...]
    sha256: str
    member: str | None = None
    """Base name of the file to extract, if the download is an archive."""


@dataclass(frozen=True)
class GatedFiles:
    """Files that require registration at `url`, and have no stable checksum."""

    pattern: str
    url: str


_GITHUB_URL = "https://raw.githubusercontent.com"
_GLUCOSE_URL = f"{_GITHUB_URL}/ElementalCognition/glucose/53005737c759f9b858c589794230768af69e9346"
_PARACOMET_URL = f"{_GITHUB_URL}/skgabriel/paracomet/668cd1a8be7421f366360d29bbb8a173d98c1829/data"
_ATOMIC_URL = f"{_GITHUB_URL}/skgabriel/paracomet/e4f8493847281df57ebeee0123139f431e2bd0c8/data"
_PASTA_URL = f"{_GITHUB_URL}/StonyBrookNLP/pasta/20e903508eefb0ef2ff503e7e31dbae2769a4132/data"
_CKBP_URL = f"{_GITHUB_URL}/HKUST-KnowComp/CSKB-Population/2dfb51b65214b1acc9fdb61b1e67b5330e55477e"

SOURCES: dict[str, tuple[RemoteFile | GatedFiles, ...]] = {
    "atomic_dev_test": (
        RemoteFile(
            "atomic/v4_atomic_dev.csv",
            (f"{_ATOMIC_URL}/v4_atomic_dev.csv",),
            "234eb75e7f4a0bfd33be01ecc0ea33727735dac678c60ce48647a36b0eaba911",
        ),
        RemoteFile(
            "atomic/v4_atomic_tst.csv",
            (f"{_ATOMIC_URL}/v4_atomic_tst.csv",),
            "2735a1dd66aa629984d8aa6de50c0cee95031e48bbe263c5208c606c89031d04",
        ),
    ),
    "atomic": (
        RemoteFile(
            "atomic/atomic_data.tgz",
            (
                "https://storage.googleapis.com/ai2-mosaic/public/atomic/v1.0/atomic_data.tgz",
                "https://maartensap.com/atomic/data/atomic_data.tgz",
            ),
            "f22779944e6613044d530875dd9592a333be2e3cb83d25493b36bba7c59b2ba9",
            member="v4_atomic_all.csv",
        ),
    ),
    "glucose_dev": (
        RemoteFile(
            "glucose/gpt2_dev.zip",
            (f"{_GLUCOSE_URL}/gpt2_data/gpt2_dev.zip",),
            "21d3a25cc9e5a82cb37c563aede700cecda229198ff266a43fcd4378751f8268",
        ),
    ),
    "glucose_train": (
        RemoteFile(
            "glucose/GLUCOSE_training_data.zip",
            (
                "https://github.com/TevenLeScao/glucose/blob/master/GLUCOSE_training_data.zip?raw=true",
            ),
            "4951a837660ae1b4e72510e381c3533bc1d8b30b9f529467112982f0cca90771",
            member="GLUCOSE_training_data_final.csv",
        ),
    ),
    "glucose_test": (
        RemoteFile(
            "glucose/test_set_answer_key.csv",
            (f"{_GLUCOSE_URL}/test/test_set_answer_key.csv",),
            "8807fc0277e016a25367c3379980c812f7769f514c19b5547610abbacb593264",
        ),
    ),
    "paracomet_gold": (
        RemoteFile(
            "paracomet/gold_set.jsonl",
            (f"{_PARACOMET_URL}/gold_set.jsonl",),
            "2b46ea1300258d5fa3d3b16b0fbb7381b814f64fb36c80a493feb261b654decf",
        ),
    ),
    "paracomet_splits": (
        RemoteFile(
            "paracomet/train_splits.txt",
            (f"{_PARACOMET_URL}/train_splits.txt",),
            "1bd3b66b1e268b35d7df4192060b0ffc26464505166968ee40f5578ae2a94c8d",
        ),
        RemoteFile(
            "paracomet/val_splits.txt",
            (f"{_PARACOMET_URL}/val_splits.txt",),
            "2fb8445a277f0c87532284717664669cf3b9f901b25fc1791cb019f33fdc1d32",
        ),
        RemoteFile(
            "paracomet/test_splits.txt",
            (f"{_PARACOMET_URL}/test_splits.txt",),
            "33f6a968d73239dfd8c9a439871a47bf8c903fb0a3e04bca978e826ef947957a",
        ),
    ),
    "pasta": (
        RemoteFile(
            "pasta/val_data.jsonl",
            (f"{_PASTA_URL}/val_data.jsonl",),
            "463a16f61a9e004e3893da4b17826a1749f8cecde2789e0838b43a8f3122f5bf",
        ),
        RemoteFile(
            "pasta/te_data.jsonl",
            (f"{_PASTA_URL}/te_data.jsonl",),
            "5e003eb48c65cef88175e19948f1ef0a9c24b02103a7afa4ef189c6853525111",
        ),
    ),
    "ckbp": (
        RemoteFile(
            "ckbp/evaluation_set.csv",
            (f"{_CKBP_URL}/data/evaluation_set.csv",),
            "5a5d810dda51f898a0f3e7983af0aa13fd38da4a13a6ec1d7c30067ceb5a09b8",
        ),
    ),
    "rocstories": (GatedFiles("rocstories/*.csv", "https://cs.rochester.edu/nlp/rocstories/"),),
}
