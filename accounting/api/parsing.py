"""The JSON body of a request is read within limits that keep the code after it from failing."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework import exceptions, parsers

MOST_BYTES = 2 * 2**20
MOST_LEVELS = 20
_TOO_DEEP = f"The JSON is nested deeper than the limit of {MOST_LEVELS} levels."


class JsonParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        if len(body := stream.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise exceptions.ParseError(f"The JSON is longer than the limit of {MOST_BYTES // 2**20} MiB.")
        try:
            # Unlike Python's own decoder, this refuses infinite numbers and halves of characters.
            data = msgspec.json.decode(body, type=dict[str, Any])
        except RecursionError as error:
            raise exceptions.ParseError(_TOO_DEEP) from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise exceptions.ParseError(f"The JSON can't be read: {error}") from error
        level: list[Any] = [data]
        for _ in range(MOST_LEVELS):
            values = (each for node in level for each in (node.values() if isinstance(node, dict) else node))
            level = [each for each in values if isinstance(each, dict | list)]
        if level:
            raise exceptions.ParseError(_TOO_DEEP)
        return data
