"""Ways to read a cell of a log: as a receiver, a hash, a label, a status or an amount."""

from cgl.io.values import ID, VALUE_UNITS, Kind, number_readings

#: Empty where the transaction creates a contract.
RECEIVER = Kind(
    f"coalesce(nullif({ID}, 'Contract Creation'), '')",
    "an address or nothing",
    is_id=True,
    keeps_final_ids=True,
)
#: 0 where there is none. Only rows of equal content are told apart by it, so 64 bits suffice.
HASH = Kind(
    """CASE WHEN {0} IS NULL THEN 0::UBIGINT
            ELSE hash(lower(regexp_replace({0}, '^[0\\\\][xX]|[.]0$', '', 'g'))) END""",
    "any text",
    takes_lists=True,
)
#: Tools write the place of one trace as 0,1 or [0, 1] or {0,1}. This is "0 1" for all of them.
CALL_PATH = Kind(
    """trim(regexp_replace(regexp_replace(coalesce({0}, ''), '^([0-9]+)[.]0$', '\\1'),
                           '[^0-9a-zA-Z]+', ' ', 'g'))""",
    "any text",
    takes_lists=True,
)
#: Where in its transaction a transfer stands.
INDEX = Kind(f"hash({CALL_PATH.sql})", "any text", takes_lists=True)
PHISHING_WORDS = "true|yes|positive|phishing|phish|phish.?hack|scam|fraud|illicit|malicious"
#: An explorer's name tags, such as Fake_Phishing12 and Upbit Hacker 3. Any other tag is no label.
_NAME_TAG = r"fake.?phishing ?[0-9]*|.+ (hack|hacker|exploiter|scammer|drainer)( ?[0-9]+)?"
_DENIAL = r"\b(no|not|non|anti|white|ethical)\b"
NORMAL_WORDS = "false|no|negative|normal|non.?phishing|benign|legit|legitimate|licit"
UNLABELLED_WORDS = ("unlabeled", "unlabelled", "unknown")
#: 1 for phishing, 0 for normal and -1 for an account that is listed as having no label.
LABEL = Kind(
    f"""CASE WHEN TRY_CAST(replace({{0}}, ',', '.') AS DOUBLE) = 1
                  OR regexp_full_match(lower({{0}}), '{PHISHING_WORDS}') THEN 1
             WHEN regexp_full_match(lower({{0}}), '{_NAME_TAG}')
                  AND NOT regexp_matches(lower({{0}}), '{_DENIAL}') THEN 1
             WHEN TRY_CAST(replace({{0}}, ',', '.') AS DOUBLE) = 0
                  OR regexp_full_match(lower({{0}}), '{NORMAL_WORDS}') THEN 0
             WHEN lower({{0}}) IN {UNLABELLED_WORDS} THEN -1 END""",
    "1, true, yes, positive or phishing; 0, false, no, negative or normal; or unlabelled",
)
#: A label that stands in the log, where a cell may be empty.
FLAG = LABEL.unless("{0} IS NULL", "-1")
_TRUE, _FALSE = (
    "lower({0}) IN ('1', '1.0', '1,0', 'true')",
    "lower({0}) IN ('0', '0.0', '0,0', 'false')",
)
#: These two tell whether the transaction failed. Receipts before October 2017 have no status.
STATUS = Kind(
    f"""CASE WHEN {{0}} IS NULL OR {_TRUE} OR regexp_matches({{0}}, '(?i)^(success|ok$|confirmed)')
             THEN false
             WHEN {_FALSE} OR regexp_matches({{0}}, '(?i)^(error|fail|revert)') THEN true END""",
    "nothing, 1 or success, or else 0, error or failed",
)
IS_ERROR = Kind(
    f"CASE WHEN {{0}} IS NULL OR {_FALSE} THEN false WHEN {_TRUE} THEN true END",
    "nothing or 0, or else 1",
)
#: A node's message, such as "out of gas". Tools have many words for having none.
ERROR = Kind(
    f"""NOT ({{0}} IS NULL OR {_FALSE} OR lower({{0}}) IN
             ('none', 'null', '<nil>', 'nan', 'na', 'n/a', '\\n', '-', 'no', 'ok', 'success'))""",
    "any text",
    takes_lists=True,
)
#: The `Status` of Etherscan's internal transactions is an error flag.
ERROR_STATUS = Kind(
    f"coalesce({IS_ERROR.sql}, {STATUS.sql})", "nothing, 0 or success, or else 1, error or failed"
)


def amounts(unit: str, decimal: str | None, whole: bool = False, places: str = "") -> list[Kind]:
    """Ways to read an amount into ether. `whole` refuses a fraction of the unit.

    `places` is SQL for how far to move the decimal point, where that is not as `unit` says.
    """
    expected = "a number"
    if whole and places:
        expected = "a whole number of the token's smallest unit (or give --token-decimals 0)"
    elif whole:
        expected = "a whole number of wei (or give --value-unit)"
    kinds, places = [], places or str(VALUE_UNITS[unit])
    for option, text in number_readings(decimal).items():
        number = f"TRY_CAST({text} AS DOUBLE)"
        # Shifting the text rounds once, and so gives the very number that a file in ether would.
        shifted = f"""coalesce(TRY_CAST({text} || ('e-' || {places}) AS DOUBLE),
                               {number} / CAST('1e' || {places} AS DOUBLE))"""
        fits = f"{number} BETWEEN 0 AND 1e300" + f" AND {number} = floor({number})" * whole
        sql = f"CASE WHEN {fits} THEN abs({number if places == '0' else shifted}) END"
        hint = "0 or more, written like the other rows (see --decimal)"
        kinds.append(Kind(sql, f"{expected}, {hint}", option.strip()))
    return kinds
