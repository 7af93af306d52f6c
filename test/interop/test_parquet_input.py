"""Sluice reads the Parquet files that pyarrow and DuckDB write to the same values as they do."""

from __future__ import annotations

import base64
import contextlib
import datetime as dt
import gzip
import http.server
import json
import math
import random
import sys
import threading
import uuid
import zipfile
from decimal import Decimal
from typing import Any

import duckdb  # type: ignore[import-not-found]
import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.parquet as pq  # type: ignore[import-not-found]
from harness import SluiceTest

UTC = dt.timezone.utc


def as_json(value: Any, kind: Any) -> Any:
    """Return the JSON value that the manual promises for a value that pyarrow read."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: as_json(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return {str(key): as_json(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [as_json(item, kind.value_type) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float):
        return Decimal(repr(value)) if math.isfinite(value) else json.dumps(value)
    if isinstance(value, (dt.datetime, dt.time)):
        zone = "Z" if isinstance(value, dt.datetime) else ""
        text = value.replace(tzinfo=None).isoformat(timespec="microseconds")
        return text.rstrip("0").removesuffix(".") + zone
    return str(value) if isinstance(value, (dt.date, uuid.UUID)) else value


def expected_rows(table: Any) -> list[Any]:
    return [as_json(row, pa.struct(table.schema)) for row in table.to_pylist()]


def random_type(rng: random.Random, depth: int) -> Any:
    choice = rng.randrange(6 if depth else 3)
    if choice < 3:
        return [pa.int64(), pa.string(), pa.bool_()][choice]
    if choice == 3:
        return pa.list_(random_field(rng, "item", depth - 1))
    if choice == 4:
        return pa.map_(rng.choice([pa.string(), pa.int64()]), random_field(rng, "value", depth - 1))
    return pa.struct([random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3))])


def random_field(rng: random.Random, name: str, depth: int) -> Any:
    kind = random_type(rng, depth)
    # pyarrow cannot build a null struct whose fields may not be null, so only leaves of lists and maps are required.
    return pa.field(name, kind, nullable=name.startswith("f") or rng.random() < 0.6)


def random_value(rng: random.Random, field: Any) -> Any:
    kind = field.type
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_struct(kind):
        return {child.name: random_value(rng, child) for child in kind}
    if pa.types.is_map(kind):
        keys = {random_value(rng, kind.key_field) for _ in range(rng.randrange(4))}
        return [(key, random_value(rng, kind.item_field)) for key in sorted(keys)]
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_field) for _ in range(rng.randrange(4))]
    if pa.types.is_string(kind):
        return "".join(rng.choices('ab"\\\t\né😀\x00', k=rng.randrange(5)))
    return rng.random() < 0.5 if pa.types.is_boolean(kind) else rng.randrange(-(2**63), 2**63) >> rng.randrange(64)


def mixed_table(rows: int) -> Any:
    """Return a table with a column of each physical type, each with some nulls."""
    rng = random.Random(rows)

    def column(make: Any, kind: Any) -> Any:
        return pa.array([None if rng.random() < 0.1 else make() for _ in range(rows)], kind)

    return pa.table(
        {
            "flag": column(lambda: rng.random() < 0.9, pa.bool_()),
            "small": column(lambda: rng.randrange(-(2**31), 2**31), pa.int32()),
            "large": column(lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64), pa.int64()),
            "single": column(lambda: rng.randrange(-999, 999) / 8, pa.float32()),
            "double": column(lambda: rng.gauss(0, 1) * 10 ** rng.randrange(-20, 20), pa.float64()),
            "text": column(lambda: f"https://example.com/{rng.randrange(500)}" * rng.randrange(3), pa.string()),
            "fixed": column(lambda: b"ab" + rng.randbytes(3), pa.binary(5)),
            "list": column(lambda: [rng.randrange(9) for _ in range(rng.randrange(4))], pa.list_(pa.int64())),
        }
    )


class ParquetInput(SluiceTest):
    def write(self, table: Any, name: str = "in.parquet", **options: Any) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, self.folder / name, **options)

    def rows(self, *flags: str, **keys: object) -> list[Any]:
        lines = self.mapper_lines(*flags, **({"input": "in.parquet"} | keys))
        return [json.loads(line, parse_float=Decimal, parse_constant=self.fail) for line in lines]

    def assert_rows(self, got: list[Any], want: list[Any]) -> None:
        for number, (got_row, want_row) in enumerate(zip(got, want)):
            self.assertEqual(got_row, want_row, f"row {number}")
        self.assertEqual(len(got), len(want))

    def assert_read_as_pyarrow_does(self, name: str = "in.parquet", *flags: str, **keys: object) -> None:
        self.assert_rows(self.rows(*flags, input=name, **keys), expected_rows(pq.read_table(self.folder / name)))

    def test_every_codec_and_page_version(self) -> None:
        table = mixed_table(1500)
        for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd"):
            for version in ("1.0", "2.0"):
                for dictionary in (True, False):
                    options = {"compression": codec, "data_page_version": version, "use_dictionary": dictionary}
                    name = f"in/{codec}-{version}-{dictionary}.parquet"
                    self.write(table, name, data_page_size=2000, write_page_checksum=True, **options)
        self.assert_rows(self.rows(input="in"), expected_rows(table) * 24)

    def test_every_encoding(self) -> None:
        table = mixed_table(3000)
        split = dict.fromkeys(["small", "large", "single", "double", "fixed"], "BYTE_STREAM_SPLIT")
        deltas = dict.fromkeys(["small", "large", "list.list.element"], "DELTA_BINARY_PACKED")
        encodings = [
            split | {"text": "DELTA_LENGTH_BYTE_ARRAY", "flag": "RLE"},
            deltas | {"text": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "flag": "PLAIN"},
        ]
        for i, encoding in enumerate(encodings):
            for version in ("1.0", "2.0"):
                options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
                self.write(table, f"in/{i}-{version}.parquet", data_page_size=3000, write_batch_size=333, **options)
        self.write(table, "in/fallback.parquet", dictionary_pagesize_limit=1000, write_batch_size=100, version="1.0")
        self.assert_rows(self.rows(input="in"), expected_rows(table) * 5)

    def test_random_nested_types(self) -> None:
        want = []
        for seed in range(60):
            rng = random.Random(seed)
            schema = pa.schema([random_field(rng, f"c{i}", 4) for i in range(3)])
            rows = [{field.name: random_value(rng, field) for field in schema} for _ in range(40)]
            options = {"data_page_version": rng.choice(["1.0", "2.0"]), "use_compliant_nested_type": seed % 2 == 0}
            table = pa.Table.from_pylist(rows, schema)
            self.write(
                table, f"in/{seed:02}.parquet", row_group_size=17, data_page_size=1, write_batch_size=5, **options
            )
            want += expected_rows(table)
        self.assert_rows(self.rows(input="in"), want)

    def test_the_text_of_each_type(self) -> None:
        instant = dt.datetime(2024, 2, 29, 13, 5, 9, tzinfo=UTC)
        wide = "-" + "9" * 66 + "." + "9" * 10
        cases = [
            (pa.int8(), -128, "-128"),
            (pa.uint8(), 255, "255"),
            (pa.uint32(), 2**32 - 1, "4294967295"),
            (pa.uint64(), 2**64 - 1, "18446744073709551615"),
            (pa.int64(), -(2**63), "-9223372036854775808"),
            (pa.bool_(), False, "false"),
            (pa.float16(), -1.5, "-1.5"),
            (pa.float16(), 2.0**-24, repr(2.0**-24)),
            (pa.float16(), math.inf, "Infinity"),
            (pa.float32(), 0.1, "0.1"),
            *[(pa.float64(), x, repr(x)) for x in (1.0, -0.0, 1e16, 1e15, 1e-5, 0.0001, 5e-324, 0.1 + 0.2)],
            (pa.float64(), math.nan, "NaN"),
            (pa.float64(), -math.inf, "-Infinity"),
            (pa.decimal128(5, 2), Decimal("-0.05"), "-0.05"),
            (pa.decimal128(18, 4), Decimal("12.5"), "12.5000"),
            (pa.decimal128(19, 0), Decimal(2**63), str(2**63)),
            (pa.decimal128(38, 37), Decimal("-1e-37"), "-0." + "0" * 36 + "1"),
            (pa.decimal256(76, 10), Decimal(wide), wide),
            (pa.date32(), dt.date(1, 1, 1), "0001-01-01"),
            (pa.date64(), dt.date(1969, 12, 31), "1969-12-31"),
            (pa.time32("ms"), 1, "00:00:00.001"),
            (pa.time64("us"), dt.time(23, 59, 59), "23:59:59"),
            (pa.time64("ns"), 1, "00:00:00.000000001"),
            (pa.timestamp("s", "UTC"), instant, "2024-02-29T13:05:09Z"),
            (pa.timestamp("ms", "Asia/Tokyo"), -1, "1969-12-31T23:59:59.999Z"),
            (pa.timestamp("us"), dt.datetime(9999, 12, 31, 0, 0, 0, 120), "9999-12-31T00:00:00.00012Z"),
            (pa.timestamp("ns", "UTC"), -(10**9) - 1, "1969-12-31T23:59:58.999999999Z"),
            (pa.timestamp("ns"), 1, "1970-01-01T00:00:00.000000001Z"),
            (pa.uuid(), uuid.UUID(int=0xABC).bytes, "00000000-0000-0000-0000-000000000abc"),
            (pa.binary(), b"\x00\xff\n", "AP8K"),
            (pa.large_string(), "a\tb\nc\r\\é", "a\\tb\\nc\\r\\\\é"),
            (pa.dictionary(pa.int8(), pa.string()), "red", "red"),
            (pa.json_(), '{ "a":\n[1, 2.50] }', '{"a":[1,2.50]}'),
            (pa.list_(pa.string()), ["a\tb", None], '["a\\\\tb",null]'),
            (pa.list_(pa.float64(), 1), [math.nan], '["NaN"]'),
            (pa.map_(pa.date32(), pa.bool_()), [(0, True)], '{"1970-01-01":true}'),
            (pa.null(), None, ""),
        ]
        table = pa.table({f"c{i}": pa.array([value, None], kind) for i, (kind, value, _) in enumerate(cases)})
        self.write(table, "in/bytes.parquet")
        self.write(table, "in/integers.parquet", store_decimal_as_integer=True, use_dictionary=False)
        lines = self.mapper_lines(input="in", columns=table.column_names)
        want = [[text for _, _, text in cases], [""] * len(cases)]
        self.assertEqual([line.split("\t") for line in lines], want * 2)
        self.assertEqual(self.rows(input="in")[1], dict.fromkeys(table.column_names))

    def test_int96_timestamps(self) -> None:
        times = [dt.datetime(1500, 1, 2, 3, 4, 5, 6), dt.datetime(2024, 1, 1), None]
        self.write(pa.table({"t": pa.array(times, pa.timestamp("us"))}), use_deprecated_int96_timestamps=True)
        want = ["1500-01-02T03:04:05.000006Z", "2024-01-01T00:00:00Z", ""]
        self.assertEqual(self.mapper_lines(input="in.parquet", columns=["t"]), want)

    def test_files_from_duckdb(self) -> None:
        query = """SELECT i, i::UINTEGER AS u, (i * 1.25)::DECIMAL(9, 2) AS d9, (-i / 8)::DECIMAL(38, 3) AS d38,
            i / 7 AS f, 'word ' || i % 50 AS few, CASE WHEN i % 3 > 0 THEN md5(i::TEXT) END AS many, i % 2 = 0 AS b,
            DATE '1969-01-01' + i::INT AS day, TIMESTAMP '2020-01-01' + to_milliseconds(i) AS naive,
            TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_seconds(i) AS instant, md5(i::TEXT)::UUID AS id,
            range(i % 4) AS list, {'x': i, 'y': [{'z': 'a'}, NULL]} AS struct, MAP {'k': i} AS map, NULL::INT AS none
            FROM range(3000) t(i)"""
        (self.folder / "in").mkdir()
        want: list[Any] = []
        for codec in ("brotli", "gzip", "lz4_raw", "snappy", "uncompressed", "zstd"):
            for version in ("V1", "V2"):
                path = self.folder / "in" / f"{codec}-{version}.parquet"
                options = f"COMPRESSION {codec}, PARQUET_VERSION {version}, ROW_GROUP_SIZE 2048"
                duckdb.sql(f"COPY ({query}) TO '{path}' ({options})")
                want = want or expected_rows(pq.read_table(path))
        self.assert_rows(self.rows(input="in"), want * 12)

    def test_types_that_only_duckdb_writes(self) -> None:
        query = """SELECT INTERVAL '14 months 2 days 3.5 seconds' AS i, 'b'::ENUM('a', 'b') AS e,
            '{"user": {"id": 7}}'::JSON AS j, 'infinity'::DATE AS d, '-infinity'::TIMESTAMP AS t"""
        duckdb.sql(f"COPY ({query}) TO '{self.folder}/in.parquet'")
        want = {"i": "P14M2DT3.5S", "e": "b", "j": {"user": {"id": 7}}, "d": "infinity", "t": "-infinity"}
        self.assertEqual(self.rows(), [want])
        self.assertEqual(self.mapper_lines(input="in.parquet", columns=["j.user.id", "j.none"]), ["7\t"])

    def test_pages_larger_than_the_memory_for_reading(self) -> None:
        query = "SELECT i, repeat(md5(i::TEXT), 1 + i % 30) AS text FROM range(20000) t(i)"
        want = [f"{i}\t{text}" for i, text in duckdb.sql(query).fetchall()]
        for codec in ("brotli", "gzip", "lz4_raw", "snappy", "uncompressed", "zstd"):
            with self.subTest(codec):
                version = "V2" if codec in ("snappy", "gzip") else "V1"
                options = f"COMPRESSION {codec}, PARQUET_VERSION {version}"
                duckdb.sql(f"COPY ({query}) TO '{self.folder}/in.parquet' ({options})")
                self.assert_rows(
                    self.mapper_lines("--memory", "64MiB", input="in.parquet", columns=["i", "text"]), want
                )

    def test_no_rows(self) -> None:
        self.write(mixed_table(0), "in/pyarrow.parquet")
        pq.ParquetWriter(self.folder / "in/no-row-groups.parquet", mixed_table(0).schema).close()
        duckdb.sql(f"COPY (SELECT 'a' AS text WHERE false) TO '{self.folder}/in/duckdb.parquet'")
        self.assertEqual(self.rows(input="in"), [])
        self.assertEqual(self.mapper_lines(input="in", columns=["text"]), [])

    def test_any_split_size_gives_the_same_rows(self) -> None:
        self.write(mixed_table(2000), row_group_size=100)
        for size in ("1KiB", "20KiB", "1GiB"):
            self.assert_read_as_pyarrow_does(split_size=size)
            self.assertEqual(len(list(self.output.glob("part-*"))) > 1, size != "1GiB")

    def test_columns_of_different_schemas_and_formats(self) -> None:
        first = {"URL": ["a"], "user": [{"id": 1, "tags": ["x"]}], "attributes": [[("k", "v")]]}
        kinds = {"attributes": pa.map_(pa.string(), pa.string())}
        self.write(
            pa.table({name: pa.array(values, kinds.get(name)) for name, values in first.items()}), "in/1.parquet"
        )
        self.write(pa.table({"attributes.k": [2.5], "user.id": ["u2"], "url": ["b"]}), "in/2.parquet")
        (self.folder / "in/3.csv").write_text("user.id,url,attributes.k\n3,c,w\n")
        (self.folder / "in/4.jsonl").write_text('{"url": "d", "user": {"id": 4}}\n')
        lines = self.mapper_lines(input="in", columns=["url", "user.id", "attributes.k"])
        self.assertEqual(lines, ["a\t1\tv", "b\tu2\t2.5", "c\t3\tw", "d\t4\t"])
        stderr = self.fail_job(input="in/1.parquet", columns=["user.name"], mapper="cat")
        self.assertRegex(stderr, r'1\.parquet has no column "user\.name".*"URL", "user\.id", "user\.tags"')

    def test_planning_refuses_a_missing_column(self) -> None:
        for name in ("a", "b", "c"):
            self.write(pa.table({"city" if name != "c" else "town": ["Oslo"]}), f"in/{name}.parquet")
        self.write_job(input="in", columns=["city"], mapper="cat")
        result = self.sluice("plan", "job.toml")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn('c.parquet has no column "city"', result.stderr)

    def test_a_partitioned_folder(self) -> None:
        table = pa.table({"n": [1, 2, 3], "year": [2023, 2024, 2024], "city": ["São Paulo/SP", None, "Oslo"]})
        collected: list[Any] = []
        pq.write_to_dataset(table, self.folder / "in", partition_cols=["year", "city"], metadata_collector=collected)
        schema = table.select(["n"]).schema
        pq.write_metadata(schema, self.folder / "in/_common_metadata")
        pq.write_metadata(schema, self.folder / "in/_metadata", metadata_collector=collected)
        # Spark adds these.
        (self.folder / "in/_SUCCESS").touch()
        (self.folder / "in/year=2023/.part-0.snappy.parquet.crc").write_bytes(b"crc\x00\x00\x00\x02\x00")
        self.assertEqual(sorted(self.rows(input="in"), key=lambda row: row["n"]), table.to_pylist())
        lines = self.mapper_lines(input="in", columns=["year", "city"])
        self.assertEqual(sorted(lines), ["2023\tSão Paulo/SP", "2024\t", "2024\tOslo"])

    def test_a_delta_table_is_not_read_as_its_files(self) -> None:
        self.write(pa.table({"n": [1]}), "table/part-0.parquet")
        self.write(pa.table({"n": [2]}), "table/_delta_log/0.checkpoint.parquet")
        self.assertIn("Delta Lake", self.fail_job(input="table", mapper="cat"))
        self.assertEqual(self.rows(input="table/**/*.parquet"), [{"n": 1}])

    def test_partitions_with_the_same_content_stay_apart_when_reused(self) -> None:
        for day in (1, 2, 3):
            self.write(pa.table({"n": [7]}), f"in/day={day}/part-0.parquet")
            lines = self.mapper_lines(input="in", columns=["day", "n"], incremental=True)
            self.assertEqual(lines, [f"{earlier}\t7" for earlier in range(1, day + 1)])

    def test_any_name_and_any_wrapping(self) -> None:
        table = mixed_table(50)
        self.write(table, "in/000000_0")
        data = (self.folder / "in/000000_0").read_bytes()
        (self.folder / "in/b.parquet.gz").write_bytes(gzip.compress(data))
        with zipfile.ZipFile(self.folder / "in/c.zip", "w") as archive:
            archive.writestr("inner.parquet", data)
        (self.folder / "in/d.parquet.gzip").write_bytes(data)  # pandas suggests this name for gzip pages.
        (self.folder / "in/e.txt").write_text('{"PAR1": 1}\n')
        self.assert_rows(self.rows(input="in"), expected_rows(table) * 4 + [{"PAR1": 1}])

    def test_a_side_input_arrives_as_it_is(self) -> None:
        self.write(pa.table({"code": ["no"], "name": ["Norway\r\n"]}), "countries.parquet", compression="none")
        self.write(pa.table({"code": ["no"]}))
        (self.folder / "join.py").write_text(
            "import sys, pyarrow.parquet as pq\n"
            "names = pq.read_table('lookup').to_pydict()\n"
            "for line in sys.stdin: print(repr(names['name'][names['code'].index(line.strip())]))\n"
        )
        self.write_job(input="in.parquet", columns=["code"], mapper=f"{sys.executable} join.py")
        with (self.folder / "job.toml").open("a") as job:
            job.write('side = { lookup = "countries.parquet" }\n')
        result = self.sluice("run", "job.toml", "--output", "-")
        self.assertEqual(result.stdout, "'Norway\\r\\n'\n", result.stderr)

    def test_a_web_server_sends_only_the_named_columns(self) -> None:
        rng = random.Random(1)
        table = pa.table({"id": range(8000), "blob": [rng.randbytes(1000) for _ in range(8000)]})
        self.write(table, row_group_size=2000)
        data, sizes = (self.folder / "in.parquet").read_bytes(), []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
                body = data[int(first) : int(last or len(data)) + 1]
                sizes.append(len(body))
                self.send_response(206)
                self.send_header("Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{len(data)}")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("ETag", '"1"')
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(body)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                url = f"http://127.0.0.1:{server.server_port}/in.parquet"
                lines = self.mapper_lines(input=url, columns=["id"], split_size="4MiB")
            finally:
                server.shutdown()
        self.assertEqual(lines, [str(i) for i in range(8000)])
        self.assertLessEqual(len(sizes), 12, sizes)
        # Planning opens the whole file once, and hangs up after its first bytes.
        self.assertLess(sum(sorted(sizes)[:-1]), len(data) / 10, sizes)

    def test_damage_names_the_file_and_row_group(self) -> None:
        self.write(mixed_table(300), row_group_size=100, write_page_checksum=True, compression="none")
        path = self.folder / "in.parquet"
        chunk = pq.read_metadata(path).row_group(2).column(4)
        data = bytearray(path.read_bytes())
        data[chunk.data_page_offset - 10] ^= 1
        path.write_bytes(data)
        stderr = self.fail_job(input="in.parquet", mapper="cat", skip_bad_lines=5)
        self.assertRegex(stderr, r'in\.parquet is damaged in row group 2: column "double".*checksum')
        self.assertEqual(len(self.mapper_lines(input="in.parquet", columns=["text"])), 300)
        path.write_bytes(data[:-100])
        self.assertRegex(self.fail_job(input="in.parquet", mapper="cat"), r"in\.parquet .*truncated")
