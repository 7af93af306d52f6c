"""The corpus recipe's work in datatrove: with_datatrove.py INPUT OUTPUT CORES.

Each choice that is left open favours datatrove. It splits words at spaces, as the recipe does, in place of its much
slower spaCy default. It filters and signs in one pass, compresses nothing, forks its workers, and does not shuffle.
"""

# mypy: disable-error-code="import-not-found"
import sys
from collections.abc import Sequence

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.filters import GopherQualityFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.word_tokenizers import WordTokenizer


class SplitAtSpaces(WordTokenizer):  # type: ignore[misc]
    def word_tokenize(self, text: str) -> list[str]:
        return text.split()

    def sent_tokenize(self, text: str) -> list[str]:
        raise NotImplementedError

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        raise NotImplementedError


def main() -> None:
    source, out, cores = sys.argv[1], sys.argv[2], int(sys.argv[3])
    config, words = minhash.MinhashConfig(n_grams=5, num_buckets=14, hashes_per_bucket=8), SplitAtSpaces()

    def writer(folder: str) -> object:
        return JsonlWriter(f"{out}/{folder}", compression=None)

    def stage(name: str, tasks: int, steps: Sequence[object]) -> None:
        logs = f"{out}/logs/{name}"
        LocalPipelineExecutor(steps, tasks, min(cores, tasks), logs, start_method="fork").run()

    quality = GopherQualityFilter(language=words, exclusion_writer=writer("low_quality"))
    sign = minhash.MinhashDedupSignature(f"{out}/signatures", config, language=words)
    stage("sign", cores, [JsonlReader(source), quality, writer("good"), sign])
    stage("pair", config.num_buckets, [minhash.MinhashDedupBuckets(f"{out}/signatures", f"{out}/pairs", config=config)])
    stage("cluster", 1, [minhash.MinhashDedupCluster(f"{out}/pairs", f"{out}/clusters", config)])
    remove = minhash.MinhashDedupFilter(f"{out}/clusters", exclusion_writer=writer("duplicates"))
    stage("remove", cores, [JsonlReader(f"{out}/good"), remove, writer("kept")])


if __name__ == "__main__":
    main()
