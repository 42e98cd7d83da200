"""Mailboxes as mail programs keep them: their separators, deleted mails, names and headers."""

import json
import mailbox
from pathlib import Path
from unittest.mock import patch

import pytest
from conftest import label_rows

from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.errors import TextnnError

ENVELOPE = "From ann Mon Jan  1 00:00:00 2024"
SKIPPED_ONE = "Skipped 1 mail marked as deleted or moved"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mail(body, *headers, envelope=ENVELOPE):
    lines = [envelope, *headers, "From: a@example.com", "To: b@example.com", "Date: today"]
    return "\n".join(filter(None, lines)) + f"\n\n{body}\n\n"


def save(name, *contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes("".join(contents).encode())
    return name


def texts(*paths, **options):
    notes = []
    with Reader(ReadOptions(**options), notes.append) as reader:
        found = [text for batch in reader.texts(paths) for text in batch.texts]
    return found, notes


def labels(*paths, **options):
    batches = Reader(ReadOptions(), print).labelled(paths, LabelOptions(**options))
    return {text: "+".join(own or ()) for own, text in label_rows(batches, LabelOptions(**options))}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["Inbox", "Inbox.mbox"])
@pytest.mark.parametrize("envelope", ["From ", "From - ", "From Ann Lee, 1 January", ENVELOPE])
def test_a_mail_starts_at_any_from_line_that_headers_follow(envelope, name, end):
    bodies = ["one", "a\nFrom me\nhttp://example.com\n\nFrom \nNote: none", "three"]
    box = "".join(mail(x, "Status: RO", "Odd: a\n b", envelope=envelope) for x in bodies)
    with patch("textnn.files.reading.source._READ_SIZE", 7):
        assert texts(save(name, box.replace("\n", end))) == (bodies, [])


def test_mail_is_recognised_with_few_headers_or_very_long_ones():
    assert texts(save("Inbox", "From \nTo: a\nDate: today\n\nhello\n" * 2))[0] == ["hello"] * 2
    assert texts(save("one", mail("hello", "Cc: " + "a@b, " * 100_000, envelope="")))[0] == [
        "hello"
    ]


@pytest.mark.parametrize(
    ("header", "is_deleted"),
    [
        ("X-Mozilla-Status: 0009", True),
        ("X-Mozilla-Status: 101b", True),
        ("X-Mozilla-Status2: 00200000", True),
        ("X-Status: AD", True),
        ("X-Mozilla-Status: 8085", False),
        ("X-Mozilla-Status2: 10c00008", False),
        ("X-Status: Delivered", False),
    ],
)
def test_a_mailboxs_deleted_mails_are_skipped_and_counted(header, is_deleted):
    quoting = f"it said\n{header}\nthere"
    expected = ([quoting], [SKIPPED_ONE]) if is_deleted else ([quoting, "marked"], [])
    assert texts(save("Inbox", mail(quoting), mail("marked", header))) == expected


@pytest.mark.parametrize("envelope", [ENVELOPE, ""])
def test_a_mail_on_its_own_is_answered_even_if_deleted(cli, model_path, envelope):
    one = mail("I was charged twice", "X-Mozilla-Status: 0009", envelope=envelope)
    assert texts(save("one", one)) == (["I was charged twice"], [])
    assert cli("predict", "-m", model_path, input=one).stdout.startswith("billing\t")


def test_a_maildirs_trashed_mails_and_folder_names(cli, model_path):
    names = {"Entw&APw-rfe": "Entwürfe", "R&-D.&ZeVnLIqe-": "R&D/日本語", "Q&A-list": "Q&A-list"}
    for name, shown in names.items():
        mailbox.Maildir("Maildir").add_folder(name)
        save(f"Maildir/.{name}/cur/1.T:2,S", mail(shown, envelope=""))
    moved = save("Maildir/cur/2.host:2,ST", mail("Entwürfe", envelope=""))
    assert labels("Maildir") == {shown: shown for shown in names.values()}
    assert labels("Maildir/.Entw&APw-rfe") == {"Entwürfe": "Entwürfe"}
    assert texts("Maildir")[1] == [SKIPPED_ONE]
    assert texts(moved) == (["Entwürfe"], [])
    said = cli("predict", "Maildir", "-m", model_path, "-o", "out/").stderr
    assert SKIPPED_ONE in said and "3 records read" in said


def test_thunderbirds_folders():
    boxes = {"Inbox": "Inbox", "Inbox.sbd/v1.2": "Inbox/v1.2", "Entw&APw-rfe": "Entwürfe"}
    for file, shown in boxes.items():
        save(f"ImapMail/a/{file}", mail("moved", "X-Mozilla-Status: 0009"), mail(shown))
        save(f"ImapMail/a/{file}.msf", "// an index")
    for name, content in ("Trash", ""), ("Trash.msf", "x"), ("msgFilterRules.dat", 'version="9"'):
        save(f"ImapMail/a/{name}", content)
    assert labels("ImapMail/a") == {shown: shown for shown in boxes.values()}
    assert sorted(texts("ImapMail/a")[0]) == sorted(boxes.values())


def test_a_file_with_no_ending_is_named_for_its_label_only_if_it_is_a_mailbox():
    assert labels(save("Spam", mail("one"), mail("two"))) == {"one": "Spam", "two": "Spam"}
    with pytest.raises(TextnnError, match="no labels were found"):
        labels(save("0001.7848dd", mail("one")))


def test_apple_mails_export():
    for name in "Bills", "Work", "Work/Old":
        save(f"export/{name}.mbox/mbox", mail(name))
        save(f"export/{name}.mbox/table_of_contents", "\0" * 80)
    assert labels("export") == {name: name for name in ("Bills", "Work", "Work/Old")}
    assert labels("export/Bills.mbox", "export/Work.mbox/mbox") == {x: x for x in ("Bills", "Work")}
    assert sorted(texts("export")[0]) == ["Bills", "Work", "Work/Old"]


def test_any_header_is_a_column():
    box = save(
        "all.mbox",
        mail("none"),
        mail("one", "X-Gmail-Labels: Inbox,\n =?utf-8?q?Gr=C3=B6=C3=9Fe?=", "Queue: desk"),
        mail("two", "x-gmail-labels: Spam"),
    )
    found = labels(box, label_column="X-Gmail-Labels", label_separator=",")
    assert found == {"none": "", "one": "Inbox+Größe", "two": "Spam"}
    assert labels(box, where="queue=desk") == {"one": "all"}
    assert texts(box, text_column=("Cc", "Queue", "Body"))[0] == ["none", "desk one", "two"]
    with pytest.raises(TextnnError, match="nothing for"):
        texts(box, text_column="Subjct")


@pytest.mark.parametrize("size", [1000, 1 << 18])
@pytest.mark.parametrize("lines", [600, 40_000])
def test_a_mail_past_the_limit_is_a_bad_record(size, lines):
    huge = mail("a\n" * lines, "Subject: scans")
    box = save("box.mbox", mail("one"), huge, mail("three"), huge)
    with (
        patch("textnn.files.reading.mailboxes.MAIL_LIMIT", 1000),
        patch("textnn.files.reading.source._READ_SIZE", size),
    ):
        assert texts(box, rejects="bad.jsonl")[0] == ["one", "three"]
        with pytest.raises(TextnnError, match="line 8: the mail is larger than the limit of 1,000"):
            texts(box)
    bad = list(map(json.loads, Path("bad.jsonl").read_text().splitlines()))
    found = [(one["line"], one["record"]["subject"]) for one in bad]
    assert found == [(8, "scans"), (23 + lines, "scans")]
