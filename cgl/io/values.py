"""Ways to read the text of a cell: as an id, or as a number in any spelling."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Kind:
    """SQL over a cell's trimmed text `{0}` that gives NULL for a bad value."""

    sql: str
    expected: str
    option: str = ""  # what tells this way from the others
    diagnose: Callable[[str], str | None] = lambda _: None  # a bad cell's cause, where it shows one
    is_id: bool = False
    keeps_final_ids: bool = False  # whether it changes no cell that is `ids.in_final_form`
    takes_lists: bool = False  # whether a cell of JSON may hold a list or an object

    def cause(self, text: str) -> str:
        """Why a cell with this text is bad."""
        return self.diagnose(text) or f"expected {self.expected}"

    def over(self, text: str) -> str:
        """The SQL, for this expression."""
        return self.sql.replace("{0}", text)

    def unless(self, condition: str, filler: str) -> "Kind":
        """This way, except that a row that meets the SQL `condition` gets the SQL `filler`."""
        sql = f"CASE WHEN {condition} THEN {filler} ELSE {self.sql} END"
        return replace(self, sql=sql, keeps_final_ids=False)


TEXT = Kind("coalesce({0}, '')", "any text")
HEX = "0[xX][0-9a-fA-F]+"
ID = f"CASE WHEN regexp_full_match({{0}}, '{HEX}') THEN lower({{0}}) ELSE nfc_normalize({{0}}) END"
ADDRESS = Kind(ID, "an address or id", is_id=True, keeps_final_ids=True)

VALUE_UNITS = {"ether": 0, "gwei": 9, "wei": 18}  # how many places lie between each and ether
TIME_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "serial": 0}
DECIMALS = {"point": (".", ","), "comma": (",", ".")}  # the decimal and the thousands mark
DATE_ORDERS = {"dmy": "%d/%m/", "mdy": "%m/%d/"}


def number_readings(decimal: str | None) -> dict[str, str]:
    """SQL for a number's text in its plain form, by the option that asks for each spelling."""
    forms = {} if decimal else {"--decimal point": "{0}"}
    text = "regexp_replace({0}, '(?i) ?(eth|ether)$', '')"
    for name, (mark, thousands) in DECIMALS.items():
        if decimal in (None, name):
            gap = f"[{thousands}'' \u00a0\u202f]"
            grouped = f"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+([{mark}][0-9]*)?"
            forms[f"--decimal {name} "] = f"""replace(
                CASE WHEN regexp_full_match({text}, '{grouped}')
                     THEN regexp_replace({text}, '{gap}', '', 'g')
                     WHEN NOT contains({text}, '{thousands}') THEN {text} END, '{mark}', '.')"""
    return forms
