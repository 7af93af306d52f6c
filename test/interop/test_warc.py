"""Sluice reads the WARC files that warcio writes to the values that warcio reads."""

from __future__ import annotations

import base64
import gzip
import json
import random
import zlib
from io import BytesIO
from pathlib import Path

from harness import SluiceTest
from warcio.archiveiterator import ArchiveIterator  # type: ignore[import-not-found]
from warcio.statusandheaders import StatusAndHeaders  # type: ignore[import-not-found]
from warcio.warcwriter import WARCWriter  # type: ignore[import-not-found]

PAGE = '<p>größe\r\n\r\nWARC/1.0\r\n\t\\ "😀"</p>'


def chunked(data: bytes) -> bytes:
    pieces = [data[at : at + 10] for at in range(0, len(data), 10)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def write_crawl(path: Path, version: str) -> None:
    page = PAGE.encode()
    html = {"Content-Type": "text/html"}
    responses = [
        (html, page),
        (html, b""),
        (html | {"Transfer-Encoding": "chunked"}, chunked(page)),
        (html | {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"}, chunked(gzip.compress(page))),
        (html | {"Content-Encoding": "deflate"}, zlib.compress(page)),
        ({"Content-Type": "text/html; charset=cp1251"}, "привет".encode("cp1251")),
        ({"Content-Type": "image/png"}, b"\x89PNG" + random.Random(16).randbytes(3000)),
    ]
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz", warc_version=version)
        writer.write_record(writer.create_warcinfo_record(path.name, {"software": "test"}))
        for n, (headers, payload) in enumerate(responses * 4):
            url = f"https://example.org/{n}"
            status = StatusAndHeaders("200 OK", list(headers.items()), protocol="HTTP/1.1")
            request = StatusAndHeaders(f"GET /{n} HTTP/1.1", [("Host", "example.org")], is_http_request=True)
            for record in [
                writer.create_warc_record(url, "response", BytesIO(payload), len(payload), http_headers=status),
                writer.create_warc_record(url, "request", BytesIO(), 0, http_headers=request),
                writer.create_warc_record(url, "conversion", BytesIO(page), len(page), "text/plain"),
            ]:
                writer.write_record(record)


def read_with_warcio(path: Path) -> list[dict[str, object]]:
    records: list[dict[str, object]] = []
    with path.open("rb") as file:
        for record in ArchiveIterator(file):
            headers, body = dict(record.rec_headers.headers), record.content_stream().read()
            if record.http_headers:
                headers = {name: value for name, value in headers.items() if not name.startswith("Content-")}
                headers |= dict(record.http_headers.headers)
                headers |= {":status": "200"} if record.rec_type == "response" else {":method": "GET"}
            content_type = headers.get("Content-Type", "")
            if content_type == "image/png":
                body, headers[":body-encoding"] = base64.b64encode(body), "base64"
            text = body.decode(content_type.partition("charset=")[2] or "utf-8")
            url, date = headers.get("WARC-Target-URI"), headers["WARC-Date"]
            records.append({"type": record.rec_type, "url": url, "date": date, "headers": headers, "body": text})
    return records


class WARCTest(SluiceTest):
    def test_records(self) -> None:
        for name, version in [("a.warc", "1.0"), ("b.warc.gz", "1.1")]:
            write_crawl(self.folder / name, version)
            for split_size in [5000, "1MiB"]:
                with self.subTest(name=name, split_size=split_size):
                    lines = self.mapper_lines(input=name, format="warc", split_size=split_size)
                    self.assertEqual([json.loads(line) for line in lines], read_with_warcio(self.folder / name))
                    self.assertEqual(len(list(self.output.glob("part-*"))) > 1, split_size == 5000)

    def test_columns(self) -> None:
        write_crawl(self.folder / "a.warc.gz", "1.0")
        lines = self.mapper_lines(input="a.warc.gz", columns=["type", "url", "headers.:status", "headers.content-type"])
        self.assertEqual(len(lines), 85)
        self.assertEqual(lines[1], "response\thttps://example.org/0\t200\ttext/html")
        body = self.mapper_lines(input="a.warc.gz", columns=["body"])[1]
        self.assertEqual(body, '<p>größe\\r\\n\\r\\nWARC/1.0\\r\\n\\t\\\\ "😀"</p>')
        self.assertIn('has no column "status"', self.fail_job(input="a.warc.gz", columns=["status"]))

    def test_a_download_that_was_cut_short(self) -> None:
        for name in ["a.warc", "a.warc.gz"]:
            write_crawl(self.folder / name, "1.0")
            (self.folder / name).write_bytes((self.folder / name).read_bytes()[:-30])
            self.assertRegex(self.fail_job(input=name, format="warc"), name + ".* record 85")
