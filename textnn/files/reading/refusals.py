"""The messages for a file that cannot be used at all, which say what to give instead."""

from collections.abc import Sequence
from shlex import quote

from textnn.files.paths import ending_of
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_SHOWN = 100  # characters
_TABLE = "Export it as CSV or JSON Lines, with a record for each text"
_FRAME = "Save it as CSV or Parquet, as pandas and R can"
_KINDS = {
    ".ris .bib .nbib .enw .ciw": "a list of references. Export it as CSV, as Zotero can",
    ".pdf": "a PDF. Save its text as a .txt file, as pdftotext does",
    ".doc .docx .docm .odt .rtf .pages .epub": "a document. Save it as plain text, in a .txt file",
    ".ppt .pptx .odp": "a presentation. Save its text as a .txt file",
    ".xlsb .xltx .numbers .fods": "a workbook of another kind. Save it as .xlsx or CSV",
    ".xml .xliff .xlf .tmx .rss": f"XML. {_TABLE}",
    ".yaml .yml": f"YAML. {_TABLE}",
    ".toml .arff .conll .conllu .srt .vtt .sql .mdb .accdb .dbf": f"in another format. {_TABLE}",
    ".arrow .feather .avro .orc .h5 .hdf5 .npy .npz .pkl .pickle": f"a data file. {_FRAME}",
    ".sav .dta .rds .rda .rdata .sas7bdat": f"a statistics program's file. {_FRAME}",
    ".msg .pst .ost .olm": "Outlook's mail. Export it as .eml files or an mbox, as readpst does",
    ".tar .tgz .7z .rar": "an archive. Unpack it, and name the files or the folder",
    ".png .jpg .jpeg .gif .tif .tiff .webp": "an image. Give its text, as OCR reads it",
    ".mp3 .wav .m4a .flac .ogg .mp4": "a recording. Give its transcript",
    ".sqlite .sqlite3": "an SQLite database. Export a table, as in: "
    "sqlite3 -header -csv {path} 'SELECT * FROM my_table' > rows.csv",
}
_ADVICE = {ending: advice for endings, advice in _KINDS.items() for ending in endings.split()}


def refuse_foreign(name: str, path: str) -> None:
    """Stop if the file at `path` holds what the ending of `name` says, and that is foreign."""
    if advice := _ADVICE.get(ending_of(name)):
        raise TextnnError(
            f"textnn does not read {path}, which is {advice.format(path=quote(path))}. If it is "
            f"plain text after all, end its name in .txt or give {Option('input_format')}"
        )


def no_labels(name: str, start: str, first: int = 1) -> TextnnError:
    """The error to raise, showing the first filled line of `start`, which is at line `first`."""
    number = first + start.count("\n", 0, len(start) - len(start.lstrip()))
    line = start.lstrip().partition("\n")[0].strip()
    shown = repr(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")
    return TextnnError(
        f"{name}: no labels were found. Line {number} is {shown}. Labels are read from:"
        "\n  a table with a label column and a text column: TSV, CSV, JSON, Parquet or a workbook"
        "\n  fastText lines, such as '__label__billing I was charged twice'. In a .csv file "
        f"they need {Option('input_format', 'fasttext')}"
        "\n  a folder with a subfolder per label, or a mailbox per label, as in billing.mbox. "
        "For files with a text on each line, such as data/billing/all.txt, give the folder data "
        f"with {Option('input_format', 'text')}"
    )


def lacks_column(source: str, name: str, present: Sequence[str]) -> TextnnError:
    has = f"It has {', '.join(map(repr, present[:30]))}" if present else "Give a table or records"
    return TextnnError(f"{source}: there is no column {name!r}, which the model reads. {has}")
