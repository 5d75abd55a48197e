"""The peer of search.rs: an exact scan of vectors that are already in memory, with no text and no store.

The vectors are random, since a scan's time does not depend on their values.
"""

import resource
import statistics
import time

import numpy as np
from numpy.typing import NDArray

SIZES = (10_000, 100_000)
DIMENSIONS = 384
QUERIES = 200
TOP = 10


def search(vectors: NDArray[np.float32], query: NDArray[np.float32]) -> NDArray[np.intp]:
    scores = vectors @ query
    best = np.argpartition(scores, -TOP)[-TOP:]
    return best[np.argsort(-scores[best])]


def main() -> None:
    random = np.random.default_rng(6)
    for size in SIZES:
        vectors = random.random((size, DIMENSIONS), dtype=np.float32)
        times: list[float] = []
        for _ in range(QUERIES):
            query = random.random(DIMENSIONS, dtype=np.float32)
            started = time.perf_counter()
            search(vectors, query)
            times.append((time.perf_counter() - started) * 1e3)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        median = statistics.median(times)
        print(f"{size} passages: {min(times):.2f} ms at best, {median:.2f} ms at the median; peak memory {peak} MiB")


if __name__ == "__main__":
    main()
