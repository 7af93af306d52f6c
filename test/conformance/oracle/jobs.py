"""Random Streaming jobs whose result Hadoop's rules decide.

Nothing here depends on the order of a key's values, on how often a combiner runs, or on a defect
that Sluice does not copy (see ../README.md).
"""

from __future__ import annotations

from random import Random

from builder import LIB, NUMBERS, SEPARATORS, TEXT, WORDS, Job
from mixed import mixtures, shipments, typed


def separators(job: Job) -> None:
    """Where keys end, on every side of every command."""
    separator = job.rng.choice(SEPARATORS)
    job.input(lambda: job.text(job.rows(separator, range(1, 5))))
    job.define("stream.map.output.field.separator", separator)
    for name in "stream.reduce.input", "stream.reduce.output":
        job.maybe(0.4, f"{name}.field.separator", separator, *SEPARATORS)
    for side in "map", "reduce":
        job.maybe(0.5, f"stream.num.{side}.output.key.fields", 0, 1, 2, 3)
    job.options += ["-mapper", "cat", *job.rng.choice([["-reducer", "cat"], ["-reducer", "sort"], []])]
    if job.reducers(0, 1, 2, 3, 7) == 0:
        job.compare = "all-lines"
    job.output_settings()


def key_spec(job: Job, fields: int) -> str:
    start, end = job.rng.randint(1, fields), job.rng.randint(1, fields + 1)
    first = f"{start}.{job.rng.randint(1, 3)}" if job.chance(0.3) else f"{start}"
    last = f",{max(start, end)}.{job.rng.randint(0, 4)}" if job.chance(0.3) else f",{max(start, end)}"
    return f"-k{job.rng.choice(['', '', ' '])}{first}{last if job.chance(0.8) else ''}"


def partitions(job: Job) -> None:
    """KeyFieldBasedPartitioner."""
    separator = job.rng.choice("\t,.:")
    job.input(lambda: job.text(job.rows(separator, range(1, 6))))
    job.define("stream.map.output.field.separator", separator)
    job.define("stream.num.map.output.key.fields", job.rng.randint(1, 4))
    job.maybe(0.85, "mapreduce.map.output.key.field.separator", separator)
    specs = " ".join(key_spec(job, 4) for _ in range(job.rng.randint(1, 3)))
    job.maybe(0.85, "mapreduce.partition.keypartitioner.options", specs, specs, specs, "-n", "junk")
    job.maybe(0.15, "num.key.fields.for.partition", 0, 1, 2)
    job.options += ["-mapper", "cat", "-reducer", "cat", "-partitioner", LIB + "KeyFieldBasedPartitioner"]
    job.reducers(2, 3, 5, 8)


def orders(job: Job) -> None:
    """KeyFieldBasedComparator, over keys of a word, a number, a word and a number."""
    separator, words = job.rng.choice("\t,:"), [b"abcd", b"abce", b"Bxyz", "éa→".encode(), b"\xffbcd", b"zz zz"]

    def row() -> bytes:
        return separator.encode().join(job.rng.choice(pool) for pool in (words, NUMBERS, words, NUMBERS))

    def spec() -> str:
        if job.chance(0.5):
            number = job.rng.choice([2, 4])
            return f"-k{number},{number}{job.rng.choice(['n', 'nr', 'rn', 'r'])}"
        start = job.rng.choice([1, 3])
        return job.rng.choice([f"-k{start}.2,{start}.3", f"-k{start},{start}", f"-k{start}", "-k1,2"]) + job.rng.choice(
            ["", "r"]
        )

    job.input(lambda: job.text([row() for _ in range(30)]))
    job.define("stream.num.map.output.key.fields", 4)
    job.define("mapreduce.map.output.key.field.separator", separator)
    job.define("mapreduce.job.output.key.comparator.class", LIB + "KeyFieldBasedComparator")
    specs = [job.rng.choice(["", "", "-r", "-rn"]), *(spec() for _ in range(job.rng.randint(0, 3))), "-k1"]
    job.define("mapreduce.partition.keycomparator.options", " ".join(specs))
    job.options += ["-mapper", "cat", *job.rng.choice([["-reducer", "cat"], ["-reducer", "uniq -c"], []])]
    job.reducers(1, 1, 3)
    job.compare = "bytes"


def splits(job: Job) -> None:
    """Which task gets which records, in each input format."""
    kind = job.rng.choice(["text", "text", "delimited", "pairs", "nline", "combine"])
    delimiter = job.rng.choice(["<>", ";", "\n\n", "→"]) if kind == "delimited" else ""

    def make() -> bytes:
        rows = job.rows(job.rng.choice("\t,→"), range(4))
        return delimiter.encode().join(rows) if delimiter else job.text(rows)

    job.input(make, suffixes=("",) if kind == "nline" else ("", "", "", ".gz"))
    if job.chance(0.7):
        job.define("fs.local.block.size", job.rng.choice([17, 32, 64, 100]))
    elif kind in ("text", "delimited", "pairs"):  # Hadoop keeps the end of a long line that crosses a boundary.
        job.maybe(0.5, "mapreduce.input.linerecordreader.line.maxlength", 5, 12)
    job.maybe(0.2, "mapreduce.input.fileinputformat.split.minsize", 25, 90)
    job.maybe(0.3, "stream.map.input.ignoreKey", "true", "false")
    job.maybe(0.2, "stream.map.input.field.separator", *SEPARATORS)
    if delimiter:
        job.define("textinputformat.record.delimiter", delimiter)
    if kind == "pairs":
        job.options += ["-inputformat", "KeyValueTextInputFormat"]
        job.maybe(0.7, "mapreduce.input.keyvaluelinerecordreader.key.value.separator", ",", ",x", "→", "é")
    if kind == "nline":
        job.options += ["-inputformat", LIB + "NLineInputFormat"]
        job.define("mapreduce.input.lineinputformat.linespermap", job.rng.choice([3, 7, 50]))
    if kind == "combine":
        job.options += ["-inputformat", LIB + "CombineTextInputFormat", "-mapper", "cat"]
        job.maybe(0.6, "mapreduce.input.fileinputformat.split.maxsize", 40, 300)
    else:
        job.options += ["-mapper", job.script(job.rng.choice(["hex.sh", "split.sh"]))]


def part_numbers(job: Job) -> None:
    """A map-only job's parts, byte for byte."""
    job.input(lambda: job.text(job.rows("\t", range(4))), most=1, suffixes=("", "", ".gz"))
    job.maybe(0.7, "fs.local.block.size", 30, 64, 150)
    job.options += [*job.rng.choice([["-mapper", "cat"], ["-mapper", "wc -c"], []]), "-reducer", "NONE"]
    job.output_settings()
    job.compare = "bytes"


def spans(job: Job) -> None:
    """StreamXmlRecordReader."""
    pieces = [b"<a>", b"</a>", b"<a>", b"</a>", b"<", b"</", b"<b>", b"text", b"\n", b"\t", "é".encode()]
    if job.chance(0.4):  # Where a split starts inside a span, Hadoop would read a nested one again.
        job.define("fs.local.block.size", job.rng.choice([40, 90]))
        job.input(
            lambda: b"".join(b"<a>%b</a>%b" % (*job.rng.choices(pieces[6:], k=2),) for _ in range(20)), suffixes=("",)
        )
    else:
        job.input(lambda: b"".join(job.rng.choices(pieces, k=60)), suffixes=("",))
    job.options += ["-inputreader", "StreamXmlRecordReader,begin=<a>,end=</a>", "-mapper", job.script("hex.sh")]


def aggregates(job: Job) -> None:
    """-reducer aggregate. Doubles are exact in binary, so that the order of adding is no matter."""
    longs = [b"1", b"-5", b"+7", b"007", b"9223372036854775807", *([b"1.0", b" 1"] if job.chance(0.1) else [])]
    doubles = [
        b"1",
        b"0.25",
        b" -2.5 ",
        b"1e7",
        b"3f",
        b".5",
        b"0x1p-12",
        *([b"NaN", b"-Infinity"] if job.chance(0.2) else []),
    ]
    counted = [word + b"\t3" for word in WORDS[:5]]
    kinds = {
        b"LongValueSum": longs, b"longvaluemax": longs, b"LongValueMin": longs, b"DoubleValueSum": doubles,
        b"StringValueMax": WORDS, b"STRINGVALUEMIN": WORDS, b"UniqValueCount": WORDS,
        b"ValueHistogram": WORDS + counted,
    }  # fmt: skip

    def row() -> bytes:
        kind = job.rng.choice(list(kinds))
        return kind + b":" + job.rng.choice([b"a", b"b:c", b"", b"\xff"]) + b"\t" + job.rng.choice(kinds[kind])

    job.input(lambda: job.text([row() for _ in range(80)]))
    if job.chance(0.3):
        job.options += ["-partitioner", LIB + "KeyFieldBasedPartitioner", "-combiner", "false"]
        job.define("mapreduce.partition.keypartitioner.options", "-k1.1,1.4")
    if job.chance(0.2):
        job.define("mapreduce.job.output.key.comparator.class", LIB + "KeyFieldBasedComparator")
        job.define("mapreduce.partition.keycomparator.options", "-r")
    job.maybe(0.3, "aggregate.max.num.unique.values", 0, 1, 2)
    job.options += ["-mapper", "cat", "-reducer", job.rng.choice(["aggregate", "Aggregate"])]
    job.reducers(1, 2, 5)
    job.output_settings()
    job.compare = "bytes"


def selections(job: Job) -> None:
    """FieldSelectionMapReduce."""
    separator = job.rng.choice(["\t", "\t", ",", ",", "::", "|", "[,;]"])

    def spec() -> str:
        items = ["0", "1", "3", "9", "1-2", "-1", "2-", "0-"]
        return ":".join(",".join(job.rng.choices(items, k=job.rng.randint(0, 3))) for _ in range(2))

    job.input(lambda: job.text(job.rows(separator, range(1, 6), [word for word in WORDS if word != "😀".encode()])))
    job.define("mapreduce.fieldsel.data.field.separator", separator)
    job.define("mapreduce.map.output.key.class", TEXT)
    job.maybe(0.9, "mapreduce.fieldsel.map.output.key.value.fields.spec", spec())
    job.define("mapreduce.fieldsel.reduce.output.key.value.fields.spec", job.rng.choice([f"1,{spec()}", f"{spec()},0"]))
    selection = LIB + "FieldSelectionMapReduce"
    job.options += [
        "-mapper",
        job.rng.choice([selection, selection, "cat"]),
        "-reducer",
        job.rng.choice([selection, "cat"]),
    ]
    if job.chance(0.2):
        job.options += ["-inputformat", "KeyValueTextInputFormat"]
    if job.reducers(0, 1, 3) == 0:
        job.compare = "all-lines"


def framings(job: Job) -> None:
    """-io, and the identity classes."""
    job.input(lambda: job.text(job.rows("\t", range(3))), most=1)
    kinds = ["text", "keyonlytext", "rawbytes", "typedbytes"]
    if job.chance(0.2):
        job.options += ["-mapper", LIB + "IdentityMapper", "-reducer", LIB + "IdentityReducer"]
    elif job.chance(0.3):
        job.options += ["-io", job.rng.choice([*kinds, "RawBytes", "other"]), "-mapper", "cat", "-reducer", "cat"]
    else:
        for side in "map", "reduce":
            kind = job.rng.choice(kinds)
            job.define(f"stream.{side}.input", kind)
            job.define(f"stream.{side}.output", job.rng.choice(kinds[:2]) if kind in kinds[:2] else kind)
        job.options += ["-mapper", "cat", *job.rng.choice([["-reducer", "cat"], ["-reducer", "cat"], []])]
    if job.chance(0.3):
        job.options += ["-inputformat", "KeyValueTextInputFormat"]
        job.define("mapreduce.job.output.key.class", TEXT)
    if job.chance(0.3):
        job.options += ["-partitioner", LIB + "KeyFieldBasedPartitioner"]
    job.reducers(0, 1, 3)


def commands(job: Job) -> None:
    """Words, variables, counters and exit statuses."""
    job.input(lambda: job.text(job.rows("\t", range(3))), most=2)
    kind = job.rng.choice(["args.sh", "vars.sh", "count.sh", "exit"])
    if kind == "args.sh":
        rest = "".join(job.rng.choices(["a", "b c", " ", "'", '"', "$X", "\\", "\t", "*", "é"], k=12))
    elif kind == "vars.sh":
        job.define("my.a-b", job.rng.choice(["x y", "${my.c}/${user.name}", "${none}${my.c}", "", "a=b"]))
        job.define("my.c", job.rng.choice(["1", "${env.HOME}", "${env.NO_SUCH:-else}", "${mapred.reduce.tasks}"]))
        job.maybe(0.2, "stream.jobconf.truncate.limit", 3)
        job.options += [
            "-cmdenv",
            job.rng.choice(["A=1", "A=${my.c}", "my_c=over", "A=", "A", "A=${mapred.task.timeout}"]),
        ]
        rest = "A my_a_b my_c mapreduce_job_reduces mapred_reduce_tasks mapreduce_job_maps HADOOP_ROOT_LOGGER"
    else:
        rest = " ".join(job.rng.choices(["g", "h.i", "'j k'", "1", "-4", "+2", "x" * 70, "y" * 140, "5,"], k=3))
    command = f"sh -c 'cat; exit {job.rng.randint(0, 2)}'" if kind == "exit" else f"{job.script(kind)} {rest}"
    job.maybe(0.4, "stream.non.zero.exit.is.failure", "false")
    job.options += ["-mapper", job.rng.choice(["cat", command]), "-reducer", command]
    job.reducers(1, 4, 9)


def sums(job: Job) -> None:
    """A combiner that may run any number of times."""
    job.input(lambda: job.text([word + b"\t1" for word in job.rng.choices(WORDS[:12], k=200)]))
    job.files["job/sum.awk"] = (
        b'BEGIN { FS = OFS = "\\t" } { n[$1] += $2 } END { for (k in n) print k, n[k] | "sort" }\n'
    )
    job.options += [
        "-file",
        "job/sum.awk",
        "-mapper",
        "cat",
        "-combiner",
        "awk -f sum.awk",
        "-reducer",
        "awk -f sum.awk",
    ]
    job.maybe(0.5, "fs.local.block.size", 200, 500)
    job.reducers(1, 2, 6)
    job.output_settings()
    job.compare = "bytes"


def listings(job: Job) -> None:
    """Which files -input means."""
    names = ["d/a.txt", "d/b.csv", "d/_skip", "d/.dot", "d/sub/c.txt", "e/a1", "e/a2", "e/_tmp/x", "e/b1", "top"]
    job.files.update({name: f"{name}\n".encode() for name in names})
    patterns = [
        "d",
        "e",
        "e/",
        "./top",
        "d/*.txt",
        "d/*",
        "{d,e}/a*",
        "e/[ab]1",
        "e/[^a]?",
        "e/a{1,2}",
        "?/**",
        "d/sub/..",
        "none*",
        "e/\\a1",
    ]
    for _ in range(job.rng.randint(1, 2)):
        job.options += ["-input", ",".join(job.rng.choices(patterns, k=job.rng.randint(1, 2)))]
    job.maybe(0.4, "mapreduce.input.fileinputformat.input.dir.recursive", "true")
    job.maybe(0.4, "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", "true")
    job.options += ["-mapper", "cat"]


KINDS = [
    separators,
    partitions,
    orders,
    splits,
    splits,
    part_numbers,
    spans,
    aggregates,
    selections,
    framings,
    commands,
    sums,
    listings,
]
KINDS += [shipments, typed, mixtures, mixtures, mixtures]


def make(seed: int) -> Job:
    job = Job(Random(seed))
    KINDS[seed % len(KINDS)](job)
    return job
