"""Six ways to set out an invoice. Each words its labels in several ways, and leaves out what the invoice lacks."""

from collections.abc import Sequence
from datetime import timedelta
from random import Random
from typing import NamedTuple

from bench.invoices.facts import Company, Invoice


class Heading(NamedTuple):
    text: str


class Text(NamedTuple):
    """A paragraph. Each of its lines begins on a new line of the page."""

    lines: Sequence[str]
    align: str = "left"  # or "center" or "right"


class Columns(NamedTuple):
    """Two blocks of lines, side by side."""

    left: Sequence[str]
    right: Sequence[str]


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    has_titles: bool = True
    is_ruled: bool = True


Part = Heading | Text | Columns | Table

_NUMBER = "Invoice no.", "Invoice number", "Invoice #"
_DATE = "Invoice date", "Date", "Date of issue"
_ORDER = "PO number", "Your order", "Purchase order", "Order ref."
_TOTAL = "Total due", "Amount due", "Total", "Balance due", "Grand total"


def classic(invoice: Invoice, chance: Random) -> list[Part]:
    """The issuer beside the references, two addresses, and a ruled table that ends in the sums."""
    references = [f"{label}: {value}" for label, value in _references(invoice, chance)]
    billed = [chance.choice(["Bill to", "Invoice to", "Sold to"]), *invoice.customer]
    shipped = ["Shipped by", invoice.carrier.name, f"on {invoice.dated(invoice.delivered)}"]
    sums = [["", "", *row] for row in _sums(invoice, chance)]
    parts: list[Part] = [Heading("INVOICE"), Columns(invoice.issuer, references), Columns(billed, shipped)]
    parts.append(Table([*_items(invoice), *sums]))
    if invoice.term:
        parts.append(Text([f"Payment is due within {invoice.term_in_words(chance)} of the invoice date."]))
    return [*parts, Text(["Faults must be reported within 5 days of delivery."])]


def letter(invoice: Invoice, chance: Random) -> list[Part]:
    """Sentences alone, with the issuer only in the signature."""
    goods = ", ".join(f"{item.goods.lower()} ({invoice.money(item.quantity * item.price)})" for item in invoice.items)
    sentences = [f"We delivered the following on {invoice.dated(invoice.delivered)}: {goods}."]
    if invoice.order:
        sentences.append(f"This was supplied {chance.choice(['against', 'under'])} your order {invoice.order}.")
    sentences.append(
        f"The charges come to {invoice.money(invoice.subtotal)}, to which {invoice.money(invoice.tax)} of tax is "
        f"added, {chance.choice(['making', 'so that you owe', 'leaving a balance of'])} {invoice.money(invoice.total)}."
    )
    when = f"within {invoice.term_in_words(chance)}" if invoice.term else "by bank transfer"
    return [
        Text(invoice.customer),
        Text([invoice.dated(invoice.day)], "right"),
        Text(["Dear customer,"]),
        Text([f"Please treat this letter as our invoice {invoice.number} for account {invoice.account}."]),
        Text([" ".join(sentences)]),
        Text([f"Kindly settle it {when}. Queries about carriage go to {invoice.carrier.name}"]),
        Text(["Yours faithfully,", "Accounts department", *invoice.issuer]),
    ]


def form(invoice: Invoice, chance: Random) -> list[Part]:
    """One table of labels and values, in any order."""
    rows = [
        *_references(invoice, chance),
        [chance.choice(["Supplier", "Vendor", "From"]), invoice.issuer.name],
        [chance.choice(["Client", "Buyer", "To"]), invoice.customer.name],
        ["Carrier", invoice.carrier.name],
        ["Delivery date", invoice.dated(invoice.delivered)],
    ]
    if invoice.term:
        rows.append([chance.choice(["Terms", "Payment terms"]), f"Net {invoice.term} days"])
    chance.shuffle(rows)
    return [Heading("Request for payment"), Table([*rows, *_sums(invoice, chance)], has_titles=False)]


def receipt(invoice: Invoice, chance: Random) -> list[Part]:
    """Short lines in capitals, as a till prints them."""
    references = [f"{label} {value}" for label, value in _references(invoice, chance)]
    items = [f"{item.quantity} x {item.goods} {invoice.money(item.quantity * item.price)}" for item in invoice.items]
    sums = [f"{label} {value}" for label, value in _sums(invoice, chance)]
    closing = [f"Pay in {invoice.term} days"] if invoice.term else []
    blocks = [
        Text(invoice.issuer, "center"),
        Text([*references, f"Charged to {invoice.customer.name}"]),
        Text(items),
        Text(sums, "right"),
        Text([*closing, "Returns accepted for 28 days"], "center"),
    ]
    return [block._replace(lines=[line.upper() for line in block.lines]) for block in blocks]


def banner(invoice: Invoice, chance: Random) -> list[Part]:
    """The references in one row under their titles, and the issuer in the small print."""
    references = _references(invoice, chance)
    if invoice.term:
        references.append(["Terms", f"{invoice.term} days"])
    return [
        Heading("Tax invoice"),
        Table(list(zip(*references, strict=True))),
        Text(["Prepared for", *invoice.customer]),
        Table(_items(invoice), is_ruled=False),
        Text([f"{label}: {value}" for label, value in _sums(invoice, chance)], "right"),
        Text([f"{_in_one_line(invoice.issuer)}. Registered no. {chance.randrange(10**6, 10**7)}."], "center"),
    ]


def statement(invoice: Invoice, chance: Random) -> list[Part]:
    """The amount first, and then an earlier invoice with a number, a date and an amount of its own."""
    earlier = invoice.dated(invoice.day - timedelta(chance.randint(25, 70)))
    paid = invoice.money(invoice.items[0].price * chance.randint(3, 30))
    due = f", payable within {invoice.term_in_words(chance)}" if invoice.term else ""
    references = [f"{label}: {value}" for label, value in _references(invoice, chance)]
    return [
        Heading(invoice.issuer.name),
        Text([f"You owe {invoice.money(invoice.total)}{due}."]),
        Columns(["Account holder", *invoice.customer], references),
        Text([f"Our previous invoice, no. {chance.randrange(1000, 9999)} of {earlier}, for {paid}, has been paid."]),
        Table([*_items(invoice), [f"Tax at {invoice.tax_percent}%", "", "", invoice.money(invoice.tax)]]),
        Text([f"Remit to {_in_one_line(invoice.issuer)}."]),
    ]


LAYOUTS = classic, letter, form, receipt, banner, statement


def _references(invoice: Invoice, chance: Random) -> list[list[str]]:
    rows = [[chance.choice(_NUMBER), invoice.number], [chance.choice(_DATE), invoice.dated(invoice.day)]]
    rows.insert(chance.randint(0, 2), [chance.choice(["Account", "Customer no."]), invoice.account])
    if invoice.order:
        rows.append([chance.choice(_ORDER), invoice.order])
    return rows


def _items(invoice: Invoice) -> list[list[str]]:
    rows = [
        [item.goods, str(item.quantity), invoice.money(item.price), invoice.money(item.quantity * item.price)]
        for item in invoice.items
    ]
    return [["Description", "Qty", "Unit price", "Amount"], *rows]


def _sums(invoice: Invoice, chance: Random) -> list[list[str]]:
    return [
        [chance.choice(["Subtotal", "Net amount"]), invoice.money(invoice.subtotal)],
        [f"{chance.choice(['VAT', 'Sales tax'])} {invoice.tax_percent}%", invoice.money(invoice.tax)],
        [chance.choice(_TOTAL), invoice.money(invoice.total)],
    ]


def _in_one_line(company: Company) -> str:
    return ", ".join(company)
