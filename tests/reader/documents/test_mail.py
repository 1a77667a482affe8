"""Mails with their attachments, and pages that were saved as MHTML."""

from email.message import EmailMessage

import pytest

from reader.documents.reading import read_document
from reader.formats import limits
from tests.reader.documents import files
from tests.reader.documents.files import KNOWN, place_of, texts

DATE = "Mon, 03 Mar 2031 09:00:00 +0000"
HEAD = f"Keys for the fête.\nFrom: Inès <ines@hall.example>\nDate: {DATE}\n"


def mail(body="The deposit is £35.", subject="Keys for the fête", **options):
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = subject, "Inès <ines@hall.example>", DATE
    message.set_content(body, **options)
    return message


def saved(folder, message, name="a.eml"):
    (folder / name).write_bytes(bytes(message))
    return folder / name


def read(path):
    found, problem = read_document(path)
    return [passage.shown(KNOWN).text for passage in found], problem


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize(("charset", "cte"), [("utf-8", "8bit"), ("cp1252", "quoted-printable"), ("cp850", "base64")])
def test_a_mail_reads_the_same_in_any_encoding(tmp_path, subtype, charset, cte):
    path = saved(tmp_path, mail(subtype=subtype, charset=charset, cte=cte))
    assert texts(path) == [f"{HEAD}The deposit is £35."] and place_of(path, "deposit") == 4


@pytest.mark.parametrize("declared", ["", "; charset=us-ascii", "; charset=unknown-8bit", "; charset=base64"])
def test_a_missing_or_wrong_charset_loses_no_letter(tmp_path, declared):
    source = f"Subject: Fête\nContent-Type: text/plain{declared}\n\n> It costs\n> £35, for\n>5 keys."
    assert texts(files.text(tmp_path / "a.eml", source)) == ["Fête.\nIt costs £35, for >5 keys."]


@pytest.mark.parametrize("end", ["\r\n", "\r", "  \n"])
def test_line_ends_change_no_word(tmp_path, end):
    source = "Subject: Keys\nContent-Transfer-Encoding: quoted-printable\n".replace("\n", end) + end.strip(" ")
    assert texts(files.text(tmp_path / "a.eml", f"{source}It costs =C2=A33={end}5.")) == ["Keys.\nIt costs £35."]


def test_only_the_form_that_is_shown_is_read_and_its_pictures_are_not_named(tmp_path):
    message = mail("Open this as HTML.")
    message.add_alternative("<title>Template</title><p>Nine.<p style=display:none>Preview", subtype="html")
    message.get_body().add_related(b"logo", "image", "png", cid="<logo>", filename="logo.png")
    assert texts(saved(tmp_path, message)) == [f"{HEAD}Nine."]


def test_attachments_are_read_under_their_names_or_named_as_skipped(tmp_path):
    message, word = mail(), files.handbook(tmp_path, ".docx").read_bytes()
    message.add_attachment(word, "application", "octet-stream", filename="rules.docx")
    message.add_attachment(word[:900], "application", "octet-stream", filename="cut.docx")
    message.add_attachment(b"photo", "image", "jpeg", filename="hall.jpg")
    message.add_attachment("Żółty", charset="iso-8859-2", filename="name.txt")
    message.add_attachment(mail("Bo rows.", "Older"))
    (body, *rules, name, forwarded), problem = read(saved(tmp_path, message))
    assert body == f"{HEAD}The deposit is £35."
    assert rules == [f"Keys for the fête / rules.docx / {one}" for one in files.PASSAGES]
    assert name == "Keys for the fête / name.txt.\nŻółty"
    assert forwarded.startswith("Keys for the fête / Older.\nFrom: Inès") and forwarded.endswith("Bo rows.")
    assert problem.startswith("its attachment cut.docx was skipped: it is damaged")
    assert problem.endswith("; its attachment hall.jpg was skipped: its kind is not read")


def test_an_attached_page_opens_no_file(tmp_path):
    sheet, message = files.text(tmp_path / "a.css", "p { display: none }"), mail()
    message.add_attachment(f"<link rel=stylesheet href={sheet.as_uri()}><p>Seen", subtype="html", filename="a.html")
    assert texts(saved(tmp_path, message))[-1].endswith("Seen")


def test_what_cannot_be_read_of_a_mail_is_named(tmp_path, monkeypatch):
    locked = "Subject: Keys\nContent-Type: application/pkcs7-mime\n\nAAAA"
    found, problem = read(files.text(tmp_path / "locked.eml", locked))
    assert found == ["Keys"] and "encrypted" in problem
    assert "is not a mail" in read(files.text(tmp_path / "note.eml", "Only a note."))[1]
    message = mail()
    for _ in range(limits.DOCUMENT_MAIL_NESTING + 1):
        inner, message = bytes(message), mail()
        message.add_attachment(inner, "application", "octet-stream", filename="inner.eml")
    assert read(path := saved(tmp_path, message))[1].endswith("it has 6 mails around it; the limit is 5")
    monkeypatch.setattr(limits, "DOCUMENT_TEXT_BYTES", 10)
    assert read(path) == ([], "it has 21 bytes of text; the limit is 10")
    monkeypatch.setattr(limits, "DOCUMENT_MAIL_PARTS", 2)
    assert read(path) == ([], "it has 3 parts; the limit is 2")


@pytest.mark.parametrize("name", ["a.mht", "a.mhtml", "a.doc"])
def test_mhtml_is_its_page_with_the_style_sheets_that_it_holds(tmp_path, name):
    links = "<link rel=stylesheet href=css/a.css><link rel=stylesheet href=cid:b@site>"
    message = mail(f"{links}<h1>Café</h1>Yes <i>no</i><b>no</b>", subtype="html", cte="quoted-printable")
    message["Content-Location"] = "https://wiki.example/page"
    message.add_related("i { display: none }", "css", headers=["Content-Location: https://wiki.example/css/a.css"])
    message.add_related("b { display: none }", "css", cid="<b@site>")
    assert texts(saved(tmp_path, message, name)) == ["Café.\nYes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_html_that_was_saved_as_doc_is_read(tmp_path, encoding):
    assert texts(files.text(tmp_path / "a.doc", f"\n{files.HTML}", encoding)) == files.PASSAGES


@pytest.mark.parametrize("table", ["<table><tr><th>Stop<th>Fare<tr><td>Holm<td>9</table>", "Stop\tFare\nHolm\t9\n"])
def test_a_web_programs_table_that_was_saved_as_xls_is_read(tmp_path, table):
    path = files.text(tmp_path / "fares.xls", table)
    assert texts(path) == ["fares.\nStop: Holm. Fare: 9."] and place_of(path, "Holm") == 2
