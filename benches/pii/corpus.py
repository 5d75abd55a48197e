"""Seeded text with labelled personal data in it, among look-alikes that are not personal."""

import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import phonenumbers
from faker import Faker

# Countries that both detectors know by default. Numbers from the others are written with their calling codes.
AT_HOME = {"US": "en_US", "GB": "en_GB", "DE": "de_DE", "FR": "fr_FR", "IN": "en_IN", "BR": "pt_BR"}
ABROAD = {"PL": "pl_PL", "SE": "sv_SE", "MX": "es_MX", "JP": "ja_JP", "ES": "es_ES", "NL": "nl_NL"}
BANKS = ["en_GB", "de_DE", "fr_FR", "es_ES", "nl_NL", "pl_PL"]
BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

# These say nothing of the value. Four in ten values, and as many look-alikes, stand in one.
NEUTRAL = ["I have {} on file.", "Please use {} from now on.", "Noted: {}", "Row 7,{},pending", "It was ({}) before."]
CUED = {
    "email": ["Write to {}.", "From: <{}>", '{{"email": "{}"}}'],
    "phone": ["Call me on {}.", "Phone: {}", "You can get hold of her at {} after six.", '{{"mobile": "{}"}}'],
    "card": ["My card is {}.", "Charge {} exp 12/28.", "Paid with credit card {}"],
    "ssn": ["SSN: {}", "Her social security number is {}.", '{{"ssn": "{}"}}'],
    "iban": ["IBAN: {}", "Send the refund to {} by Friday.", "Bank account {}."],
    "ip": ["Login from {} failed.", "client_ip={} status=200", "The IP address is {}."],
    "mac": ["The device's MAC is {}.", "ether {} txqueuelen 1000"],
    "crypto": ["My wallet is {}.", "Send 0.2 BTC to {}"],
    "passport": ["Passport number: {}", "Her passport ({}) expires in May.", "He travels on passport {}."],
    "url": ["My page is {}.", "See {} for more.", "[profile]({})"],
}


@dataclass
class Document:
    text: str = ""
    # The type, start and end of each value.
    labels: list[tuple[str, int, int]] = field(default_factory=list)


def in_fours(value: str, separator: str) -> str:
    return separator.join(value[at : at + 4] for at in range(0, len(value), 4))


def with_luhn(start: str, error: int = 0) -> str:
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(start)))
    return f"{start}{(error - total) % 10}"


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.locales = {name: Faker(name) for name in sorted({*AT_HOME.values(), *ABROAD.values()})}
        for offset, faker in enumerate(self.locales.values()):
            faker.seed_instance(seed * 100 + offset)
        self.fake = self.locales["en_US"]

    def digits(self, count: int) -> str:
        return "".join(self.random.choices("0123456789", k=count))

    def phone(self) -> str:
        """Only numbers that are valid in their plan, since Presidio finds no others."""
        region = self.random.choice(["US"] * 6 + [*AT_HOME, *ABROAD])
        while True:
            written = self.locales[(AT_HOME | ABROAD)[region]].phone_number().split("x")[0]
            try:
                number = phonenumbers.parse(written, region)
            except phonenumbers.NumberParseException:
                continue
            if phonenumbers.is_valid_number(number):
                break
        styles = phonenumbers.PhoneNumberFormat
        forms = [phonenumbers.format_number(number, style) for style in (styles.E164, styles.INTERNATIONAL)]
        at_home = [written, written, phonenumbers.format_number(number, styles.NATIONAL)]
        return self.random.choice(forms + at_home if region in AT_HOME else forms)

    def card(self) -> str:
        number = self.fake.credit_card_number()
        separator = self.random.choice(["", " ", "-"])
        if len(number) in (14, 15):
            return separator.join([number[:4], number[4:10], number[10:]])
        return in_fours(number, separator)

    def iban(self) -> str:
        return in_fours(self.locales[self.random.choice(BANKS)].iban(), self.random.choice(["", " "]))

    def bitcoin(self, sound: bool = True) -> str:
        body = bytes([self.random.choice([0, 5])]) + self.random.randbytes(20)
        whole = body + hashlib.sha256(hashlib.sha256(body if sound else b"").digest()).digest()[:4]
        number, text = int.from_bytes(whole, "big"), ""
        while number:
            number, digit = divmod(number, 58)
            text = BASE58[digit] + text
        return "1" * (len(whole) - len(whole.lstrip(b"\0"))) + text

    def value(self, kind: str, cued: bool) -> str:
        fake, choice = self.fake, self.random.choice
        makers: dict[str, Callable[[], str]] = {
            "email": lambda: choice([fake.free_email, fake.company_email, self.locales["de_DE"].company_email])(),
            "phone": self.phone,
            "card": self.card,
            # Nine bare digits, with nothing to say what they are, are not labelled as anything.
            "ssn": lambda: fake.ssn().replace("-", choice(["-", "-", " ", "" if cued else "-"])),
            "iban": self.iban,
            "ip": lambda: choice([fake.ipv4_public, fake.ipv4_public, fake.ipv4_private, fake.ipv6])(),
            "mac": lambda: choice([str.lower, str.upper])(fake.mac_address().replace(":", choice("::-"))),
            "crypto": self.bitcoin,
            "passport": fake.passport_number,
            "url": lambda: choice([fake.url, fake.uri, lambda: f"www.{fake.domain_name()}"])(),
        }
        return makers[kind]()

    def look_alike(self) -> tuple[str, str]:
        """A sentence that says what it is, and the value."""
        fake, digits, between = self.fake, self.digits, self.random.randint
        makers: list[tuple[str, Callable[[], str]]] = [
            ("Order {} has shipped.", lambda: digits(between(8, 12))),
            ("Invoice no. {} is overdue.", lambda: f"{between(2015, 2026)}-{digits(between(4, 6))}"),
            ("Tracking number {}", lambda: in_fours(f"94{digits(18)}", self.random.choice(["", " "]))),
            ("The voucher is {}.", lambda: in_fours(with_luhn(f"4{digits(14)}", between(1, 9)), " ")),
            ("IMEI {}", lambda: with_luhn(f"35{digits(12)}")),
            ("The batch is {}.", lambda: f"DE00{digits(18)}"),
            ("Part {} is in stock.", lambda: f"{digits(3)}-{digits(3)}-{digits(3)}"),
            ("The form shows {}.", lambda: f"000-{digits(2)}-{digits(4)}"),
            ("It was sent on {}.", lambda: self.moment("%Y-%m-%d %H:%M:%S")),
            ("It is due {}.", lambda: self.moment(self.random.choice(["%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y %H:%M"]))),
            ("created_at={}", lambda: str(between(1_400_000_000, 1_800_000_000) * self.random.choice([1, 1000]))),
            ("The total is ${}.", lambda: f"{between(1, 10**11) / 100:,.2f}"),
            ("Revenue was {} euros.", lambda: f"{between(10**6, 10**11):,}".replace(",", self.random.choice(" ."))),
            ("We upgraded to version {}.", lambda: ".".join(str(between(1, 20)) for _ in range(between(3, 4)))),
            ("The browser was {}.", lambda: f"Chrome/{between(90, 140)}.0.{between(4000, 7000)}.{between(1, 200)}"),
            ("The id is {}.", lambda: str(fake.uuid4())),
            ("See commit {}.", lambda: self.random.randbytes(20).hex()),
            ("The token is {}.", lambda: self.bitcoin(sound=False)),
            ("ISBN {}", lambda: self.random.choice([fake.isbn10, fake.isbn13])()),
            ("The barcode is {}.", fake.ean13),
            ("ZIP {}", fake.zipcode_plus4),
            ("The site is at {}.", lambda: f"{fake.latitude()}, {fake.longitude()}"),
            ("Run npm install {}.", lambda: f"{fake.word()}@{between(1, 20)}.{between(0, 9)}.{between(0, 9)}"),
            ("The image is {}.", lambda: f"{fake.word()}@2x.png"),
            ("I attached {}.", fake.file_name),
            ("The fingerprint is {}.", lambda: self.random.randbytes(16).hex(":")),
            ("The scores were {}.", lambda: " ".join(str(between(1, 999)) for _ in range(between(3, 6)))),
        ]
        sentence, make = self.random.choice(makers)
        return sentence, make()

    def moment(self, form: str) -> str:
        return datetime.fromtimestamp(self.random.randint(10**9, 18 * 10**8), UTC).strftime(form)

    def document(self) -> Document:
        document = Document()
        for _ in range(24):
            role, cued = self.random.random(), self.random.random() < 0.6
            kind = self.random.choice([*CUED, "email", "phone", "phone"]) if role < 0.2 else None
            if kind:
                sentence, value = self.random.choice(CUED[kind]), self.value(kind, cued)
            elif role < 0.4:
                sentence, value = self.look_alike()
            else:
                sentence, value = "{}", self.fake.sentence(12)
            if role < 0.4 and not cued and kind != "passport":
                sentence = self.random.choice(NEUTRAL)
            start = len(document.text) + sentence.format("\0").index("\0")
            if kind:
                document.labels.append((kind, start, start + len(value)))
            document.text += sentence.format(value) + self.random.choice(" \n")
        return document


def generate(seed: int, count: int) -> list[Document]:
    writer = Writer(seed)
    return [writer.document() for _ in range(count)]
