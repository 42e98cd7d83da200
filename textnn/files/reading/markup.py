"""Texts that are HTML or whole mails, and whether they are read as what a person would see."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from textnn.files.reading.batch import SEGMENT_BREAK, Batch, EncodedTexts
from textnn.files.reading.options import ReadOptions
from textnn.files.reading.segments import unbroken
from textnn.support.mentions import Option

_ENOUGH = 0.1  # of the training texts
_PAGE_MARK = re.compile("<[/!]")  # an end tag or a doctype


class Markup:
    """`html` and `mail` are a model's, or None with no model: each text then speaks for itself.

    While `is_open`, the texts stay as they are and are counted, so that `settle` can decide.
    """

    def __init__(
        self,
        options: ReadOptions,
        notify: Callable[[str], None],
        html: bool | None,
        mail: tuple[str, ...] | None,
        segments: bool,
    ) -> None:
        self._options, self._notify, self._segments = options, notify, segments
        self.html = options.html == "yes" if options.html else html
        self.mail = {"yes": mail or ("text",), "no": (), None: mail}[options.mail]
        self.is_open = False
        self._texts = self._pages = self._mails = 0
        self._with_pages = ""  # the first source that has some
        self._mail_columns: tuple[str, ...] = ()  # those of the first mail that came as a file

    def applied(self, batch: Batch) -> Batch:
        """Change the texts. The cells stay as they were."""
        if self._segments and len(batch.schema.text) < 2:
            batch = replace(batch, texts=unbroken(batch.texts))
        self._texts += len(batch.lines)
        if not (self.html or self._options.html) and (self.is_open or not self._pages):
            self._count_pages(batch)
        if batch.format == "mail":
            self._mail_columns = self._mail_columns or batch.text_columns or ("text",)
        elif self.is_open and not self._options.mail and "\n" in "".join(batch.texts):
            from textnn.files.reading.mail_records import is_mail

            self._mails += sum(map(is_mail, batch.texts))
        if self.is_open:
            return batch
        texts = self.removed(batch.texts, batch.format == "mail")
        return batch if texts is batch.texts else replace(batch, texts=texts)

    def _count_pages(self, batch: Batch) -> None:
        columns = [batch.texts]
        if batch.schema.text[1:]:
            from textnn.files.reading.records import texts_in

            columns = [texts_in(batch, name) for name in batch.schema.text]
        if rows := {at for texts in columns for at in _pages(texts)}:
            self._pages += len(rows)
            self._with_pages = self._with_pages or batch.source

    def settle(self) -> bool:
        """Decide from all the texts so far. Return whether those still need `removed`."""
        was_open, self.is_open = self.is_open, False
        if was_open and self._pages >= _ENOUGH * self._texts:
            self.html = True
            self._notify(f"Read the visible text of HTML; {Option('html', 'no')} keeps it all")
        if was_open and self._mail_columns and self._options.mail != "no":
            self.mail = self._mail_columns
        elif was_open and self._mails >= _ENOUGH * self._texts:
            self.mail = ("text",)
            self._notify(f"The texts are read as whole mails; {Option('mail', 'no')} keeps them")
        return was_open and bool(self.html or (self.mail and (self._mails or self._options.mail)))

    def removed(self, texts: Sequence[str], are_read_mails: bool = False) -> Sequence[str]:
        are_lines = isinstance(texts, EncodedTexts) and texts.are_lines
        if self.mail != () and not (are_read_mails or are_lines):
            from textnn.files.reading.mail_records import mail_texts

            texts = mail_texts(texts, self.mail or ("text",), self._segments)
        if not (self.html or (self.html is None and self._pages)):
            return texts
        from textnn.files.reading.pages import is_page, visible_text, visible_texts

        if self.html is None:
            return [visible_text(text) if is_page(text) else text for text in texts]
        if not self._segments:
            return visible_texts(texts)
        parts = (visible_texts(text.split(SEGMENT_BREAK)) for text in texts)
        return [SEGMENT_BREAK.join(unbroken(own)) for own in parts]

    def report(self) -> None:
        if self._pages and self.html is None:
            said = f"read as their visible text; {Option('html', 'no')} keeps it all"
        elif self._pages and not self.html:
            remedy = f"For their visible text, give {Option('html', 'yes')}"
            said = f"read with their markup, since the model's texts are plain. {remedy}"
        else:
            return
        self._notify(f"{self._with_pages}: some texts are HTML pages, and were {said}")


def _pages(texts: Sequence[str]) -> list[int]:
    """The positions of the pages. Most batches have no text that could start with a tag."""
    if isinstance(texts, EncodedTexts):
        may_have = texts.may_start_with("<")
    else:
        may_have = "<" in (whole := "".join(texts)) and bool(_PAGE_MARK.search(whole))
    if not may_have:
        return []
    from textnn.files.reading.pages import is_page

    return [at for at, text in enumerate(texts) if "<" in text and is_page(text)]
