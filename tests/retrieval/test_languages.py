import pytest

from orchestra.text.languages import language_of
from tests.support.knowledge import item, knowledge_of

# For each language: a record, and a question that shares with it only other forms of its words.
CASES = {
    "english": ("The plane is kept in a hangar, and it was serviced by Kubernetes.", "Which planes?"),
    "german": ("Die Verträge werden von der Abteilung für Kubernetes und das MIT geprüft.", "Welcher Vertrag?"),
    "spanish": ("Los trabajadores de la empresa reciben un sueldo y una formación.", "¿Qué trabajador?"),
    "french": ("La sécurité des chevaux est assurée par les gardiens.", "Quel cheval ?"),
    "romanian": ("Angajații sunt instruiți în fiecare an și după un incident.", "Care angajat?"),
    "polish": ("Umowy są przechowywane w archiwum przez pięć lat oraz na dysku.", "Jaka umowa?"),
    "turkish": ("Bu kitaplar ve belgeler bir yıl için Iğdır'da saklanır.", "Hangi kitapları?"),
    "russian": ("Красной площадью в Москве управляет город, и это надолго.", "Какая красная?"),
    "ukrainian": ("Працівники, які є в офісі, та їх керівники отримують це щороку.", "Який працівник?"),
    "greek": ("Οι υπάλληλοι της εταιρείας εκπαιδεύονται κάθε χρόνο.", "Ποιος υπάλληλος;"),
    "arabic": ("يتم حفظ الكتاب في المكتبة مع الوثائق.", "أين كتاب؟"),
    "hindi": ("लड़कों को हर साल प्रशिक्षण दिया जाता है।", "कौन लड़का?"),
    "vietnamese": ("Hợp đồng được lưu trong kho của công ty và ở ngân hàng.", "Hợp đồng nào?"),
    "thai": ("พนักงาน ทุกคน ได้รับ การอบรม ความปลอดภัย ประจำปี ของบริษัท", "ใครได้รับการอบรม"),
    "chinese": (
        "备份保存三十天，之后会被删除，管理员每年检查一次，并向董事会报告，记录存档，不得外传。",
        "备份保存多少天？",
    ),
}


@pytest.fixture(scope="module")
def mixed():
    return knowledge_of(*(item(language, text) for language, (text, _) in CASES.items()))


def found(knowledge, query):
    return [hit.id for hit in knowledge.search(query, 5)]


@pytest.mark.parametrize("language", CASES)
def test_a_short_question_meets_its_record_among_other_languages(mixed, language):
    text, question = CASES[language]
    assert language_of(text) == language
    assert found(mixed, question) == [language]


def test_a_name_matches_in_every_language_and_counts_once(mixed):
    assert set(found(mixed, "Где Kubernetes?")) == {"english", "german"}
    assert mixed.coverage("Kubernetes", ["german"]) == mixed.coverage("Kubernetes", ["english"]) == 1


@pytest.mark.parametrize(
    ("typed", "language"), [("securite", "french"), ("IĞDIR", "turkish"), ("hop dong", "vietnamese"), ("MIT", "german")]
)
def test_accents_and_capitals_hide_nothing(mixed, typed, language):
    assert found(mixed, typed) == [language]


def test_foreign_names_and_few_words_tell_no_language():
    assert language_of("Los Angeles, La Paz, El Paso, De La Soul") is None


def test_records_too_short_to_tell_have_the_language_of_their_document():
    texts = ["Die Häuser stehen leer.", "Der Garten ist groß.", "Ein Zaun fehlt."]
    knowledge = knowledge_of(item("doc", "Bericht"), *(item(f"r{n}", text, "doc") for n, text in enumerate(texts)))
    assert found(knowledge, "Haus") == ["r0"]
