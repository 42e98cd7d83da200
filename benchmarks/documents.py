"""Mail and pages made from a set's texts, before any timing."""

import csv
from email.message import EmailMessage
from html import escape
from itertools import cycle, islice
from pathlib import Path

from benchmarks.datasets import rows

_DIFFERENT = 500  # mails; writing one takes longer than reading it
_STYLE = "".join(f".c{n} {{ margin: {n}px; font-family: Arial; }} " for n in range(30))
_MENU = "".join(f'<li class="c{n}"><a href="/{n}">Section {n}</a></li>' for n in range(10))


def page(text: str) -> str:
    head = f"<head><style>{_STYLE}</style><script>track('view')</script></head>"
    body = f'<body><ul>{_MENU}</ul><div class="c1"><p>{escape(text)}</p></div></body>'
    return f"<!DOCTYPE html><html>{head}{body}</html>"


def mail(number: int, text: str) -> bytes:
    """Every second one has an HTML part too, and every tenth an attachment."""
    message = EmailMessage()
    for hop in range(5):
        message["Received"] = f"from relay{hop}.example.net by relay{hop + 1}.example.net"
    message["From"], message["To"] = "customer@example.com", "desk@example.com"
    message["Subject"] = f"Réponse {number}"
    message.set_content(text, cte="quoted-printable")
    if number % 2:
        message.add_alternative(page(text), subtype="html", cte="base64")
    if number % 10 == 0:
        message.add_attachment(bytes(20_000), "application", "pdf", filename="scan.pdf")
    return bytes(message)


def write(table: Path, folder: Path, count: int) -> None:
    """Write so many texts as all.mbox, as files under eml/, and as the column of pages.csv."""
    texts = [text for _, text in islice(rows(table), _DIFFERENT)]
    mails = [mail(*numbered) for numbered in enumerate(texts)]
    (inbox := folder / "eml" / "inbox").mkdir(parents=True)
    with (folder / "all.mbox").open("wb") as box:
        for number, one in zip(range(count), cycle(mails)):
            box.write(b"From customer@example.com Mon Jan  1 00:00:00 2024\n" + one + b"\n")
            (inbox / f"{number}.eml").write_bytes(one)
    with (folder / "pages.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(["id", "text"])
        csv.writer(file).writerows(zip(range(count), cycle(map(page, texts))))
