"""Ranks a few sentences against a query with all-MiniLM-L6-v2, and prints the timing."""

import statistics
import time
from typing import Any

import huggingface_hub as hub
import numpy as np
import ridgeline as rl
import seeded_encoder
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

QUERY = "How can I make my neural network run faster?"
SENTENCES = [
    "The bread needs another ten minutes in the oven.",
    "Fusing operators cuts the inference time of a deep learning model.",
    "She ran faster than anyone else in the marathon.",
    "Smaller batches lower the latency of each prediction.",
    "The office network will be down on Saturday.",
]


def fetch_minilm() -> tuple[str, Tokenizer]:
    """From the hub, or from an earlier download. Raises OSError if there is neither."""
    # A download would retry for a long while, so ask once whether the hub answers at all.
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, "tokenizer.json"), timeout=3)
        offline = False
    except Exception:  # The type depends on the HTTP client inside huggingface_hub.
        offline = True
    model, tokenizer = (
        hub.hf_hub_download(REPOSITORY, file, local_files_only=offline)
        for file in ("onnx/model.onnx", "tokenizer.json")
    )
    return model, Tokenizer.from_file(tokenizer)


def tokenize(tokenizer: Tokenizer, texts: list[str]) -> dict[str, NDArray[Any]]:
    tokenizer.enable_padding()  # To the longest text.
    encodings = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([each.ids for each in encodings], np.int64),
        "attention_mask": np.array([each.attention_mask for each in encodings], np.int64),
        "token_type_ids": np.array([each.type_ids for each in encodings], np.int64),
    }


def pool(tokens: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    """One unit vector for each text: the direction of the mean of its real tokens."""
    sums = (tokens * mask[:, :, None].astype(tokens.dtype)).sum(axis=1)
    embeddings: NDArray[Any] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return embeddings


def embed(session: rl.Session, feed: dict[str, NDArray[Any]]) -> NDArray[Any]:
    return pool(session.run(feed)["last_hidden_state"], feed["attention_mask"])


def median_seconds(session: rl.Session, feed: dict[str, NDArray[Any]], runs: int) -> float:
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(feed)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main() -> None:
    texts = [QUERY, *SENTENCES]
    model: str | bytes
    try:
        model, tokenizer = fetch_minilm()
        label = REPOSITORY
    except OSError:
        print(f"Could not fetch {REPOSITORY} from huggingface.co, so a stand-in runs instead.")
        model, tokenizer = seeded_encoder.build(texts)
        label = "a small seeded encoder (random weights, so the ranking means nothing)"
    feed = tokenize(tokenizer, texts)

    start = time.perf_counter()
    session = rl.Session(model)
    load_seconds = time.perf_counter() - start

    embeddings = embed(session, feed)
    similarities = embeddings[1:] @ embeddings[0]
    print(f"Model: {label}\nQuery: {QUERY}\n")
    for similarity, sentence in sorted(zip(similarities, SENTENCES, strict=True), reverse=True):
        print(f"  {similarity:6.3f}  {sentence}")

    runs = 20
    batch, sequence = feed["input_ids"].shape
    print(
        f"\nLoaded in {load_seconds * 1e3:.0f} ms. Embedded {batch} texts of up to {sequence} "
        f"tokens in {median_seconds(session, feed, runs) * 1e3:.2f} ms (median of {runs} runs)."
    )


if __name__ == "__main__":
    main()
