"""Logging setup for the command and the stages. The library itself adds no handler."""

import logging


def configure_logging() -> None:
    """Print this project's messages of level INFO and above to stderr."""
    handler = logging.StreamHandler()
    for name in ("hinting", "__main__"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
