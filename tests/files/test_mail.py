"""Mail is read as a mail program shows it, from files, mailboxes and pipes."""

import base64
import gzip
import io
import json
import mailbox
import os
import sys
import threading
from email.message import EmailMessage
from pathlib import Path
from time import process_time
from unittest.mock import patch

import pytest
from conftest import label_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from textnn.files.reading import LabelOptions, Reader, ReadOptions, mime
from textnn.files.reading.mail import Mail
from textnn.support.errors import TextnnError

HEADERS = b"From: ann@example.com\nTo: desk@example.com\nSubject: Help\n"
BODIES = {"billing": "I was charged twice", "login": "From now on\n\nFrom here: no password"}
ROWS = [((label,), f"Help\n\n{body}") for label, body in BODIES.items() for _ in range(2)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mail(body, subject="Help", **how):
    message = EmailMessage()
    message["Received"] = "from somewhere.example.net"
    message["From"], message["To"], message["Subject"] = "ann@example.com", "desk@x.org", subject
    message.set_content(body, **how)
    return message


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(bytes(content))
    return name


def texts(*paths, notes=None, **options):
    with Reader(ReadOptions(**options), ([] if notes is None else notes).append) as reader:
        return [text for batch in reader.texts(paths) for text in batch.texts]


def rows(*paths, **options):
    batches = Reader(ReadOptions(), print).labelled(paths, LabelOptions(**options))
    return sorted(label_rows(batches, LabelOptions(**options)))


@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(
    ("charset", "body"),
    [("utf-8", "café 好"), ("iso-8859-1", "café"), ("koi8-r", "привет"), ("iso-2022-jp", "請求書")],
)
def test_subject_and_body_are_decoded(transfer, charset, body):
    notes, subject = [], "Größe " * 20 + "and more"
    path = save("a.eml", mail(body, subject, charset=charset, cte=transfer))
    assert (texts(path, notes=notes), notes) == ([f"{subject}\n\n{body}"], [])


def test_each_part_has_its_own_charset_and_attachments_are_left_out():
    message = mail("view this in a browser")
    page = "<style>p {color: red}</style><p>d&eacute;j<b>à</b> vu</p>"
    message.add_alternative(page, subtype="html", charset="iso-8859-1")
    message.add_attachment("secret", filename="notes.txt")
    message.add_attachment(b"\x89PNG", "image", "png")
    message.add_attachment(mail("attached"))
    message.add_attachment("привет", charset="koi8-r", disposition="inline")
    assert texts(save("a.eml", message)) == ["Help\n\ndéjà vu\n\nпривет"]


def parts(*inner, kind="mixed"):
    start = f"Content-Type: multipart/{kind}; boundary={kind}\n\n"
    return start + "".join(f"--{kind}\n{part}\n" for part in inner) + f"--{kind}--\n"


NAMED = 'Content-Type: text/plain; name="a.txt"\n\n'
FLOWED = "Content-Type: text/plain; format=flowed"
BODIES_AS_SHOWN = {
    "named body": (parts(f"{NAMED}hello", f"{NAMED}attached"), "hello"),
    "named after an image": (parts("Content-Type: image/png\n\nx", f"{NAMED}hello"), "hello"),
    "named alternative": (parts("\nplain", f"{NAMED}hello", kind="alternative"), "hello"),
    "empty alternative": (parts("\nhello", "\n", kind="alternative"), "hello"),
    "empty body": (parts("\n", f"{NAMED}attached"), ""),
    "flowed": (f"{FLOWED}\n\none \ntwo\n From me \n-- \nAnn", "one two\nFrom me \n-- \nAnn"),
    "delsp": (f'{FLOWED}; DelSp="Yes"\r\n\r\nre \r\nfund  \r\nme', "refund me"),
    "quoted": (f"{FLOWED}; delsp=yes\n\n> re \n> fund \n>> no\nok", "> refund\n>> no\nok"),
    "not flowed": ("\none \ntwo", "one \ntwo"),
    "comment after": ("Content-Transfer-Encoding: base64 (by us)\n\naGVsbG8=", "hello"),
    "comment before": ("Content-Transfer-Encoding: (a) Quoted-Printable\n\nh=65llo", "hello"),
    "comments in the type": (
        "Content-Type: text/html (page); charset=utf-7 (odd)\n\n<p>caf+AOk-</p>",
        "café",
    ),
    "comment on an attachment": (
        parts("\nhello", "Content-Disposition: attachment (file)\n\nattached"),
        "hello",
    ),
}


@pytest.mark.parametrize("case", BODIES_AS_SHOWN)
def test_the_body_that_is_shown(case):
    rest, body = BODIES_AS_SHOWN[case]
    found = Mail(HEADERS + rest.encode(), "utf-8")
    assert (found.record["body"], found.is_malformed) == (body, False)


@pytest.mark.parametrize(
    ("charset", "data", "text"),
    [
        ("gb2312", "镕㐀€".encode("gb18030"), "镕㐀€"),
        ("cp936", b"\xb7\xa2\x80", "发€"),
        ("gbk", "学习".encode("gbk"), "学习"),  # these bytes are valid UTF-8 too
        ("big5", "碁€".encode("cp950"), "碁€"),
        ("shift_jis", "①髙".encode("cp932"), "①髙"),
        ("euc-jp", b"\xad\xa1\xc0\xc1\xfc\xe2", "①請髙"),
        ("iso-2022-jp", b"\x1b(I6E\x1b$B-!@A\x1b(B", "ｶﾅ①請"),
        ("ks_c_5601-1987", "똠방".encode("cp949"), "똠방"),
        ("iso-2022-kr", "환불".encode("iso2022_kr"), "환불"),
    ],
)
def test_east_asian_charsets_as_they_are_sent(charset, data, text):
    word = b"=?%b?B?%b?=" % (charset.encode(), base64.b64encode(data))
    start = b"Subject: %b\nFrom: %b\nContent-Type: text/plain; charset=%b\n\n"
    found = Mail(start % (word, data, charset.encode()) + data, "utf-8")
    assert [found.record[name] for name in ("subject", "from", "body")] == [text] * 3
    assert not found.is_malformed


def nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
    opening = b"".join(level % (n, n) for n in range(depth))
    return opening + b"\nhello\n" + b"".join(b"--%d--\n" % n for n in reversed(range(depth)))


def test_parts_are_opened_down_to_a_limit():
    within, past = (Mail(nested(mime.DEEPEST + more), "utf-8") for more in (0, 1))
    assert (within.record["body"], within.is_malformed) == ("hello", False)
    assert "hello" in past.record["body"] and past.is_malformed


ONCE_SLOW = {
    "deep parts": nested(900).replace(b"hello", b"hello\n" * 50_000),
    "long type": b'Content-Type: text/plain; a="' + b";" * 200_000 + b"\n\nhello",
    "headers times parts": b"X-A: b\n" * 40_000 + parts(*["\nhello"] * 10_000).encode(),
    "punycode": b"Content-Type: text/plain; charset=punycode\n\nhello-" + b"a" * 1_000_000,
}


@pytest.mark.parametrize("case", ONCE_SLOW)
def test_no_mail_takes_long(case):
    began = process_time()
    assert "hello" in Mail(HEADERS + ONCE_SLOW[case], "utf-8").record["body"]
    assert process_time() - began < 5


MALFORMED = {
    "UTF-8 called latin-1": (b"Content-Type: text/plain; charset=latin1\n\ncaf\xc3\xa9", "café"),
    "latin-1 called UTF-8": (b"Content-Type: text/plain; charset=utf-8\n\ncaf\xe9", "café"),
    "no charset": (b"\n\x93caf\xe9\x94", "“café”"),
    "unknown charset": (b"Content-Type: text/plain; charset=DEFAULT\n\ncaf\xe9", "café"),
    "one bad byte": (b"\n" + "好好".encode() + b"\xff", "好好\ufffd"),
    "cut base64": (b"Content-Transfer-Encoding: BASE64 \n\naGVsbG8", "hello"),
    "no boundary": (b"Content-Type: multipart/mixed; boundary=x\n\nhello", "hello"),
    "cut short": (b"Content-Type: multipart/mixed; boundary=x\n\n--x\n\nhello", "hello"),
    "no blank line": (b"hello there\n", "hello there"),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_mail_is_read_and_counted(fault):
    (rest, body), notes = MALFORMED[fault], []
    paths = save("a.eml", HEADERS + rest), save("b.eml", mail("fine"))
    assert texts(*paths, notes=notes) == [f"Help\n\n{body}", "Help\n\nfine"]
    assert len(notes) == 1 and "of 1 mail with" in notes[0]


def test_subjects_that_are_raw_or_half_encoded():
    word = b"=?gb2312?B?" + base64.b64encode("你好".encode("gbk")) + b"?="
    for subject, shown in ("café ".encode() + word, "café 你好"), (b"caf\xe9", "café"):
        assert texts(save("a.eml", b"Subject: " + subject + b"\n\n")) == [shown]


PIECES = [
    *(rest for rest, _ in MALFORMED.values()),
    b"Content-Type: message/rfc822\n\n" * 600,
    b"Content-Type: text/html; charset*0*=a'b; charset*=c\n",
    b"Content-Type: text/plain; charset=utf-7\n\n+2AA-",
    b"Content-Type: text/plain; charset=hex\n",
    b"Content-Type: text/plain; charset=iso-2022-jp-2\n\n\x1b.J\x1bNa",
    b"Subject: =?utf-8?b?a?= =?\xff?q?=ff?=\n",
    b"Content-Transfer-Encoding: x-uuencode\n",
    b"--x\n",
    b"\n",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=5).map(b"".join))
def test_any_bytes_give_a_record_that_can_be_written(data):
    record = Mail(data, "utf-8").record
    assert list(record) == ["text", "subject", "body", "from", "to", "date"]
    assert record["body"].encode() in record["text"].encode()


def fill(box, label):
    for _ in range(2):
        box.add(mail(BODIES[label]))
    box.close()


def test_a_mailbox_for_each_label():
    for label in BODIES:
        for folder in "flat", "maildirs", f"boxes/{label}":
            Path(folder).mkdir(parents=True, exist_ok=True)
        fill(mailbox.mbox(f"flat/{label}.mbox"), label)
        fill(mailbox.mbox(f"boxes/{label}/Inbox"), label)
        fill(mailbox.Maildir(f"maildirs/{label}"), label)
        fill(mailbox.Maildir("Maildir").add_folder(label), label)
        save(f"packed/{label}.mbox.gz", gzip.compress(Path(f"flat/{label}.mbox").read_bytes()))
        for clutter in f"maildirs/{label}/tmp/1", f"maildirs/{label}/dovecot.index":
            save(clutter, b"no mail")
        for name in "1.eml", "2.7848dd":
            save(f"files/{label}/{name}", mail(BODIES[label]))
    for folder in "flat", "boxes", "maildirs", "Maildir", "packed", "files":
        assert rows(folder) == ROWS, folder
        assert sorted(texts(folder)) == [text for _, text in sorted(ROWS, key=lambda row: row[1])]
    assert rows("maildirs/billing", "flat/login.mbox") == ROWS
    fill(mailbox.Maildir("Maildir"), "billing")
    assert rows("Maildir")[0][0] == ("INBOX",)
    with pytest.raises(TextnnError, match="no labels were found"):
        rows("files/login")


@pytest.mark.parametrize("size", [5, 1 << 18])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_an_mbox_is_cut_only_where_a_mail_starts(size, end):
    one = b"From ann Mon Jan  1 00:00:00 2024\n" + HEADERS + b"\nFrom me\n\nFrom 9:30 on\n>From x\n"
    with patch("textnn.files.reading.source._READ_SIZE", size):
        [batch] = Reader(ReadOptions(), print).texts([save("box", (one * 3).replace(b"\n", end))])
    assert list(batch.texts) == ["Help\n\nFrom me\n\nFrom 9:30 on\nFrom x"] * 3
    assert list(batch.lines) == [1, 10, 19]


def test_piped_mails_that_arrive_together_share_a_batch_and_wait_for_no_others(monkeypatch):
    one = b"From ann Mon Jan  1 00:00:00 2024\n" + HEADERS + b"\nhello\n\n"
    reading, writing = os.pipe()
    with os.fdopen(reading) as source, os.fdopen(writing, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", source)
        pipe.write(one * 4)
        batches = iter(Reader(ReadOptions(), print).texts(["-"]))
        assert len(next(batches).texts) == 3  # the fourth may yet go on
        pipe.close()
        assert [len(batch.texts) for batch in batches] == [1]


def test_a_mail_past_the_limit_is_refused():
    with (
        patch("textnn.files.reading.mailboxes.MAIL_LIMIT", 100),
        pytest.raises(TextnnError) as stop,
    ):
        texts(save("a.eml", mail("word " * 100)))
    assert "limit of 100 bytes" in str(stop.value)


def test_a_mails_columns():
    save("mail/a/1.eml", mail("the first body", "billing"))
    save("mail/b/1.eml", mail("the second body", "login"))
    assert texts("mail", text_column="subject") == ["billing", "login"]
    expected = [(("billing",), "the first body"), (("login",), "the second body")]
    assert rows("mail", label_column="subject") == expected
    assert rows("mail", where="subject=login") == [(("b",), "login\n\nthe second body")]


@pytest.mark.parametrize(
    "content",
    [
        "Subject: one\nSubject: two\nSubject: three\n\nmore\n",
        "Note: one\nWarning: two\nError: three\n\nmore\n",
        "From: a\nTo: b\nSubject: c\nno header\n\n",
        "From: a\nTo: b\nSubject: c\n",
        "From here to there\n\nmore\n",
    ],
)
def test_lines_that_only_resemble_a_mail(content):
    assert texts(save("lines", content.encode())) == content.splitlines()


def test_the_format_option_overrides():
    assert len(texts(save("a", HEADERS + b"\nhello\n"), input_format="text")) == 5
    assert texts(save("a", b"Subject: Help\n\nhello\n"), input_format="mail") == ["Help\n\nhello"]


@pytest.fixture
def feed(monkeypatch):
    ends = os.pipe()
    with os.fdopen(ends[0]) as stdin, os.fdopen(ends[1], "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr("textnn.files.reading.mailboxes._PATIENCE", 0.05)
        watchdog = threading.Timer(20, feed.close)  # turns a hang into a failure
        watchdog.start()
        yield feed
        watchdog.cancel()


@pytest.mark.parametrize("first", ["Subject: a refund", "Error: disk full", "From me"])
def test_piped_lines_are_answered_as_they_arrive(feed, first):
    batches = Reader(ReadOptions(), print).texts(["-"])
    for line in first, "To: you", "Date: today", "":
        feed.write(f"{line}\n".encode())
        assert list(next(batches).texts) == [line]
    assert not feed.closed


def test_a_piped_mail_may_be_slow(feed):
    feed.write(HEADERS)
    threading.Timer(0.2, lambda: (feed.write(b"\nhello\n"), feed.close())).start()
    assert texts("-") == ["Help\n\nhello"]


def test_predict_is_a_mail_filter(cli, model_path):
    def predict(*args, **more):
        return cli("predict", "-m", model_path, *args, **more)

    content = bytes(mail("I was charged twice\n\non my invoice\n", cte="base64"))
    done = predict(input=io.BytesIO(content))
    assert (done.stdout.split("\t")[0], done.stdout.count("\n"), done.stderr) == ("billing", 1, "")
    record = json.loads(predict("--format", "jsonl", input=content).stdout)
    assert (record["subject"], record["from"]) == ("Help", "ann@example.com")
    save("in/a.eml", HEADERS + b"\ncaf\xe9")
    assert "of 1 mail with" in predict("in", "-o", "out/").stderr
    assert Path("out/a.tsv").read_text().startswith("text\tsubject\tbody\tfrom\tto\tdate\tpred")
