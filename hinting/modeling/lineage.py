"""What a model inherits when its base model is one that `hinting` trained."""

import logging
from typing import Any

from hinting.core.errors import HintingError
from hinting.data.attribution import UNKNOWN_LICENSE
from hinting.modeling.metadata import ModelMetadata

logger = logging.getLogger(__name__)


def read_parent_metadata(pretrained: str) -> ModelMetadata | None:
    """Return the metadata of the base model, or None with a warning if it cannot be read."""
    try:
        return ModelMetadata.read(pretrained)
    except HintingError as error:
        logger.warning("the base model's data and licences are not recorded: %s", error)
        return None


def inherit_metadata(metadata: dict[str, Any], parent: ModelMetadata) -> dict[str, Any]:
    """Return a training set's `metadata` with the data, licenses and relations of `parent`.

    `lineage` lists the earlier trainings, oldest first. Relations are inherited only within a task.
    """
    training = parent.training
    ancestor = {"pretrained": parent.config.pretrained, "task": parent.task_name} | {
        key: training[key] for key in ("dataset", "config", "seed", "examples") if key in training
    }
    inherited = {
        "data": training.get("data", []),
        "licenses": training.get("licenses", [UNKNOWN_LICENSE]),
        "relations": training.get("relations", []) if parent.task_name == metadata["task"] else [],
    }
    merged = {key: list(dict.fromkeys([*metadata[key], *old])) for key, old in inherited.items()}
    return metadata | merged | {"lineage": [*training.get("lineage", []), ancestor]}
