"""Precision, recall and speed of the pattern detector beside Presidio's. `benches/pii.rs` runs this.

usage: compare.py DETECTOR [SEED [DOCUMENTS]]
"""

import json
import subprocess
import sys
from dataclasses import dataclass

import peer
from corpus import Document, generate
from peer import Hit

# The detector was tuned on seeds 1 and 2.
SEED = 3
DOCUMENTS = 500


@dataclass
class Score:
    right: int = 0
    wrong: int = 0
    found: int = 0
    values: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def precision(self) -> float:
        return self.right / max(self.right + self.wrong, 1)

    def recall(self) -> float:
        return self.found / max(self.values, 1)

    def f1(self) -> float:
        return 2 * self.precision() * self.recall() / (self.precision() + self.recall() or 1)

    def __str__(self) -> str:
        return f"{self.precision():.1%} / {self.recall():.1%}"


def score(documents: list[Document], hits: list[list[Hit]], kind: str, threshold: float = 0) -> Score:
    """A hit is right if it overlaps a value of its type. A value is found if hits cover all its letters and digits."""
    total = Score()
    for document, all_hits in zip(documents, hits, strict=True):
        values = [set(range(start, end)) for own, start, end in document.labels if own == kind]
        spans = [set(range(start, end)) for own, start, end, sure in all_hits if own == kind and sure >= threshold]
        right = sum(any(span & value for value in values) for span in spans)
        found = sum(not any(document.text[at].isalnum() for at in value.difference(*spans)) for value in values)
        total += Score(right, len(spans) - right, found, len(values))
    return total


def main() -> None:
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else SEED
    documents = generate(seed, int(sys.argv[3]) if len(sys.argv) > 3 else DOCUMENTS)
    texts = [document.text for document in documents]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    ours = json.loads(subprocess.check_output([sys.argv[1], "--detect"], input=json.dumps(texts).encode()))
    theirs, whole_seconds = peer.analyze(texts)

    print(f"Seed {seed}: {len(texts)} documents, {megabytes:.2f} MB. Precision / recall:\n")
    print("| type | values | Flow | Presidio, every hit | Presidio, best threshold |\n|---|---|---|---|---|")
    totals = [Score(), Score(), Score()]
    for kind in peer.TYPES.values():
        thresholds = {hit[3] for hits in theirs for hit in hits if hit[0] == kind} | {0}
        best = max((score(documents, theirs, kind, threshold) for threshold in sorted(thresholds)), key=Score.f1)
        row = [score(documents, ours["hits"], kind), score(documents, theirs, kind), best]
        totals = [total + part for total, part in zip(totals, row, strict=True)]
        print(f"| `{kind}` | {best.values} | {' | '.join(map(str, row))} |")
    print(f"| all | {totals[0].values} | {' | '.join(map(str, totals))} |")

    print("\n| detector | MB a second | Flow is faster by |\n|---|---|---|")
    print(f"| Flow | {megabytes / ours['seconds']:.1f} | |")
    for name, seconds in [
        ("Presidio's analyzer, as scored above", whole_seconds),
        ("its recognisers alone, with no spaCy", peer.seconds_alone(texts, peer.default_regions())),
        ("the same, with only US phone numbers", peer.seconds_alone(texts, ("US",))),
        ("the same, with no phone numbers", peer.seconds_alone(texts, ())),
    ]:
        print(f"| {name} | {megabytes / seconds:.3f} | {seconds / ours['seconds']:.0f} times |")
    print(f"\nFlow's first pass, which loads the numbering plans, took {ours['loading'] * 1e3:.0f} ms more.")


if __name__ == "__main__":
    main()
