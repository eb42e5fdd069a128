"""What months, and the columns that hold times, are called in the languages that files often come in."""

import re

ENGLISH = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FULL = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
MONTHS = {"mrz": "mar", "mrt": "mar"} | {
    name[:length]: short
    for language in _FULL
    for name, short in zip(language.split(), ENGLISH, strict=True)
    for length in (3, 4, 5, None)
    if name[:length] != "jui"
}

FISCAL_YEARS = ("fiscalyear", "fy", "financialyear", "fiscalyr", "fiscyear", "fiscyr", "geschäftsjahr")
_PART_NAMES = {
    "year": "year yr yyyy jahr année annee año ano anno jaar " + " ".join(FISCAL_YEARS),
    "quarter": "quarter qtr quartal trimestre",
    "month": "month mon mo mm monat mois mes mês mese maand",
    "week": "week wk isoweek woche kw semaine semana weekno weeknum weeknumber weekofyear yearweek "
    "fiscalweek retailweek",
    "period": "period periode periodo fiscalperiod fiscalmonth fiscalquarter periodno periodnumber "
    "accountingperiod postingperiod per prd fiscper",
    "day": "day dd dy dayofmonth tag jour día dia giorno dag",
    "day of year": "dayofyear doy julianday",
    "hour": "hour hr hh he hourending hourofday time timeofday hhmm stunde zeit uhrzeit heure hora ora tijd",
    "minute": "minute min minuto",
    "second": "second sec",
}
PARTS = {part: names.split() for part, names in _PART_NAMES.items()}
_DATE_NAMES = ("ds", "timestamp", "datetime", "date", "time", "datum", "fecha")
TIMES = (*_DATE_NAMES, "period", "timeidx", "step", "t", "timestep")


def plain(name: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def part_named(name: str) -> str | None:
    name = plain(re.sub(r"\([^(]*\)", "", name))
    return next((part for part, names in PARTS.items() if name in names), None)


def names_weeks(name: str) -> bool:
    return part_named(name) == "week" or "week" in plain(name)


def is_time_name(name: str) -> bool:
    words = re.findall(r"[^\W_]+", name.casefold())
    return (
        plain(name) in TIMES
        or bool(part_named(name))
        or bool({*words} & {*_DATE_NAMES, "epoch", "unix", "ts"})
    )
