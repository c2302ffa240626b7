"""The statements that a verifier is fitted on, and those that it is scored on."""

from collections.abc import Sequence
from random import Random

from hinting.core.datatypes import compute_stable_hash, select_stable_subset
from hinting.core.errors import HintingError
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.plausibility import PASTA_FILES, LabeledStatement, read_ckbp, read_pasta
from hinting.tasks.glucose import GlucoseTask
from hinting.verification.config import VerifierConfig

StatementSets = dict[str, list[LabeledStatement]]
_GLUCOSE_RULE_COUNT = 500


def load_training_sets(config: VerifierConfig) -> StatementSets:
    """Return the validation splits of PASTA and CKBP, and PASTA's states with unrelated stories.

    PASTA's false statements all contradict their story, so alone they would not teach relevance.
    """
    pasta = read_pasta(config.pasta / PASTA_FILES["train"])
    statement_sets = {
        "pasta": pasta,
        "unrelated": shuffle_statements(pasta[::4]),
        "ckbp": read_ckbp(config.ckbp, "train"),
    }
    return {name: _limit_groups(rows, config.max_train) for name, rows in statement_sets.items()}


def load_test_sets(config: VerifierConfig) -> StatementSets:
    """Return PASTA's and CKBP's test splits, and GLUCOSE's rules with own and other stories."""
    rules = [
        LabeledStatement(
            " ".join(rule.story.sentences),
            GlucoseTask().build_statement(rule, GlucoseTask().parse_reference(rule)),
            True,
            rule.story.fingerprint,
        )
        for rule in select_stable_subset(read_glucose(config.glucose).records, _GLUCOSE_RULE_COUNT)
    ]
    statement_sets = {
        "pasta": read_pasta(config.pasta / PASTA_FILES["test"]),
        "ckbp": read_ckbp(config.ckbp, "test"),
        "glucose": rules + shuffle_statements(rules),
    }
    return {name: _limit_groups(rows, config.max_test) for name, rows in statement_sets.items()}


def shuffle_statements(statements: Sequence[LabeledStatement]) -> list[LabeledStatement]:
    """Give each story the statement of a random other story, labelled false."""
    if len({row.group for row in statements}) < 2:
        raise HintingError("the verifier's data needs more than one story")
    rng, shuffled = Random("unrelated statements"), []
    for row in statements:
        while (other := rng.choice(statements)).group == row.group:
            pass
        shuffled.append(row._replace(statement=other.statement, label=False))
    return shuffled


def _limit_groups(statements: list[LabeledStatement], limit: int | None) -> list[LabeledStatement]:
    """Return up to `limit` statements, in the order of their stories' hashes."""
    return sorted(statements, key=lambda row: compute_stable_hash(row.group))[:limit]
