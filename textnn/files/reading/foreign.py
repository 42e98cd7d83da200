"""Formats that textnn knows by their endings but does not read, and what to give it instead."""

from shlex import quote

from textnn.files.paths import ending_of
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_TABLE = "Export it as CSV or JSON Lines, with a record for each text"
_FRAME = "Save it as CSV or Parquet, as pandas and R can"
_KINDS = {
    ".ris .bib .nbib .enw .ciw": "a list of references. Export it as CSV, as Zotero can",
    ".pdf": "a PDF. Save its text as a .txt file, as pdftotext does",
    ".doc .docx .odt .rtf .pages .epub": "a document. Save it as plain text, in a .txt file",
    ".ppt .pptx .odp": "a presentation. Save its text as a .txt file",
    ".xlsb .numbers .fods": "a workbook of another kind. Save it as .xlsx or CSV",
    ".xml .xliff .xlf .tmx .rss": f"XML. {_TABLE}",
    ".yaml .yml": f"YAML. {_TABLE}",
    ".toml .arff .conll .conllu .srt .vtt .sql .mdb .accdb": f"in another format. {_TABLE}",
    ".arrow .feather .avro .orc .h5 .hdf5 .npy .npz .pkl .pickle": f"a data file. {_FRAME}",
    ".sav .dta .rds .rda .rdata .sas7bdat": f"a statistics program's file. {_FRAME}",
    ".msg .pst .ost .olm": "Outlook's mail. Export it as .eml files or an mbox, as readpst does",
    ".tar .tgz .7z .rar": "an archive. Unpack it, and name the files or the folder",
    ".png .jpg .jpeg .gif .tif .tiff .webp": "an image. Give its text, as OCR reads it",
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
