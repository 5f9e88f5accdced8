"""Lists the other ways to write an English word: its stem's forms, abbreviations and synonyms.

The index stores words as they are written, so it is the search that spells these out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

Forms = dict[str, float]
"""Spellings, each with how surely it means the word, from 0 to 1."""

SAME, ABBREVIATED, INFLECTED, DERIVED, GUESSED = 1.0, 0.9, 0.8, 0.55, 0.35

_INFLECTIONS = ("ed", "ing")
_DERIVATIONS = (
    "er",
    "or",
    "ion",
    "ation",
    "ment",
    "al",
    "ance",
    "ence",
    "ity",
    "ive",
    "ly",
    "ship",
)
_MIN_STEM, _MIN_DERIVED_STEM, _MIN_CUT_SHORT = 3, 4, 4
_IRREGULAR = """
    person people, child children, man men, woman women, index indices, analysis analyses,
    criterion criteria, leaf leaves, shelf shelves, pay paid, buy bought, sell sold sale,
    send sent, spend spent, build built, win won, lose lost loss, write wrote written,
    make made, take took taken, born birth, ship shipped shipping shipment, choose chose chosen,
    begin began begun
"""
# Each group is a word, and then what people who name columns write for it.
_ABBREVIATIONS = """
    account acct acc, actual act, address addr, adjustment adj, administrator admin,
    aggregate agg, amount amt, application app, approved appr, attribute attr,
    authorization auth, authentication auth, available avail, average avg, balance bal,
    business biz, calculated calc, calendar cal, campaign cmpgn, category cat catg, change chg,
    channel chnl, charge chrg, claim clm, code cd, comment cmt, company co, configuration config
    cfg, contract cntr, conversion conv, corporation corp, count cnt, country ctry cntry,
    county cnty, credit cr, currency ccy curr, current curr cur, customer cust, database db,
    date dt, debit dr, deleted del, delivery dlv dlvry, department dept, description desc descr,
    destination dest dst, detail dtl, development dev, difference diff, dimension dim,
    discount disc, district dist, division div, document doc, duration dur, effective eff,
    employee emp empl, environment env, error err, estimate est, event evt, expense exp,
    expiration exp, external ext, fact fct, finance fin, flag flg, forecast fcst, frequency freq,
    government gov govt, group grp, header hdr, history hist, hour hr, identifier id, image img,
    impression impr, index idx, indicator ind, information info, insurance ins,
    international intl, inventory inv, invoice inv, item itm, language lang, latitude lat,
    length len, level lvl, limit lmt, location loc, longitude lon lng, management mgmt,
    manager mgr, manufacturer mfr mfg, market mkt, marketing mktg, maximum max, member mbr,
    merchant merch, message msg, minimum min, minute min, month mth mo, name nm, number num no nbr
    nr, object obj, operation op, opportunity opp oppty, order ord, organization org,
    organisation org, original orig, package pkg, parameter param, password pwd passwd,
    payment pmt pymt, percent pct, percentage pct, period prd, phone ph tel, policy pol,
    position pos, preference pref, previous prev, price prc, priority prio, product prod prd,
    production prod, project proj, promotion promo, property prop, purchase purch, quantity qty,
    quarter qtr, received rcvd, record rec, reference ref, region rgn, registration reg,
    report rpt, representative rep, request req, response resp, return rtn, revenue rev,
    salary sal, schedule sched, second sec, segment seg, sequence seq, service svc, session sess,
    shipment shp, source src, staging stg, standard std, statement stmt, statistic stat,
    status sts stat, subscription sub subs, summary smry, supplier supp, system sys, target tgt,
    telephone tel, temperature temp, temporary tmp temp, text txt, ticket tkt, time tm,
    timestamp ts, total tot ttl, transaction txn trx tx trans, transfer xfer, type typ,
    updated upd, user usr, value val, vendor vnd vndr, version ver, volume vol, warehouse wh whse,
    week wk, weight wt, year yr
"""
_SYNONYMS = """
    customer client buyer, employee staff worker, vendor supplier, store shop, product item,
    order purchase, revenue sale income, price cost, salary wage, invoice bill, company business
    firm, phone telephone mobile, refund return, cancellation churn, shipment delivery,
    stock inventory, category type kind, start begin, zip postcode
"""
_INITIALS = """
    ltv lifetime value, clv customer lifetime value, dob date birth, fname first name,
    lname last name, zip postal code, mrr monthly recurring revenue, arr annual recurring revenue,
    aov average order value, dau daily active users, wau weekly active users,
    mau monthly active users, ctr click rate, cac customer acquisition cost, po purchase order,
    gl general ledger, ap accounts payable, ar accounts receivable, fx exchange rate,
    fy fiscal year, hr human resources, nps net promoter score, ssn social security number,
    uom unit measure, ytd year date, mtd month date, cogs cost goods sold,
    gmv gross merchandise value, kpi key performance indicator, sku stock keeping unit
"""


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split(",")]


def _both_ways(text: str) -> dict[str, list[str]]:
    others: dict[str, list[str]] = defaultdict(list)
    for word, *short in _groups(text):
        others[word] += short
        for each in short:
            others[each].append(word)
    return dict(others)


_SHORT_OR_LONG, _OTHER_FORMS = _both_ways(_ABBREVIATIONS), _both_ways(_IRREGULAR)
_ALIKE = {word: group for group in _groups(_SYNONYMS) for word in group}
PHRASES = {initials: words for initials, *words in _groups(_INITIALS)}
"""Abbreviations of several words, which are listed without their stop words."""


@lru_cache(maxsize=2000)
def forms_of(word: str) -> Forms:
    """Return the spellings that may mean a word. Most are no English, and so match nothing."""
    if not (word.isascii() and word.isalpha()):
        return {word: SAME}
    singulars = _singulars(word)
    stems = {*singulars, *(s for each in singulars for s in _without(each, _INFLECTIONS))}
    stems |= {other for stem in stems for other in _OTHER_FORMS.get(stem, ())}
    roots = {root for stem in stems for root in (stem, *_without(stem, _DERIVATIONS))}
    roots = {root for root in roots if len(root) >= _MIN_DERIVED_STEM}
    related = {*roots, *(f for root in roots for f in _with(root, _DERIVATIONS + _INFLECTIONS))}
    related |= {other for singular in singulars for other in _ALIKE.get(singular, ())}
    levels = {
        GUESSED: {word[:end] for end in range(_MIN_CUT_SHORT, len(word) - 2)},
        DERIVED: _and_plurals(related),
        INFLECTED: _and_plurals(stems) | {f for stem in stems for f in _with(stem, _INFLECTIONS)},
        ABBREVIATED: _and_plurals({s for stem in stems for s in _SHORT_OR_LONG.get(stem, ())}),
        SAME: _and_plurals(singulars),
    }
    return {form: closeness for closeness, forms in levels.items() for form in forms}


def is_abbreviation(word: str) -> bool:
    """Return whether a word is a known abbreviation, or has one."""
    return word in _SHORT_OR_LONG


def other_number(word: str) -> str:
    """Return the likeliest singular of a plural, or else the plural."""
    singulars = _singulars(word) - {word}
    return min(singulars, key=len) if singulars else _plural(word)


def initials_in(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each known abbreviation of some consecutive words, with those words."""
    for initials, phrase in PHRASES.items():
        for start in range(len(words) - len(phrase) + 1):
            some = words[start : start + len(phrase)]
            if all(forms_of(a).get(b) == SAME for a, b in zip(some, phrase, strict=True)):
                yield initials, some


def _singulars(word: str) -> set[str]:
    found = {word}
    if len(word) > _MIN_STEM and word.endswith("s") and not word.endswith(("ss", "us")):
        found.add(word[:-1])
        if word.endswith("ies"):
            found.add(f"{word[:-3]}y")
        elif word.endswith(("sses", "uses", "xes", "ches", "shes", "oes")):
            found.add(word[:-2])
    return found


def _and_plurals(words: set[str]) -> set[str]:
    return words | {_plural(word) for word in words if len(word) >= _MIN_STEM or word == "id"}


def _plural(word: str) -> str:
    if word.endswith("y") and word[-2] not in "aeiou":
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith(("s", "x", "ch", "sh")) else f"{word}s"


def _without(word: str, endings: Sequence[str]) -> Iterator[str]:
    """Yield the words that this may have been made from: `plan`, `rate`, `copy`."""
    for stem in (word.removesuffix(ending) for ending in endings if word.endswith(ending)):
        if len(stem) < _MIN_STEM:
            continue
        yield f"{stem}e"
        if not _doubles(stem):
            yield stem
        if stem[-1] == stem[-2]:
            yield stem[:-1]
        if stem[-1] == "i":
            yield f"{stem[:-1]}y"


def _with(stem: str, endings: Sequence[str]) -> Iterator[str]:
    """Yield the words that the endings may make of a stem."""
    for ending in endings if len(stem) >= _MIN_STEM else ():
        if ending[0] not in "aeiou":
            yield stem + ending
        elif _doubles(stem):
            yield stem + stem[-1] + ending
        elif stem.endswith("y") and stem[-2] not in "aeiou" and ending[0] != "i":
            yield f"{stem[:-1]}i{ending}"
        else:
            yield stem.removesuffix("e") + ending


def _doubles(stem: str) -> bool:
    """Return whether an ending doubles the last letter, so that `rating` is not from `rat`."""
    vowels = [at for at, letter in enumerate(stem) if letter in "aeiou"]
    return vowels == [len(stem) - 2] and stem[-1] not in "wxy"
