"""What the words of a heading or a row suggest. Structure has the last word, so a miss here is seldom fatal."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache

from orchestra.text.lines import one_line

MAX_HEADING_WORDS = 8
READ_LENGTH = 400  # of any text, so that a long one costs no more than a short one


class Role(Enum):
    ID = auto()
    QUESTION = auto()
    SUBJECT = auto()  # the question, or else the text that it is about
    SECTION = auto()
    GUIDANCE = auto()
    MAPPING = auto()
    ANSWER = auto()
    VERDICT = auto()  # an answer only if the column is there to be filled: "Compliance" may also list standards
    MARK = auto()
    COMMENT = auto()
    EVIDENCE = auto()
    THEIRS = auto()
    UNKNOWN = auto()


ANSWERING = frozenset((Role.ANSWER, Role.VERDICT, Role.MARK, Role.COMMENT, Role.EVIDENCE))


def _words(alternatives: str) -> re.Pattern[str]:
    """Whole words, one pattern for each word of `alternatives`: `_` stands for a space, and `*` for any ending."""
    patterns = "|".join(alternatives.split()).replace("_", " ").replace("*", r"\w*")
    return re.compile(rf"(?<!\w)(?:{patterns})(?!\w)", re.IGNORECASE)


MARK = _words(
    r"""yes no y n n/?a n\.a\.? not_applicable partial(ly)? partly planned in_progress unknown true false
    (fully_|partially_)?(meets|complies) does_not_(meet|comply) not_in_place unsure not_sure don['’]t_know
    (fully_|partially_|not_|non-?_?)(compliant|supported|met|implemented) compliant supported met implemented ja
    nein nee nej teilweise entfällt oui non partiel* s[ií] sì sim não parcial* tak nie да нет частично はい いいえ 是
    否"""
)
NEGATIVE = _words("no not non does_not")
FURTHER = _words("additional further more supporting other general")
SELF_RATED = _words("self-?_?(assess|scor|rat|evaluat)*")
PROMPT = re.compile(r"\W*(please )?(select|choose)( one| an? \w+)?\W*", re.IGNORECASE)  # first in a drop-down
EMPTY_BOX = frozenset("☐□◻○-")
RESPONDENT = _words(
    "vendor* supplier* provider* bidder* respondent* contractor* tenderer* offeror* third-?_?party your csp"
)
ROLES = {
    Role.THEIRS: _words(
        """analyst* assessor* reviewer* auditor* evaluator* approver* internal_(use|only|notes?|comments?)
        office_use official_use do_not scor(e|es|ing) weight* points risk_(rating|level) override preferred
        expected findings?
        (customer|client|buyer|purchaser|institution|review|audit|evaluation)('?s)?_(notes?|comments?|remarks?|use|status)
        reviewed_by priority owner assigned prüfer* bewertung punkte gewicht* évaluateur* evaluador* оценка
        балл*"""
    ),
    Role.GUIDANCE: _words(
        """guidance guidelines? instructions? help hints? tips? examples? reason_for_question anleitung hinweis*
        consignes? (answer|response|question)_(type|format|options?)
        (possible|sample|previous|prior)_(answers?|responses?)"""
    ),
    Role.MAPPING: _words("mappings? mapped crosswalk frameworks? iso nist pci hipaa cobit"),
    Role.COMMENT: _words(
        """comments? commentary notes? remarks? explanations? explain details? detailed justification rationale
        narrative elaborat* clarifications? observations?
        (additional|further|more|supporting|other)_(info*|context) implementation_description
        (answer|response)_description (long|full)_(answer|response)
        describe kommentar* bemerkung* anmerkung* erläuterung* begründung
        commentaires? remarques? précisions? comentarios? comentários? observaciones observações commenti
        opmerking* toelichting uwagi komentarz* комментари* примечани* пояснени* 備考 コメント 备注 说明"""
    ),
    Role.ANSWER: _words(
        r"""answers? (?<!incident\s)responses? repl(y|ies) yes_?/_?no y_?/_?n antwort* r[ée]ponses? respuestas?
        respostas? rispost[ae] antwoord* svar odpowied* ответ ответы 回答* 答案 답변 ja_?/_?nein oui_?/_?non"""
    ),
    Role.ID: _words(r"id ids ref number num nr no\. \# № item_no code index identifier"),
    Role.EVIDENCE: _words("evidence links? urls? attachments? references? sources? nachweis* preuves? evidencias?"),
    Role.VERDICT: _words("complian(ce|t) comply conform* status supported availability in_place implemented"),
    Role.SECTION: _words(
        "sections? categor* sub-?categor* domains? areas? topics? themes? family title kategorie thema"
    ),
    Role.QUESTION: _words(
        "questions? quer(y|ies) fragen? preguntas? perguntas? domand[ae] vraag vragen fråga pytani[ea] "
        "вопрос* 質問* 问题"
    ),
    Role.SUBJECT: _words(
        """requirements? requests? controls? criteri(a|on) specifications? anforderung* exigences? requisitos?
        требовани*"""
    ),
}
REQUEST = _words(
    """describe explain provide list specify state identify indicate detail outline summari[sz]e confirm select
    give attach tell what which who when where how why do does did is are has have can will if"""
)
NOTE = _words(
    r"""©.? copyright all_rights end_of thanks? notes?: nb instructions? signature signed totals? confidential$
    version_\d*
    (please_)?(return|send|submit|email|complete|fill|read|answer|respond_to)_(the|this|all|each|every|in|out|only)
    (the|these)_(following_)?questions this_(section|questionnaire|sheet|form) for_(any_)?questions
    questions\?"""
)
SIGNING = _words("signature signed")
REVIEWING = _words("risk severity rating follow-?_?up remediation results? verdict assessment evaluation review$ gaps?")
FACT = _words("name address e-?mail phone date number website url contact country version")
FOLLOW_UP = _words(r"if_(yes|no|so|not|applicable) if_[\"“'](yes|no)")
NOT_TO_FILL = _words(
    """instructions? examples? samples? faqs? glossary definitions change_?log revisions? history internal_use
    scoring analyst* evaluator* reviewer* assessor*"""
)
FOR_OTHERS = _words("internal office_use analyst* assessor* reviewer* auditor* evaluator* do_not_(fill|edit|complete)")
ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
NUMBERING = re.compile(r"\W*(?:(?:[A-Za-z]{0,6}[-. ]?\d[\d.]*|[a-z][.)])[\s.):-]+)?(?:please\s+|briefly\s+)*", re.I)
NUMBERED_TITLE = re.compile(r"(section|part|chapter|domain)\s+\w{1,4}\b", re.IGNORECASE)
LETTERS = re.compile(r"[^\W\d_]{2}")
WORD = re.compile(r"(?<!\S)[^\W\d_]+(?![\d.]*\d)(?=\W|$)")
LISTED = re.compile(r"[\w ]{1,20}(?:/[\w ]{1,20}){1,5}")


@lru_cache(maxsize=4096)
def role_of(heading: str) -> Role:
    heading = heading[:READ_LENGTH]
    core = one_line(ASIDE.sub(" ", heading)).strip(" :*?")
    if len(core.split()) > MAX_HEADING_WORDS:  # a name, and then how to fill the column
        core = re.split(r"\n| [-–] |: ", ASIDE.sub(" ", heading).strip())[0]
        if len(core.split()) > MAX_HEADING_WORDS:
            return Role.UNKNOWN
    if any(FOR_OTHERS.search(aside) for aside in ASIDE.findall(heading)):
        return Role.THEIRS
    if choices_in(heading) and not any(ROLES[role].search(core) for role in (Role.THEIRS, Role.GUIDANCE, Role.COMMENT)):
        return Role.ANSWER
    if MARK.fullmatch(core):
        return Role.MARK
    role = next((role for role, words in ROLES.items() if words.search(core)), Role.UNKNOWN)
    return Role.VERDICT if role in (Role.THEIRS, Role.UNKNOWN) and SELF_RATED.match(core) else role


def choices_in(heading: str) -> list[str]:
    """The options of a heading such as `Compliant (Yes/No/N/A)`."""
    for listed in LISTED.findall(re.sub(r"(?i)\bN/A\b", "N_A", heading[:READ_LENGTH])):
        first, *rest = (part.strip().replace("N_A", "N/A") for part in listed.split("/"))
        options = list(dict.fromkeys([*first.split()[-1:], *rest]))
        if len(options) > 1 and all(MARK.fullmatch(option) for option in options):
            return options
    return []


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def has_words(text: str) -> bool:
    return bool(LETTERS.search(text, 0, READ_LENGTH))


def has_question_mark(text: str) -> bool:
    return "?" in text or "？" in text or "؟" in text


def starts_with(words: re.Pattern[str], text: str) -> bool:
    """After any numbering and a "please"."""
    lead = NUMBERING.match(text, 0, READ_LENGTH)
    return bool(words.match(text) or (lead and words.match(text, lead.end())))


def asks(text: str) -> bool:
    return has_question_mark(text) or (" " in text and starts_with(REQUEST, text))


def is_sentence(text: str) -> bool:
    start = text[:READ_LENGTH]
    return len(WORD.findall(start)) > 5 or start.endswith((".", "。")) or (len(start) > 15 and max(start) > "\u2e80")


def looks_like_id(text: str) -> bool:
    if len(text) > 24 or text.count(" ") > 2:
        return False
    return any(map(str.isdigit, text)) or len(text.strip(".()")) == 1


def names_a_topic(sheet: str) -> bool:
    """Unlike `Sheet1`, or a name that only says what kind of sheet this is."""
    return not re.search(r"(?i)\d$|question|response|answers|\bform\b|^sheet$", sheet)
