"""Embeds the texts of a Parquet data set with MiniLM, on a Ray cluster on this machine.

    python examples/embed_parquet.py embedded --input texts.parquet --column text

Without --input it makes up some sentences. For a real cluster, replace `local_cluster` with
`ray.init()`: nothing else here depends on where the actors run.
"""

import argparse
import itertools
import time
from pathlib import Path

from local_cluster import local_cluster

# isort: split
import ray.data
from demo import QUERY, SENTENCES, fetch_minilm, pool, tokenize
from ridgeline.ray import Batch, Predictor, SharedModel
from tokenizers import Tokenizer


class Embedder(Predictor):
    """Adds the column "embedding"."""

    def __init__(self, model: SharedModel, tokenizer: Tokenizer, column: str) -> None:
        super().__init__(model)
        self.tokenizer = tokenizer
        self.column = column

    def preprocess(self, batch: Batch) -> Batch:
        return tokenize(self.tokenizer, [text or "" for text in batch[self.column]])

    def postprocess(self, batch: Batch, inputs: Batch, outputs: Batch) -> Batch:
        return {**batch, "embedding": pool(outputs["last_hidden_state"], inputs["attention_mask"])}


def sample_texts(rows: int) -> list[str]:
    sentences = itertools.cycle([QUERY, *SENTENCES])
    return [f"Note {row}{', again' * (row % 4)}: {next(sentences)}" for row in range(rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="a new folder for the Parquet files")
    parser.add_argument("--input", type=Path, help="a Parquet file, or a folder of them")
    parser.add_argument("--column", default="text", help="the column of the texts")
    parser.add_argument("--rows", type=int, default=2000, help="how many to make up")
    parser.add_argument("--actors", type=int, default=2, help="each is a node with one CPU")
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists already; name a new folder")
    if arguments.input and not arguments.input.exists():
        parser.error(f"there is no {arguments.input}")

    path, tokenizer = fetch_minilm()
    # The first node has a CPU to spare, for reading and writing.
    with local_cluster([2] + [1] * (arguments.actors - 1)):
        start = time.perf_counter()
        if arguments.input:
            texts = ray.data.read_parquet(str(arguments.input.resolve()))
        else:
            texts = ray.data.from_items(
                [{arguments.column: t} for t in sample_texts(arguments.rows)]
            )
        if arguments.column not in texts.columns():
            parser.error(f"there is no column '{arguments.column}'; use one of {texts.columns()}")
        rows = texts.count()
        # An actor takes a whole block at a time, and a file of short texts is read as one.
        embedded = texts.repartition(target_num_rows_per_block=256).map_batches(
            Embedder,
            fn_constructor_args=(SharedModel(path), tokenizer, arguments.column),
            batch_size=64,
            num_cpus=1,
            compute=ray.data.ActorPoolStrategy(size=arguments.actors),
        )
        embedded.write_parquet(str(arguments.output.resolve()))  # Ray Data shows the progress.
        seconds = time.perf_counter() - start
    print(f"Embedded {rows:,} rows into {arguments.output} in {seconds:.1f} s")


if __name__ == "__main__":
    main()
