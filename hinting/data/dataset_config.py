"""The `datasets` section of `params.yaml`."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hinting.core.config import BaseConfig
from hinting.data.splits import AssertionSplitConfig

SplitName = Literal["train", "validation", "test"]
_HUB_REFERENCE = re.compile(r"[\w.-]+(/[\w.-]+)?@[0-9a-f]{40}")


@dataclass(frozen=True)
class ColumnMapping(BaseConfig):
    """The column that holds each field of the `assertions` format, if it has another name.

    A list of columns holds one sentence of the story, or one reference, in each.
    """

    story: str | list[str] | None = None
    sentence: str | None = None
    relation: str | None = None
    assertion: str | list[str] | None = None
    id: str | None = None
    story_id: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class DatasetSource(BaseConfig):
    """One entry of `datasets`.

    Attributes:
        path: A file, a directory, or a hub data set as `ID@COMMIT`.
        files: The file of each split in the directory `path`.
        subset: The configuration of a hub data set, or a subdirectory of `path`.
        splits: The data set's own split to use as each of ours.
        relation: The relation of every row, for data without such a column.
        split: The split of every row, such as `test` for a file that is only tested on.
        credit: The data's authors, for model cards.
        own: Whether the report, which goes into git, may quote the data.
        skip_ambiguous: Whether to skip a row whose `sentence` occurs twice in its story.
        validation_share, test_share: Override those in the `assertions` section.
    """

    path: str
    files: dict[SplitName, str] = field(default_factory=dict)
    subset: str | None = None
    splits: dict[SplitName, str] = field(default_factory=dict)
    columns: ColumnMapping = field(default_factory=ColumnMapping)
    relation: str | None = None
    split: SplitName | None = None
    license: str | None = None
    credit: str | None = None
    own: bool = False
    skip_ambiguous: bool = False
    validation_share: float | None = field(default=None, metadata={"gt": 0, "lt": 1})
    test_share: float | None = field(default=None, metadata={"gt": 0, "lt": 1})

    def __post_init__(self) -> None:
        if self.relation and self.columns.relation:
            raise ValueError("set `relation` or `columns.relation`, not both")
        if sum(map(bool, (self.files, self.splits, self.split, self.columns.split))) > 1:
            raise ValueError("set only one of `files`, `splits`, `split` and `columns.split`")
        for name in map(Path, self.files.values()):
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"files: {name} must be inside `path`, and relative to it")

    @property
    def is_on_hub(self) -> bool:
        return bool(_HUB_REFERENCE.fullmatch(self.path)) and not Path(self.path).exists()

    def get_split_config(self, default: AssertionSplitConfig) -> AssertionSplitConfig:
        return AssertionSplitConfig(
            self.validation_share or default.validation_share, self.test_share or default.test_share
        )

    def check_location(self) -> None:
        """Raise ValueError unless `path` and `files` exist, or `path` is a pinned hub data set."""
        for path in (Path(self.path, name) for name in self.files.values()):
            if not path.exists():
                raise ValueError(f"files: {path} does not exist")
        if not (Path(self.path).exists() or self.is_on_hub):
            raise ValueError(
                f"path: {self.path} does not exist, and is not a hub data set as ID@COMMIT "
                "with the 40 digits of the commit"
            )
        if (self.subset or self.splits) and (self.files or Path(self.path).is_file()):
            raise ValueError("`subset` and `splits` need a hub data set or a directory, not files")
