"""The answers of a model behind an OpenAI-compatible API to an experiment's queries."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from tqdm.auto import tqdm

from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import from_row, read_rows, write_rows
from hinting.evaluation.predictions import PREDICTION_COLUMNS
from hinting.evaluation.systems.answer_extraction import add_answer_columns
from hinting.evaluation.systems.conversations import ConversationBuilder, Message
from hinting.evaluation.systems.endpoint_client import EndpointClient
from hinting.evaluation.systems.endpoint_config import EndpointConfig
from hinting.evaluation.systems.reply_cache import Reply, ReplyCache, RequestBody
from hinting.tasks.base import Task

logger = logging.getLogger(__name__)
_REPLY_COLUMNS = {"is_filtered": "bool", "served_model": "string"}


@dataclass(frozen=True)
class EndpointPredictor:
    """`default_max_tokens` is the experiment's `max_target_tokens`."""

    config: EndpointConfig
    task: Task
    default_max_tokens: int

    def write_predictions(self, path: Path) -> None:
        """Write each unconstrained query to `path`. Its `input` has the messages as JSON."""
        paths = ExperimentPaths(self.config.experiment)
        builder = ConversationBuilder.from_experiment(self.task, self.config, paths)
        rows = [row for row in read_rows(paths.queries) if not row["constrained"]]
        bodies = {}  # Two conditions may give the same hint.
        for row in rows:
            messages = builder.build_messages(from_row(row))
            row["input"] = json.dumps(messages, ensure_ascii=False)
            bodies[row["input"]] = self._build_body(messages)
        replies = self._get_replies(bodies)
        for row in rows:
            reply = replies[row["input"]]
            row |= reply._asdict() | {"output": reply.text}
        answers = (add_answer_columns(row, self.config.stop) for row in rows)
        write_rows(path, answers, **PREDICTION_COLUMNS, **_REPLY_COLUMNS)
        if served_models := {reply.served_model for reply in replies.values()} - {None}:
            logger.info("the replies are from %s", ", ".join(sorted(map(repr, served_models))))

    def _build_body(self, messages: list[Message]) -> RequestBody:
        body = {
            "model": self.config.model,
            "messages": messages,
            "temperature": 0,
            "max_tokens": self.config.max_target_tokens or self.default_max_tokens,
            "stop": self.config.stop or None,
            **self.config.request,
        }
        return {name: value for name, value in body.items() if value is not None}

    def _get_replies(self, bodies: dict[str, RequestBody]) -> dict[str, Reply]:
        """Return the reply to each of `bodies`. If all are cached, no server or key is needed."""
        cache = ReplyCache(self.config.base_url)
        replies = {key: reply for key, body in bodies.items() if (reply := cache.read_reply(body))}
        logger.info("%d of %d replies are cached", len(replies), len(bodies))
        if missing := {key: body for key, body in bodies.items() if key not in replies}:
            client = EndpointClient(self.config)
            with tqdm(None, "requests", len(missing), unit="reply", delay=5) as progress:

                def handle_reply(key: str, reply: Reply) -> None:
                    cache.write_reply(bodies[key], reply)
                    replies[key] = reply
                    progress.update()

                client.send_requests(missing, handle_reply)
        return replies
