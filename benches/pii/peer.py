"""Presidio, with its recognisers for the types that both detectors have."""

import time

import tldextract
from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry
from presidio_analyzer import predefined_recognizers as built_in
from presidio_analyzer.nlp_engine import SpacyNlpEngine

TYPES = {
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "card",
    "US_SSN": "ssn",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip",
    "MAC_ADDRESS": "mac",
    "CRYPTO": "crypto",
    "US_PASSPORT": "passport",
    "URL": "url",
}

# A type, a start, an end and a score.
Hit = tuple[str, int, int, float]

# It would fetch the list of domain endings, of which it has a copy.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # type: ignore[assignment]


def recognisers(*phone: EntityRecognizer) -> list[EntityRecognizer]:
    return [
        *phone,
        built_in.EmailRecognizer(),
        built_in.CreditCardRecognizer(),
        built_in.UsSsnRecognizer(),
        built_in.IbanRecognizer(),
        built_in.IpRecognizer(),
        built_in.MacAddressRecognizer(),
        built_in.CryptoRecognizer(),
        built_in.UsPassportRecognizer(),
        built_in.UrlRecognizer(),
    ]


def analyze(texts: list[str]) -> tuple[list[list[Hit]], float]:
    """The whole analyzer, in which words of the context raise scores. Gives its hits and its time in seconds."""
    language = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": "en_core_web_sm"}])
    language.load()
    engine = AnalyzerEngine(RecognizerRegistry(recognisers(built_in.PhoneRecognizer())), language)
    engine.analyze(texts[0], "en")
    started = time.perf_counter()
    results = [engine.analyze(text, "en") for text in texts]
    seconds = time.perf_counter() - started
    hits = [[(TYPES[each.entity_type], each.start, each.end, each.score) for each in found] for found in results]
    return [without_domains_of_emails(found) for found in hits], seconds


def without_domains_of_emails(hits: list[Hit]) -> list[Hit]:
    """It also reports parts of an email address as URLs, which does no harm and is not held against it."""
    emails = [(start, end) for kind, start, end, _ in hits if kind == "email"]
    return [hit for hit in hits if hit[0] != "url" or not any(start < hit[2] and hit[1] < end for start, end in emails)]


def seconds_alone(texts: list[str], phone_regions: tuple[str, ...]) -> float:
    """The recognisers called directly, with no language model: the best of three passes, after one text to warm up."""
    chosen = recognisers(*[built_in.PhoneRecognizer(supported_regions=phone_regions)] * bool(phone_regions))

    def one_pass(some: list[str]) -> float:
        started = time.perf_counter()
        for text in some:
            for recogniser in chosen:
                recogniser.analyze(text, recogniser.supported_entities, None)  # type: ignore[arg-type]
        return time.perf_counter() - started

    one_pass(texts[:1])
    return min(one_pass(texts) for _ in range(3))


def default_regions() -> tuple[str, ...]:
    return tuple(built_in.PhoneRecognizer.DEFAULT_SUPPORTED_REGIONS)
