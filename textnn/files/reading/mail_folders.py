"""How Maildirs, Thunderbird and Apple Mail keep their folders on disk, and what they call them."""

import os
import re
from base64 import b64decode
from collections.abc import Container
from functools import partial
from pathlib import Path

from textnn.files.opening import explained
from textnn.files.paths import compression_of
from textnn.files.reading.mailboxes import holds_several_mails
from textnn.files.reading.source import BATCH_SIZE

DELIVERED = ("cur", "new")  # a Maildir's mails; those in tmp are still being written
_TRASHED = re.compile(r"[:;!]2,[A-Za-z]*T[A-Za-z]*$")  # Windows allows no colon
_THUNDERBIRDS_OWN = re.compile(
    r"(msgFilterRules|popstate|rules)\.dat|(filter|junk)log\.html|.*\.mozmsgs"
)
_MAILBOX_ENDING = re.compile(r"(?<=.)\.(mbox|mbx|txt)$", re.IGNORECASE)
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")


def is_maildir(folder: Path) -> bool:
    return (folder / "cur").is_dir() and any((folder / name).is_dir() for name in ("new", "tmp"))


def is_delivered(path: str) -> bool:
    """Whether the file is one of a Maildir's mails."""
    if not any(name in path for name in DELIVERED):  # spares most files a slow Path
        return False
    folder = Path(path).parent
    return folder.name in DELIVERED and is_maildir(folder.parent)


def is_programs_mailbox(path: str) -> bool:
    """Whether the file is Apple Mail's mbox, or has Thunderbird's index beside it."""
    return (path.endswith("mbox") and _is_apples(Path(path))) or os.path.lexists(f"{path}.msf")


def is_trashed(path: str) -> bool:
    """Whether a Maildir's mail is marked as deleted."""
    return bool(_TRASHED.search(path)) and is_delivered(path)


def is_mailbox(file: Path) -> bool:
    """Whether a file that has no known ending is an mbox. A pipe cannot be looked into."""
    with explained(str(file)):
        if not os.path.isfile(file):  # noqa: PTH113 (it takes a name that is too long)
            return False
        with file.open("rb") as stream:
            return holds_several_mails(iter(partial(stream.read, BATCH_SIZE), b""))


def holds_mailboxes(path: Path, siblings: Container[str]) -> bool:
    """Whether this is Thunderbird's NAME.sbd, or Apple Mail's NAME.mbox or its subfolders' NAME."""
    if path.name.endswith(".sbd"):
        return path.is_dir()
    if path.name.endswith(".mbox"):
        return (path / "mbox").is_file()
    return f"{path.name}.mbox" in siblings and _has_apples_subfolders(path)


def is_bookkeeping(path: Path, siblings: Container[str]) -> bool:
    """Whether a mail program keeps this beside its mailboxes, and it holds no mail."""
    if "mbox" in siblings and _is_apples(path.with_name("mbox")):
        return path.name in ("table_of_contents", "Info.plist")
    if f"{path.name}.msf" in siblings:
        return path.is_file() and not path.stat().st_size
    return bool(_THUNDERBIRDS_OWN.fullmatch(path.name)) and any(path.parent.glob("*.msf"))


def mailbox_name(path: str) -> str:
    """An mbox's name in the mail program, with any parents: Inbox.sbd/Work is Inbox/Work."""
    file = Path(path.removesuffix(compression_of(path))).absolute()
    own = file.parent if _is_apples(file) else file
    names = [_MAILBOX_ENDING.sub("", own.name)]
    for parent in own.parents:
        if not (parent.suffix == ".sbd" or _has_apples_subfolders(parent)):
            break
        names.insert(0, parent.name.removesuffix(".sbd"))
    name = "/".join(names)
    return _from_modified_utf7(name) if "ImapMail" in file.parts else name


def maildir_name(folder: Path) -> str:
    """A subfolder's name starts with a dot, and has one after each parent."""
    name = folder.name.strip()
    return _from_modified_utf7(name[1:].replace(".", "/") if name.startswith(".") else name)


def _is_apples(file: Path) -> bool:
    return file.name == "mbox" and file.absolute().parent.suffix == ".mbox"


def _has_apples_subfolders(folder: Path) -> bool:
    return folder.is_dir() and Path(f"{folder}.mbox", "mbox").is_file()


def _from_modified_utf7(name: str) -> str:
    """Decode a name as IMAP spells it (RFC 3501). One that is not valid there stays as it is."""

    def unshifted(found: re.Match[str]) -> str:
        return b64decode(f"{found[1]}==", b"+,").decode("utf-16-be") if found[1] else "&"

    try:
        return _SHIFTED.sub(unshifted, name) if name.isascii() else name
    except ValueError:
        return name
