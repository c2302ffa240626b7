"""The web UI and the HTTP API of `hinting serve`."""
