"""What an invoice says, how its issuer spells dates and amounts, and how a person would type its fields."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import NamedTuple

QUESTIONS = (
    "What is the invoice number?",
    "What is the date of the invoice?",
    "Who issued the invoice?",
    "Who is the customer?",
    "What is the total amount due?",
    "What is the purchase order number?",
    "How long is the payment term?",
)

_NAME_STARTS = (
    "Ald",
    "Bram",
    "Cor",
    "Dun",
    "Elm",
    "Fen",
    "Gal",
    "Hol",
    "Kes",
    "Lor",
    "Mar",
    "Nor",
    "Quil",
    "Tarn",
    "Vel",
)
_NAME_ENDS = (
    "averth",
    "brindle",
    "cairne",
    "dovar",
    "enmoor",
    "fallow",
    "glade",
    "ixen",
    "mereth",
    "osk",
    "quay",
    "wyke",
)
_TRADES = (
    "Logistics", "Packaging", "Foods", "Instruments", "Print", "Joinery", "Textiles", "Electrical", "Marine Supply",
    "Office Systems", "Glass & Glazing", "Analytics", "Tool Hire", "Catering",
)  # fmt: skip
_LEGAL_FORMS = "Ltd", "Limited", "Inc.", "LLC", "GmbH", "B.V.", "plc", "Co."
_STREETS = "Mill Lane", "Harbour Road", "Foundry Street", "Station Way", "Orchard Row", "Canal Wharf"
_GOODS = (
    "Pallet delivery", "Corrugated boxes", "Site survey", "Replacement filters", "Annual licence", "Oak shelving",
    "Calibration service", "Printed brochures", "Cable, 50 m reel", "Cleaning, per visit", "Safety gloves", "Storage",
)  # fmt: skip
_TERMS = {7: "seven", 10: "ten", 14: "fourteen", 21: "twenty-one", 30: "thirty", 45: "forty-five", 60: "sixty"}
_DATE_STYLES = (
    "{0.day} {0:%B} {0.year}", "{0:%B} {0.day}, {0.year}", "{0:%d} {0:%b} {0.year}", "{0:%Y-%m-%d}", "{0:%d.%m.%Y}",
    "{0:%m/%d/%Y}", "{0.day}{1} {0:%B} {0.year}",
)  # fmt: skip
_MONEY_STYLES = "${}", "£{}", "EUR {}", "{} USD", "{}"
_SHARE_WITH_ORDER, _SHARE_WITH_TERM, _SHARE_IN_LOWER_CASE = 0.6, 0.75, 0.2
_CENT = Decimal("0.01")


class Company(NamedTuple):
    name: str
    street: str
    town: str


class Item(NamedTuple):
    goods: str
    quantity: int
    price: Decimal


@dataclass(frozen=True)
class Invoice:
    number: str
    day: date
    issuer: Company
    customer: Company
    items: list[Item]
    order: str | None
    term: int | None  # in days
    # The rest are not asked for. They look like what is.
    carrier: Company
    account: str
    delivered: date
    tax_percent: int
    date_style: str
    money_style: str

    @property
    def subtotal(self) -> Decimal:
        return sum((item.quantity * item.price for item in self.items), Decimal(0))

    @property
    def tax(self) -> Decimal:
        return (self.subtotal * self.tax_percent / 100).quantize(_CENT)

    @property
    def total(self) -> Decimal:
        return self.subtotal + self.tax

    def dated(self, day: date) -> str:
        ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(day.day, "th")
        return self.date_style.format(day, ending)

    def money(self, amount: Decimal) -> str:
        return self.money_style.format(f"{amount:,.2f}")

    def term_in_words(self, chance: Random) -> str:
        assert self.term is not None
        word = _TERMS[self.term]
        return chance.choice([f"{self.term} days", f"{word} days", f"{word} ({self.term}) days"])


def draw_invoice(chance: Random) -> Invoice:
    day = date(2022, 1, 1) + timedelta(chance.randrange(1200))
    serial, order = chance.randrange(100, 9999), chance.randrange(10000, 99999)
    numbers = f"INV-{serial:05}", f"{day.year}/{serial}", f"{serial:06}", f"{chance.choice('ABFKR')}{serial}-{day:%y}"
    orders = f"PO-{order}", f"45000{order}", f"P{order}/{chance.randint(1, 9)}"
    items = [
        Item(goods, chance.randint(1, 24), chance.randrange(40, 4000) * 10 * _CENT)
        for goods in chance.sample(_GOODS, chance.randint(1, 6))
    ]
    return Invoice(
        number=chance.choice(numbers),
        day=day,
        issuer=_company(chance),
        customer=_company(chance),
        items=items,
        order=chance.choice(orders) if chance.random() < _SHARE_WITH_ORDER else None,
        term=chance.choice(list(_TERMS)) if chance.random() < _SHARE_WITH_TERM else None,
        carrier=_company(chance),
        account=f"{chance.choice(['C-', 'AC', ''])}{chance.randrange(10000, 99999)}",
        delivered=day - timedelta(chance.randint(1, 20)),
        tax_percent=chance.choice([5, 8, 19, 20]),
        date_style=chance.choice(_DATE_STYLES),
        money_style=chance.choice(_MONEY_STYLES),
    )


def _company(chance: Random) -> Company:
    name, town = (chance.choice(_NAME_STARTS) + chance.choice(_NAME_ENDS) for _ in range(2))
    street = f"{chance.randint(1, 180)} {chance.choice(_STREETS)}"
    return Company(f"{name} {chance.choice(_TRADES)} {chance.choice(_LEGAL_FORMS)}", street, town)


def typed_labels(invoice: Invoice, chance: Random) -> list[str]:
    """A cell for each of `QUESTIONS`: dates in ISO, amounts bare, and names now and then without their capitals."""
    issuer, customer = (
        company.name.lower() if chance.random() < _SHARE_IN_LOWER_CASE else company.name
        for company in (invoice.issuer, invoice.customer)
    )
    total, term = f"{invoice.total.normalize():f}", f"{invoice.term} days" if invoice.term else ""
    return [invoice.number, invoice.day.isoformat(), issuer, customer, total, invoice.order or "", term]
