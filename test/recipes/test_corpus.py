"""The corpus recipe, against brute-force Jaccard similarity, and with the library datasets as its reader."""

from __future__ import annotations

import gzip
import itertools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import networkx
import pyarrow
import pyarrow.parquet
from harness import RecipeTest, spread

Document = dict[str, str]


def prose(rng: random.Random, count: int) -> list[str]:
    return ["the", "and"] + ["".join(rng.choices("abcdefghij", k=rng.randint(3, 8))) for _ in range(count - 2)]


def jaccard(one: set[tuple[str, ...]], other: set[tuple[str, ...]]) -> float:
    return len(one & other) / len(one | other)


def shingles(text: str) -> set[tuple[str, ...]]:
    words = text.split()
    return {tuple(words[start : start + 5]) for start in range(len(words) - 4)}


def read(folder: Path) -> list[Document]:
    return [json.loads(line) for part in sorted(folder.glob("part-*")) for line in part.read_bytes().splitlines()]


def verdicts(output: Path, key: str = "id") -> dict[str, str]:
    folders = [output / "train", *output.glob("rejects/*")]
    pairs = [(document[key], folder.name) for folder in folders for document in read(folder)]
    assert len(pairs) == len(dict(pairs)), "a document is in the output twice"
    return dict(pairs)


def warc_record(kind: str, url: str, content_type: str, block: bytes) -> bytes:
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2026-01-02T03:04:05Z\r\n"
    head += f"Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    return gzip.compress(head.encode() + block + b"\r\n\r\n")


def response(url: str, headers: str, body: bytes, status: str = "200 OK") -> bytes:
    block = f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body
    return warc_record("response", url, "application/http; msgtype=response", block)


class CorpusTest(RecipeTest):
    def write(self, texts: dict[str, str]) -> Path:
        path = self.folder / "documents.jsonl"
        path.write_text("".join(json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items()))
        return path

    def test_clusters_are_those_of_brute_force(self) -> None:
        """Neighbours in a chain are over 0.93 alike, though its ends share nothing. Cousins are under 0.2 alike."""
        rng, texts = random.Random(1), {}
        for family in range(25):
            words = prose(rng, 700)
            for member in range(90 if family == 0 else rng.randint(1, 4)):
                texts[f"{family}.{member}"] = " ".join(["the", "and", *words[2 + 3 * member :][:150]])
            texts[f"{family}.cousin"] = " ".join(words[:40] + prose(rng, 110))
        texts |= {f"{name}.copy": texts[name] for name in rng.sample(sorted(texts), 15)}
        sets = {name: shingles(text) for name, text in texts.items()}
        graph = networkx.Graph(
            [(a, b) for a, b in itertools.combinations(sets, 2) if jaccard(sets[a], sets[b]) >= 0.72]
        )
        graph.add_nodes_from(texts)

        output = self.run_recipe("corpus", self.write(texts), keep="id")
        clusters = {document["hash"]: {document["id"]} for document in read(output / "train")}
        for document in read(output / "rejects/near_duplicate") + read(output / "rejects/exact_duplicate"):
            clusters[document["duplicate_of"]].add(document["id"])
        self.assertCountEqual(clusters.values(), networkx.connected_components(graph))
        copies = [name for name, verdict in verdicts(output).items() if verdict == "exact_duplicate"]
        self.assertCountEqual(copies, [name for name in texts if name.endswith("copy")])

    def test_pairs_are_found_as_often_as_minhash_promises(self) -> None:
        texts: dict[str, str] = {}
        rng, expected = random.Random(2), dict.fromkeys((90, 150, 178), 0.0)
        for shared, pair in itertools.product(expected, range(150)):
            words = prose(rng, 200)
            one, other = " ".join(words), " ".join(words[:shared] + prose(rng, 200 - shared))
            texts |= {f"{shared}.{pair}.a": one, f"{shared}.{pair}.b": other}
            expected[shared] += 1 - (1 - jaccard(shingles(one), shingles(other)) ** 8) ** 14
        removed = read(self.run_recipe("corpus", self.write(texts), keep="id") / "rejects/near_duplicate")
        for shared, mean in expected.items():
            found = sum(document["id"].startswith(f"{shared}.") for document in removed)
            self.assertLessEqual(abs(found - mean), 1 + 3 * (mean * (1 - mean / 150)) ** 0.5, (shared, found, mean))

    def test_each_reject_is_kept_under_its_reason(self) -> None:
        words = prose(random.Random(3), 80)
        texts = {
            "train": " ".join(words) + ' \t"größe"\\ \u2028 \x00 \ud800',
            "no_text": " ",
            "too_short": " ".join(words[:49] + ["-"] * 5),
            "too_long": " ".join(words * 3),
            "word_length": " ".join(word * 3 for word in words),
            "symbols": " #".join(words),
            "bullets": "\n• ".join(["", *words]),
            "ellipses": " ".join(words) + "…\nand more",
            "few_letters": " ".join(words + ["12"] * 21),
            "few_stop_words": " ".join(words[1:]),
        }
        output = self.run_recipe("corpus", self.write(texts), keep="id", max_words=200)
        self.assertEqual(verdicts(output), {name: name for name in texts})
        self.assertEqual(read(output / "train")[0]["text"], texts["train"].replace("\ud800", "?"))

    def test_shards_are_even_shuffled_and_the_same_in_any_tasks(self) -> None:
        rng = random.Random(4)
        texts = {f"{number:03}": " ".join(prose(rng, rng.randint(50, 300))) for number in range(300)}
        output = self.run_recipe("corpus", self.write(texts), keep="id", shards=7)
        shards = [part.read_bytes() for part in sorted(output.glob("train/*"))]
        self.assertEqual(len(shards), 7)
        longest = max(len(line) for shard in shards for line in shard.splitlines())
        self.assertLess(max(map(len, shards)) - min(map(len, shards)), 2 * longest)
        order = [document["id"] for document in read(output / "train")]
        self.assertCountEqual(order, texts)
        self.assertAlmostEqual(sum(a < b for a, b in zip(order, order[1:])), 150, delta=25)
        spread(self.init("corpus"), 150_000)
        again = self.run_recipe("corpus", self.write(texts), keep="id", shards=7)
        self.assertEqual([part.read_bytes() for part in sorted(again.glob("train/*"))], shards)

    def test_web_archives(self) -> None:
        rng = random.Random(5)
        first, second, third = (" ".join(prose(rng, 60)) for _ in range(3))
        page = "<html><head><title>T</title><style>p {}</style></head><body><nav><ul><li>Home</ul></nav><![endif>"
        page += f"<h1>Caf\xe9 &amp; <b>b</b>ar</h1><script>x('<p>')</script><p>{first}\n<footer>(c)</footer>"
        packed = gzip.compress(page.encode("latin-1"))
        chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
        headers = "content-type: text/html; charset=iso-8859-1\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"
        (self.folder / "crawl").mkdir()
        (self.folder / "crawl/a.warc.gz").write_bytes(
            warc_record("warcinfo", "", "application/warc-fields", b"software: test\r\n")
            + warc_record("request", "http://a/", "application/http; msgtype=request", b"GET / HTTP/1.1\r\n\r\n")
            + response("http://a/", headers, chunked)
            + response("http://gone/", "Content-Type: text/html", third.encode(), "404 Not Found")
            + response("http://image/", "Content-Type: image/png", b"\x89PNG\r\n\x1a\n\xff\x00")
        )
        (self.folder / "crawl/b.warc.wet.gz").write_bytes(
            warc_record("conversion", "http://b/", "text/plain", second.encode())
        )
        output = self.run_recipe("corpus", Path("crawl"), input_format="warc", keep="url")
        wanted = {
            "http://a/": "train",
            "http://b/": "train",
            "http://gone/": "http_status",
            "http://image/": "not_text",
        }
        self.assertEqual(verdicts(output, "url"), wanted)
        self.assertCountEqual(
            [document["text"] for document in read(output / "train")], [f"Café & bar\n{first}", second]
        )

    def test_datasets_loads_the_shards_and_nothing_else(self) -> None:
        rng = random.Random(6)
        texts = [" ".join(prose(rng, 60)) for _ in range(20)]
        rows = [{"page": {"body": text, "lang": None}, "n": n} for n, text in enumerate([*texts, *texts, "short"])]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), self.folder / "pages.parquet")
        as_json = self.run_recipe("corpus", Path("pages.parquet"), text="page.body", keep="n", compress="gzip")
        as_parquet = self.run_recipe("corpus", Path("pages.parquet"), text="page.body", keep="n", format="parquet")
        script = (
            "import json, sys; from datasets import load_dataset as load; a, b = sys.argv[1:]\n"
            "for loaded in load(a), load('json', data_dir=a), load(b), load('parquet', data_dir=b):\n"
            "    print(json.dumps({name: sorted(zip(split['n'], split['text'])) for name, split in loaded.items()}))"
        )
        offline = os.environ | {"HF_HOME": str(self.folder / "hf"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
        loaded = subprocess.run([sys.executable, "-c", script, as_json, as_parquet], env=offline, capture_output=True)
        self.assertEqual(loaded.returncode, 0, loaded.stderr.decode())
        wanted = {"train": sorted([str(n), text] for n, text in enumerate(texts))}
        self.assertEqual([json.loads(line) for line in loaded.stdout.splitlines()], [wanted] * 4)

    def test_mistakes_are_named(self) -> None:
        self.try_once("corpus")
        self.assertIn('column "body" is missing', self.refuse("corpus", None, text="body"))
        self.assertIn('column "link" is missing', self.refuse("corpus", None, keep="link"))
        self.assertIn("input_format=warc", self.refuse("corpus", self.init("corpus").parent / "input/crawl.warc"))
        self.assertIn("every document was rejected (9 too_short)", self.refuse("corpus", None, min_words=500))
        (self.folder / "a.wat.gz").write_bytes(warc_record("metadata", "http://a/", "application/json", b"{}"))
        self.assertIn("has no documents", self.refuse("corpus", Path("a.wat.gz"), input_format="warc"))
