"""What an answer's opening amounts to: yes, no, or that nothing was found."""

from __future__ import annotations

import re

_ALONE = r"[\W_]{0,4}(?:%s)[*_\"”]*\s*(?:[,.:;!，。、،—–]|- |\n|$)"
_YES = re.compile(_ALONE % "yes|ja|oui|sí|sì|si|sim|tak|evet|да|так|ναι|نعم|כן|हाँ|是|是的|はい|네|예", re.IGNORECASE)
_NO = re.compile(
    _ALONE % "no|nein|non|não|nee|nej|nie|hayır|нет|ні|όχι|لا|לא|नहीं|否|不|不是|いいえ|아니요", re.IGNORECASE
)

# Each speaks of the records or of knowing, so that "We do not provide refunds" is an answer.
_RECORDS = r"(?:records?|documents?|context|sources?|texts?|passages?|excerpts?|information|evidence)"
_NOTHING = re.compile(
    "|".join(
        [
            r"(?:\bnot|n['’]t|cannot) (?:\w+ly |be )?(?:say|state[ds]?|mention|specif|answer|determin|know\b)",
            rf"\b{_RECORDS} (?:\w+ ){{0,2}}(?:do|does|did)(?: not|n['’]t) (?:\w+ly )?"
            r"(?:contain|provide|include|give|cover|address|indicate|discuss|describe|show|tell|list|name)",
            r"\b(?:no|not enough|insufficient|(?:not|n['’]t) \w+ (?:any|enough)) "
            r"(?:\w+ )?(?:information|mention|answer)\b"
            r"(?! (?:is|was|will be) (?!available|given|provided|found))",
            rf"\b(?:not|nothing) (?:\w+ ){{0,2}}in (?:the|these) (?:\w+ )?{_RECORDS}",
            r"\b(?:none of the (?:\w+ )?records|no (?:relevant )?records? (?:say|state|mention|answer))",
            r"(?:could(?: not|n['’]t)|cannot|can['’]t|unable to) (?:find|determine|tell)",
            r"\b(?:found nothing|are silent)",
            r"^\W*(?:unknown|not[ _]found|nothing(?: found)?|not (?:available|provided|given)|no idea|n/a)\W*$",
            r"keine (?:\w+ )?(?:angabe|information|auskunft)|nicht (?:angegeben|erwähnt|hervor)|sagen (?:\w+ )?nichts",
            r"\bne (?:le |l['’])?(?:disent|précisent|mentionnent)|n['’]indiquent|aucune (?:information|mention)",
            r"\bno (?:lo |se )?(?:dicen|indican?|mencionan?|especifican?)\b|no (?:hay|contienen) información",
            r"\bnão (?:dizem|informam|mencionam|especificam|há informaç)|\bnon (?:lo )?(?:dicono|indicano|specificano)",
            r"nessuna informazione|geen informatie|niet vermeld|brak informacji|nie zawierają informacji|bilgi yok",
            r"\bне (?:указан|сказано|говорится|упомина|сообща|содерж\w+ (?:информаци|сведени|ответ|данных))",
            r"\bнет (?:\w+ )?(?:информации|сведений|данных|ответа)|(?:информаци\w|сведени\w) (?:нет|отсутству)",
            r"لا (?:تذكر|توجد معلومات)|जानकारी नहीं|(?:没有|未)(?:提及|提到|说明|相关信息)",
            r"(?:記載|情報)[がはさ](?:ありません|れていません)|정보가 없|언급되어 있지 않",
        ]
    ),
    re.IGNORECASE,
)
_OPENING_END = re.compile(r"[.!?;](?:\s|$)|[。\n]|(?<!sorry,) \b(?:but|though|although|however)\b", re.IGNORECASE)
_OPENING_CHARS = 400


def verdict(answer: str) -> bool | None:
    """True if it opens with a "Yes" that stands alone, False with such a "No", else None."""
    return True if _YES.match(answer) else False if _NO.match(answer) else None


def says_nothing_found(answer: str) -> bool:
    """Whether it is empty, or opens by saying that the records do not tell. Unknown wording counts as an answer."""
    opening = _OPENING_END.split(answer.strip()[:_OPENING_CHARS], maxsplit=1)[0]
    return not answer.strip() or (not verdict(answer) and _NOTHING.search(opening) is not None)
