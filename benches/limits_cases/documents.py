"""Documents, tables and personal data."""

import io
import zipfile
import zlib

from .harness import MIB, Bench, Cases, Outcome, lines, prose
from .stand_in import chat, model

CASES = Cases()
TOO_MANY_CELLS = "more than 2000000 cells"
WORKBOOK_TOO_LARGE = "It unpacks to more than 256 MiB"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def table(bench: Bench, name: str, content: str | bytes) -> Outcome:
    source = "flow main(file: file) -> int { node table: readTable { file: file }, output: len(table.rows) }"
    return bench.run(source, file=bench.write(name, content))


def detecting(bench: Bench, file: str, fields: str = "", resources: str = "") -> Outcome:
    """`detectPii` is the one kind that reads a document with no model."""
    node = f"node found: detectPii {{ file: file, {fields} }}"
    return bench.run(f"{resources}flow main(file: file) -> int {{ {node}, output: len(found.detections) }}", file=file)


def workbook(rows: str, sheets: int = 1, more: dict[str, bytes] | None = None) -> bytes:
    """Each sheet is the same part."""
    listed = lines('<sheet name="s#" sheetId="#" r:id="r1"/>', sheets)
    relation = '<Relationships><Relationship Id="r1" Type="' + OFFICE + '/{}" Target="{}"/></Relationships>'
    parts: dict[str, str | bytes] = {
        "_rels/.rels": relation.format("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relation.format("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        **(more or {}),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return packed.getvalue()


def pdf(pages: int, operations: bytes, drawing: bytes = b"", widths: int = 0) -> bytes:
    """Each page has the same operations, which may use the drawing `/D` and a font `/F` of the page's own."""

    def stream(entries: bytes, content: bytes) -> bytes:
        packed = zlib.compress(content, 1)
        return b"<<%b/Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (entries, len(packed), packed)

    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding/Widths 5 0 R>>"
    page = b"<</Type/Page/Parent 2 0 R/Contents 3 0 R/Resources<</Font<</F%b>>/XObject<</D 4 0 R>>>>>>" % font
    kids = b" ".join(b"%d 0 R" % (6 + n) for n in range(pages))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Count %d/Kids[%b]>>" % (pages, kids)]
    objects += [stream(b"", operations), stream(b"/Subtype/Form", drawing), b"[%b]" % (b"500 " * widths), *[page] * pages]
    file, index = bytearray(b"%PDF-1.4\n"), bytearray(b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1))
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(file))
    return bytes(file + index + trailer)


@CASES.refusal("a file for `readText`", "larger than the limit of 64 MiB")
def _(bench: Bench) -> Outcome:
    return bench.run("flow main(file: file) { node read: readText { file: file } }", file=bench.zeros("a", 65 * MIB))


@CASES.refusal("a document's file", "larger than the limit of 64 MiB")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.zeros("a.pdf", 65 * MIB))


@CASES.refusal("a document's text", "more than 16 MiB of text")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.md", "word " * (4 * MIB)))


@CASES.refusal("headings", "more than 50000 headings")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.html", lines("<h1>Part #</h1>Text", 50_001)))


@CASES.refusal("a PDF's drawing that holds itself", "too complex")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.pdf", pdf(1, b"/D Do", b"/D Do /D Do")))


@CASES.refusal("uses of a PDF's drawing, which each count as 1 KiB", "too complex")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.pdf", pdf(1, b"/D Do " * 600_000)))


@CASES.refusal("a PDF's fonts", "too complex")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.pdf", pdf(5000, b"/F 10 Tf", widths=60_000)))


@CASES.refusal("a table's cells", TOO_MANY_CELLS)
def _(bench: Bench) -> Outcome:
    return table(bench, "a.csv", "a,b,c,d,e,f,g,h,i,j\n" * 1_000_000)


@CASES.refusal("a sparse table's rows times its columns", TOO_MANY_CELLS)
def _(bench: Bench) -> Outcome:
    return table(bench, "a.csv", ",".join(f"c{n}" for n in range(10_000)) + "\n" + "1,2\n" * 10_000)


@CASES.refusal("a long header over many rows", "come to more than 128 MiB")
def _(bench: Bench) -> Outcome:
    return table(bench, "a.csv", "h" * MIB + ",b\n" + "1,2\n" * 200_000)


@CASES.refusal("a workbook, unpacked", WORKBOOK_TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return table(bench, "a.xlsx", workbook("", more={"xl/sharedStrings.xml": bytes(257 * MIB)}))


@CASES.refusal("a workbook's styles", WORKBOOK_TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return table(bench, "a.xlsx", workbook("", more={"xl/styles.xml": bytes(17 * MIB)}))


@CASES.refusal("a workbook's sheets", WORKBOOK_TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return table(bench, "a.xlsx", workbook("", sheets=1001))


@CASES.refusal("detections", "more than 500000 detections")
def _(bench: Bench) -> Outcome:
    return detecting(bench, bench.write("a.txt", "a@b.cc " * (2 * MIB)))


@CASES.refusal("detections of a pattern that matches all over", "more than 500000 detections")
def _(bench: Bench) -> Outcome:
    patterns = ", ".join(f'{{ type: "t{n}", regex: "{"x " * n}x" }}' for n in range(12))
    return detecting(bench, bench.write("a.txt", "x " * (7 * MIB)), f"patterns: [{patterns}]")


@CASES.refusal("chunks for a model", "`maxChunks` is 1000")
def _(bench: Bench) -> Outcome:
    ai = model(bench.stand_in(lambda _: chat("[]")))
    return detecting(bench, bench.write("a.txt", "word " * MIB), 'ai <- ai, mode: "model"', ai)


@CASES.growth("rows of CSV", 5000)
def _(bench: Bench, size: int) -> Outcome:
    return table(bench, "a.csv", "id,name,date,amount\n" + lines('#,"Li, Bo",2026-01-31,#.50', size))


@CASES.growth("rows of a workbook", 3000)
def _(bench: Bench, size: int) -> Outcome:
    row = '<row r="#"><c r="A#" t="inlineStr"><is><t>name</t></is></c><c r="B#"><v>#.5</v></c></row>'
    return table(bench, "a.xlsx", workbook(lines(row, size)))


@CASES.growth("rows mapped and cleaned", 500)
def _(bench: Bench, size: int) -> Outcome:
    source = """flow main(file: file) -> int {
      node table: readTable { file: file }
      node mapped: mapColumns<{ date: string, amount: float }> { ai <- ai, rows: table.rows }
      node each: for row in mapped.rows { node clean: cleanRow { row: row }, output: clean.row }
      output: len(each)
    }"""
    file = bench.write("a.csv", "Date;Amount\n" + lines("31.01.2026;#,50 €", size))
    return bench.run(model(bench.stand_in(lambda _: chat("{}"))) + source, file=file)


@CASES.growth("columns mapped", 1500)
def _(bench: Bench, size: int) -> Outcome:
    source = "flow main(rows: [map<string>]) { node mapped: mapColumns<{ c0: string }> { ai <- ai, rows: rows } }"
    rows = [{f"c{n}": "1" for n in range(size)}] * 3
    return bench.run(model(bench.stand_in(lambda _: chat("{}"))) + source, rows=rows)


@CASES.growth("pages of a PDF", 50)
def _(bench: Bench, size: int) -> Outcome:
    page = b"BT /F 10 Tf 12 TL " + b"(The order was sent late, and our customer asked for a refund.) ' " * 50 + b"ET"
    return detecting(bench, bench.write("a.pdf", pdf(size, page)))


@CASES.growth("sections of HTML", 500)
def _(bench: Bench, size: int) -> Outcome:
    return detecting(bench, bench.write("a.html", lines(f"<div><h2>Part #</h2><p>{prose(90)}<ul><li>one</ul>", size)))


@CASES.growth("lines with personal data, redacted", 1000)
def _(bench: Bench, size: int) -> Outcome:
    text = lines("Zoë wrote from user#@example.com about order # and card 4111 1111 1111 1111.", size)
    source = 'flow main(file: file) { node clean: redactPii { file: file, action: "pseudonymize" } }'
    return bench.run(source, file=bench.write("a.txt", text))


@CASES.growth("words searched for entities", 20_000)
def _(bench: Bench, size: int) -> Outcome:
    reply = chat('{"entities": [{"type": "act", "value": "the", "confidence": 1}]}')
    node = 'node found: extractEntities { ai <- ai, file: file, types: [{ name: "act", description: "An act." }] }'
    source = model(bench.stand_in(lambda _: reply)) + f"flow main(file: file) {{ {node} }}"
    return bench.run(source, file=bench.write("a.txt", "the " + prose(size)))
