"""How many of the words that `pdftotext` reads in a folder's PDFs Flow reads too.

    python3 benches/pdf_words.py FOLDER [--flow target/release/flow]

A word is a run of letters and digits, in lower case and in Unicode's form NFKC. It counts as often as both read it in the
same file, in whatever order. A file that Flow refuses counts as no words. Needs `pdftotext`, from poppler-utils.
"""

import argparse
import json
import re
import subprocess
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

# With no detections, `redactPii` gives a document's text as it is, and needs no model.
SOURCE = "flow main(file: file) -> string { node read: redactPii { file: file, detections: [] }, output: read.text }"


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", unicodedata.normalize("NFKC", text).lower()))


def read_by_flow(flow: Path, project: Path, pdf: Path) -> tuple[str, str]:
    """The text, or else why there is none."""
    command = [str(flow), "run", "main.flow", "--set", f"file={pdf}"]
    ended = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    result = json.loads(ended.stdout)
    return (result, "") if ended.returncode == 0 else ("", result["message"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flow", type=Path, default=Path(__file__).parent.parent / "target/release/flow")
    arguments = parser.parse_args()
    expected = found = extra = refused = 0
    print(f"{'words':>7} {'missed':>7} {'extra':>7}  file")
    with tempfile.TemporaryDirectory() as project:
        Path(project, "main.flow").write_text(SOURCE)
        for pdf in sorted(arguments.folder.resolve().rglob("*.pdf")):
            theirs = words(subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=False).stdout)
            text, refusal = read_by_flow(arguments.flow.resolve(), Path(project), pdf)
            ours = words(text)
            print(f"{theirs.total():7} {(theirs - ours).total():7} {(ours - theirs).total():7}  {refusal or pdf.name}")
            expected += theirs.total()
            found += (theirs & ours).total()
            extra += (ours - theirs).total()
            refused += bool(refusal and theirs)
    if not expected:
        raise SystemExit(f"pdftotext reads no words in {arguments.folder}.")
    print(f"Flow reads {found} of {expected} words ({found / expected:.2%}), and {extra} others.")
    print(f"It refuses {refused} files in which pdftotext reads words.")


if __name__ == "__main__":
    main()
