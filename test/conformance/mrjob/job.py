"""Groups words by how often they occur: two steps, a combiner and counters."""

from collections.abc import Iterable, Iterator

from mrjob.job import MRJob  # type: ignore[import-not-found]
from mrjob.step import MRStep  # type: ignore[import-not-found]


class WordsByCount(MRJob):  # type: ignore[misc]
    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("text", "lines")
        for word in line.lower().split():
            yield word, 1

    def add(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def invert(self, word: str, counts: Iterable[int]) -> Iterator[tuple[int, str]]:
        self.increment_counter("text", "distinct words")
        yield sum(counts), word

    def gather(self, count: int, words: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        self.increment_counter("result", "counts")
        yield count, sorted(words)

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.invert, jobconf={"mapreduce.job.reduces": 3}),
            MRStep(reducer=self.gather),
        ]


if __name__ == "__main__":
    WordsByCount.run()
