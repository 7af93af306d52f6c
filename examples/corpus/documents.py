"""Turn JSON objects, Parquet rows and WARC records, which all arrive as JSON lines, into documents."""

import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import recipe
from pages import text_of_html

IS_WARC = recipe.setting("input_format") == "warc"
TEXT = "text" if IS_WARC else recipe.column("text")
KEEP = recipe.names("keep")


class Document(NamedTuple):
    text: str
    columns: dict[str, str]
    metadata: dict[str, Any]
    fault: str  # Why it cannot be used, if so.


def read() -> Iterator[Document]:
    unseen = {TEXT, *KEEP}
    records = 0
    for line in sys.stdin:
        if not line.strip():
            continue
        record, fault = parse(line), ""
        if IS_WARC:
            if record["type"] not in ("response", "conversion", "resource") or not is_web(record["url"] or ""):
                continue
            text, fault = text_of_page(record)
            record = {"url": record["url"], "date": record["date"], TEXT: text}
        records += 1
        values = {name: take(record, name) for name in (TEXT, *KEEP)}
        unseen = {name for name in unseen if values[name] is None}
        text = values.pop(TEXT)
        if not isinstance(text, (str, type(None))):
            recipe.fail(f'the field "{TEXT}" has {json.dumps(text)[:60]}, which is not text')
        columns = {name: as_text(value) for name, value in values.items()}
        yield Document(text or "", columns, record, fault or ("" if text and text.strip() else "no_text"))
    recipe.report("corpus", "read", records)
    for place, name in enumerate((TEXT, *KEEP)):
        recipe.report("tasks_with_values", f"column_{place + 1}", int(name not in unseen))


def require_fields() -> None:
    """In a later step, stop if no record had a field that the settings name."""
    if recipe.counter("corpus.read"):
        recipe.require_values([TEXT, *KEEP], range(1 + len(KEEP)))


def parse(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        recipe.fail("a line is not a JSON object; give JSON lines or Parquet, or WARC or WET with input_format=warc")
    return record


def take(record: dict[str, Any], name: str) -> Any:
    """Remove a field and return it, or None. A dot reaches into an object."""
    outer, _, inner = name.partition(".")
    if name not in record and inner and isinstance(record.get(outer), dict):
        return take(record[outer], inner)
    return record.pop(name, None)


def as_text(value: object) -> str:
    """Every column is text and never null, so that all shards have one schema."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_web(url: str) -> bool:
    """Crawlers also record their DNS look-ups and their own logs."""
    return not url.startswith(("dns:", "metadata:", "urn:"))


def text_of_page(record: dict[str, Any]) -> tuple[str, str]:
    """The text of a WARC record, and the reason why it cannot be used, if there is one."""
    headers = {name.lower(): value for name, value in record["headers"].items()}
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if headers.get(":status", "200") != "200":
        return "", "http_status"
    if ":body-encoding" in headers:
        return "", "not_text"
    if media_type == "text/plain":
        return record["body"], ""
    if media_type in ("text/html", "application/xhtml+xml", ""):
        return text_of_html(record["body"]), ""
    return "", "not_text"
