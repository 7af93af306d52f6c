"""Write the small files that seed the damage tests. Run it in this folder with .tools/interop/bin/python.

They have no checksums, and most are not compressed, so that damage reaches the decoders.
"""

from decimal import Decimal

import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.parquet as pq  # type: ignore[import-not-found]

ROWS = range(12)
table = pa.table(
    {
        "n": [i * i - 50 if i % 5 else None for i in ROWS],
        "s": [f"key-{i // 3}" for i in ROWS],
        "b": [i % 3 == 0 for i in ROWS],
        "f": [i / 4 for i in ROWS],
        "d": pa.array([Decimal(i - 5) / 8 for i in ROWS], pa.decimal128(20, 3)),
        "l": [[{"x": j, "y": [j] * j} if j else None for j in range(i % 4)] if i else None for i in ROWS],
        "m": pa.array([[(i, "v")] * (i % 2) for i in ROWS], pa.map_(pa.int32(), pa.string())),
    }
)
small = {"store_schema": False, "write_statistics": False}
pq.write_table(table, "dictionary.parquet", compression="none", **small)
encodings = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "b": "RLE", "f": "BYTE_STREAM_SPLIT"}
encodings |= {"d": "DELTA_BYTE_ARRAY", "m.key_value.value": "DELTA_LENGTH_BYTE_ARRAY"}
options = {"use_dictionary": False, "data_page_version": "2.0", **small}
pq.write_table(table, "encodings.parquet", compression="none", column_encoding=encodings, **options)
codecs = {"n": "snappy", "s": "gzip", "b": "brotli", "f": "lz4", "d": "zstd"}
pq.write_table(table, "codecs.parquet", compression=codecs, use_dictionary=False, **small)
