"""Questionnaires of many shapes, drawn as text.

A line is a row, and `|` divides its cells. `*` makes a cell bold and `~` gives it a colour; `<` merges it with the
cell to its left and `^` with the one above. `[a,b]` is a drop-down, `_` is unlocked, and `{name}` takes the validation
or format of that name. `=text` is a formula with that stored value. A cell that ends in `!` is ours to fill.
"""

# ruff: noqa: E501
import re

import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from orchestra.schemas.results import Row, RunResult

CELL = re.compile(r"([*~_]*)(?:\[(.*?)\])?(?:\{(\w+)\})?(.*?)(!?)", re.DOTALL)
FORMATS = {"dated": "yyyy-mm-dd", "percent": "0%"}
RULES = {
    "whole": {"validate": "integer", "criteria": "between", "minimum": 0, "maximum": 365},
    "short": {"validate": "length", "criteria": "<=", "value": 50},
}


def draw(path, sheets, hidden=(), protected=(), names=None, hidden_columns=None):
    """Writes the workbook, and returns the cells that are ours, as `Sheet!C4`."""
    ours = set()
    with xlsxwriter.Workbook(path) as book:
        for name, formula in (names or {}).items():
            book.define_name(name, formula)
        for name, drawing in ({"Form": sheets} if isinstance(sheets, str) else sheets).items():
            sheet = book.add_worksheet(name)
            ours |= {f"{name}!{cell}" for cell in _draw_sheet(book, sheet, drawing)}
            if name in hidden:
                sheet.hide()
            if name in protected:
                sheet.protect()
            if hidden_columns:
                sheet.set_column(hidden_columns, None, None, {"hidden": True})
    return ours


def _draw_sheet(book, sheet, drawing):
    lines = [[cell.strip() for cell in line.split("|")] for line in drawing.strip("\n").split("\n")]
    cells = {(row, column): cell for row, line in enumerate(lines) for column, cell in enumerate(line)}
    for (row, column), cell in cells.items():
        if cell in ("", "<", "^"):
            continue
        flags, options, kind, text, is_ours = CELL.fullmatch(cell).groups()
        style = {"bold": "*" in flags, "locked": "_" not in flags, "num_format": FORMATS.get(kind, "General")}
        style = book.add_format(style | ({"bg_color": "#DDEEFF"} if "~" in flags else {}))
        bottom, right = row, column
        while cells.get((row, right + 1)) == "<":
            right += 1
        while cells.get((bottom + 1, column)) == "^":
            bottom += 1
        if (bottom, right) != (row, column):
            sheet.merge_range(row, column, bottom, right, "", style)
        if text.startswith("="):
            sheet.write_formula(row, column, "=Z99", style, text[1:] or " ")
        elif text.isdigit():
            sheet.write_number(row, column, int(text), style)
        else:
            sheet.write(row, column, text.replace("␣", " "), style)
        if options:
            source = options if options.startswith("=") else options.split(",")
            sheet.data_validation(row, column, row, column, {"validate": "list", "source": source})
        if kind in RULES:
            sheet.data_validation(row, column, row, column, RULES[kind])
        if is_ours:
            yield xl_rowcol_to_cell(row, column)


def answered(question, answer="In words.", status="answered", **fields):
    run = RunResult.model_construct()
    return Row.model_construct(
        id=question.id,
        question=question.question,
        input=question.input,
        status=status,
        answer=answer,
        fields=fields,
        run=run,
    )


SHAPES = {
    "home-made, with no style at all": """
Question | Answer
Company name | !
Do you encrypt data at rest? | !
Describe your backups. | !
How long are logs kept? | ␣!
""",
    "title rows, sections, an instruction and a footer": """
*Supplier review | < | < | <
Vendor name: | |
Response due: | 1 March

*~# | *~Question | *~Response | *~Comments
*1 | *Incident Response | |
1.1 | Is there a plan for incidents? | [Yes,No]! | !
1.2 | Incident response team size | ! | !
Answer every question below. | < | < | <
*2 | *Additional Information | |
2.1 | Are comments in code reviewed? | [Yes,No]! | !
 | If yes, describe how. | ! | !

 | Thank you for your time. | [Yes,No] |
""",
    "a header in each section's title row, and questions above the first": """
*Assessment | < | < | <
GEN-01 | =Product name | ! | < | <
GEN-02 | ~=Web Link to privacy notice | ~! | < | <
GEN-03 | =Contact | Your name | < | <
*Instructions | <
Step 1: begin with the qualifiers. | < | < | < | <
*Documentation | < | *Vendor Answers | *Additional Information | *Guidance | *Analyst Notes
DOC-01 | =Have you been audited? | [Yes,No]! | ! | =Name the auditor in your answer. | =
DOC-02 | =Describe your ownership. | ! | < | = |
*Risk Rating | < | *Vendor Answers | *Additional Information | *Guidance | *Analyst Notes
RSK-01 | =Do you rate risks? | [Yes,No,N/A]! | ! | = |
RSK-02 | =Which cloud do you use? | [AWS,Azure]AWS | | = |
End of worksheet
""",
    "a header three rows tall, marks, and control text merged down": """
*Cloud questionnaire | < | < | < | < | < | < | < | <
*Control Domain | *Control ID | *Question ID | *Control Specification | *Consensus Assessment Questions | *Consensus Assessment Answers | < | < | *Notes | *Compliance Mapping | <
^ | ^ | ^ | ^ | ^ | ^ | ^ | ^ | ^ | *Alpha | *Beta
^ | ^ | ^ | ^ | ^ | *Yes | *No | *Not Applicable | ^ | ^ | ^
*Application Security | AIS-01 | AIS-01.1 | Applications shall be designed and tested by accepted standards. | Do you use industry standards? | ! | ! | ! | ! | S3.10 |
^ | ^ | AIS-01.2 | ^ | Do you scan source code? | ! | ! | ! | ! | |
*Audit | AAC-01 | AAC-01.1 | Audit plans shall be kept up to date at all times. | Do you produce audit assertions? | | x | | | |
^ | ^ | AAC-01.2 | ^ | Do you allow tenants to view reports? | ! | ! | ! | ! | |
© Copyright 2020. You may download, store and print this. | < | < | < | < | < | < | < | <
""",
    "two drop-downs and two comments, with the control to their right": """
*Question ID | *Question | *CSP CAIQ Answer | *SSRM Control Ownership | *CSP Implementation Description (Optional/Recommended) | *CSC Responsibilities (Optional/Recommended) | *CCM Control ID | *CCM Control Specification | *CCM Domain Title
A&A-01.1 | Are audit policies established? | [Yes,No,NA]! | [CSP-owned,Shared]! | ! | ! | A&A-01 | Establish, document and approve audit policies and standards. | Audit
A&A-01.2 | Are they reviewed each year? | [Yes,No,NA]! | [CSP-owned,Shared]! | ! | ! | ^ | ^ | ^
SEF-01.1 | Is there a response plan? | [Yes,No,NA]! | [CSP-owned,Shared]! | ! | ! | SEF-01 | Maintain a plan for incidents of all kinds. | Incident Response
End of Standard | | [Yes,No,NA] | [CSP-owned,Shared]
 | © Copyright 2023, all rights reserved. Questions? Write to us. | [Yes,No,NA] | [CSP-owned,Shared]
""",
    "no heading over the questions": """
 | | *Answer | *Explanation
*Data protection
1 | Is customer data encrypted? | ! | !
2 | Retention period for backups | ! | !
*People
3 | Are staff screened? | ! | !
""",
    "requirements with a verdict, and the buyer's columns": """
*Req. No. | *Category | *Requirement | *Priority | *Compliance | *Supplier Comments | *Score | *Comments
R1 | Access | The system must support single sign-on. | [Must,Should]Must | [Full,Partial,None]! | ! | |
R2 | Access | The system shall log every access to a record. | [Must,Should]Should | [Full,Partial,None]! | ! | |
R3 | Reports | Export to PDF | [Must,Should]Must | [Full,Partial,None]! | ! | |
 | Total | | | | | =0
""",
    "marks under a spanning heading, with words of their own": """
*ID | *Feature | *Vendor Response | < | < | *Comments | *For internal use | <
^ | ^ | *Standard | *Custom | *Roadmap | ^ | *Checked | *Notes
F1 | Users can reset their own passwords at any time. | ! | ! | ! | ! | |
F2 | Reports can be scheduled by any user of the system. | ! | ! | ! | ! | |
""",
    "marks in a header of one plain row": """
No | Question | Yes | No | N/A | Remarks
1 | Is there a firewall? | ! | ! | ! | !
2 | Is it monitored? | ! | ! | ! | !
""",
    "marks whose spanning heading stands a row higher": """
 | | *Answer | < |
*Ref | *Control | *Yes | *No | *Notes
a | Laptops are encrypted before they are handed out. | ! | ! | !
b | Visitors are escorted. | ! | ! | !
""",
    "options in the heading": """
*Control | *Description | *Implemented (Y/N) | *Notes | *Evidence
1.1 Reports | Publish a contact for reports of security faults. | ! | ! |
1.2 Testing | Let customers test the application on request. | ! | ! |
""",
    "German": """
*Nr. | *Frage | *Antwort | *Bemerkung | *Bewertung
1 | Werden Daten verschlüsselt? | [Ja,Nein]! | ! |
2 | Beschreiben Sie Ihre Sicherung. | ! | ! |
""",
    "Finnish, by its drop-downs": """
*Tietoturvakysely

*Tunnus | *Kysymys | *Vastaus | *Lisätiedot
T1 | Salataanko tiedot levossa? | [Kyllä,Ei]! | !
*Henkilöstö
T2 | Tarkistetaanko taustat? | [Kyllä,Ei]! | !
""",
    "Turkish, by its one empty column": """
Sıra | Soru | Cevap
1 | Veriler şifreleniyor mu? | !
2 | Yedekler ne sıklıkla alınır? | !
""",
    "Japanese": """
*番号 | *質問 | *回答 | *備考
1 | データは暗号化されていますか。 | [はい,いいえ]! | !
2 | バックアップの頻度を記入してください。 | ! | !
""",
    "no header, but drop-downs": """
*Checklist
Is there a firewall? | [Yes,No]!
Is it monitored? | [Yes,No]!
Are its rules reviewed? | [Yes,No]!
""",
    "last year's answers beside this year's": """
*Question | *Answer 2023 | *Answer 2024
Do you encrypt data? | We do, with keys that we rotate each year. | !
Do you test backups? | Each quarter. | !
""",
    "the sender's notes before an empty answer": """
*Question | *Notes | *Answer
Do you encrypt data? | Include the data of backups and of logs. | !
Do you test backups? | Say how often, and who sees the result. | !
""",
    "half answered, at greater length than it asks": """
Topic | Item | Response | Details
Company | Legal name | Example Limited, a company registered in England and Wales. | Since 2001.
Company | Head office | We have our head office in Leeds and a branch in Porto. |
Data | Hosting region | Yes | No
Data | Backup interval | ! | !
""",
    "the answer left of the question": """
*Answer | *Question
[Yes,No]! | Is there a firewall?
[Yes,No]! | Is it monitored?
""",
    "two tables with different columns": """
*Question | *Answer
Legal name | !
Year founded | !

*ID | *Question | *Yes | *No | *Comment
S1 | Is there a firewall? | ! | ! | !
S2 | Is it monitored? | ! | ! | !
""",
    "numbers and dates": """
*Question | *Answer | *Days | *Last reviewed
How long are logs kept? | ! | {whole}! | {dated}!
How long are backups kept? | ! | {whole}! | {dated}!
""",
    "formulas and merges among the answer cells": """
*ID | *Question | *Answer | *Comment
1 | Is there a firewall? | ! | =auto
2 | What is the total? | =3 |
3 | Who runs it? | ! | !
4 | Who else? | ^ | ^
5 | Is it monitored? | ! | !
""",
    "plain section titles, and rows in alternating colours": """
Question | Answer
ACCESS CONTROL
~Is access reviewed? | ~!
Is it logged? | !
~Number of administrators | ~!
Network security
~Is there a firewall? | ~!
Is it monitored? | !
~Is it patched? | ~!
Is it tested? | !
Please return this form by Friday.
""",
    "bold parent questions, and a question merged across columns": """
*Num | *Question/Request | < | *Response | *Additional Information | *Category
A.1 | *Is there a risk programme? | < | [Yes,No]! | ! | Risk
A.1.1 | Board approval | < | [Yes,No]! | ! | Risk
A.1.2 | Annual review | < | [Yes,No]! | ! | Risk
A.2 | *Is there a policy? | < | [Yes,No]! | ! | Incident Response
""",
    "a cover table above the questions": """
*Supplier | *Contact | *Notes
Example | Ann |

*ID | *Question | *Answer
1 | Is there a firewall? | !
2 | Is it monitored? | !
""",
    "a long heading, and guidance that asks": """
*Requirement | *What we look for | *Your response (please be specific, and name the tools that you use)
Encryption of customer data at rest | Which cipher? Who holds the keys? | !
Screening of staff before they start | Which checks? | !
""",
    "a header that comes again in plain type": """
Question | Answer | Comments
Is there a firewall? | ! | !

Question | Answer | Comments
Are staff screened? | ! | !
""",
    "a tall header with no merges, and standards beside the notes": """
*Domain | *Question ID | *Questions | *Answers | | | *Notes | *Other standards
 | | | | | | | *Trust Services Criteria, as they were revised in 2017 | *Beta
 | | | *Yes | *No | *Not Applicable
Apps | A-1.1 | Do you use industry standards? | ! | ! | ! | ! | (S3.10) Design and acquisition follow the policies. |
Apps | A-1.2 | Do you scan source code? | ! | ! | ! | ! | |
Apps | A-1.3 | Do you review it? | ! | ! | ! | ! | |
Apps | A-1.4 | Do you test it? | ! | ! | ! | ! | |
""",
    "sections whose title stands in the first column of the header": """
*Start here | < | < | <
GEN-01 | =Company name | =Example | <
GEN-02 | *=Date | ! | <
*Copied answers | | *Answer | *Additional Information | *Guidance | *Analyst Notes | Back to top
REQ-01 | =Is it a cloud product? | =Yes | = | = | =
*Change Management | | *Answer | *Additional Information | *Guidance | *Analyst Notes
CHG-01 | =Will you tell us of changes?* | [Yes,No]! | ! | = | =
CHG-02 | =Do you have a release plan? | [Yes,No]! | ! | = | =
CHG-03 | =Schedule of releases | ! | < | = | =
Note: the questions with an asterisk matter most.
""",
    "a line of help under the header": """
*ID | *Question | *Response | *Comments
 | | Select Yes or No | Add your comments here
1 | Is there a firewall? | [Yes,No]! | !
2 | Is it monitored? | [Yes,No]! | !
""",
    "placeholders among the answers": """
*Question | *Answer | *Comments
Legal name | Enter your answer | Comments
Trading name | ! | !
Is there a firewall? | ! | !
Is it monitored? | ! | !
""",
    "coloured rows all through": """
*~Ref | *~Item | *~Answer | *~Notes | *~Customer comments
~A | ~Release notes | ~! | ~! | ~
~B | ~Support response time | ~! | ~! | ~
~C | ~Contact details | ~! | ~! | ~
""",
    "bold labels": """
*Item | *Your answer
*Company name | !
*Registered address | !
*Additional comments | !
""",
    "a section's title in the id column, and ids in words": """
*Identifier | *Question | *Vendor Response | *Supporting Evidence
*Governance
GOV | Is there a policy? | [Yes,No]! | !
OWN | Who owns it? | ! | !
*Operations
OPS | Is there a rota? | [Yes,No]! | !
""",
    "headings that ask": """
*# | *Requirement | *Do you meet this requirement? | *If not, please explain why not?
1 | Data must be encrypted at rest. | [Yes,No]! | !
2 | Staff must be screened. | [Yes,No]! | !
""",
    "an empty column between question and answer": """
*Question | | *Answer | | *Comment
Is there a firewall? | | ! | | !
Is it monitored? | | ! | | !
""",
    "an answer two columns wide": """
*No. | *Question | *Answer | < | *Weight
1 | Is there a firewall? | ! | < | 3
2 | Is it monitored? | ! | < | 5
""",
    "two rows to a question": """
*ID | *Question | *Answer
1 | Is there a firewall? | !
^ | ^ | ^
2 | Is it monitored? | !
^ | ^ | ^
""",
    "a lone drop-down column under the title of its section": """
*General | *Yes/No | *Details
Is there a firewall? | [Yes,No]! | !
*People | *Yes/No | *Details
Are staff screened? | [Yes,No]! | !
*Open questions | *Answer | <
Describe your network. | ! | <
""",
    "a score between the answer and its comment": """
*Question | *Answer | *Max Score | *Comments
Is there a firewall? | [Yes,No]! | 5 | !
Is it monitored? | [Yes,No]! | 3 | !
""",
    "a second language beside the questions": """
*ID | *Frage | *Question | *Antwort / Answer
1 | Gibt es eine Firewall? | Is there a firewall? | !
2 | Wird sie überwacht? | Is it monitored? | !
""",
    "Russian marks": """
*№ | *Вопрос | *Да | *Нет | *Комментарий
1 | Шифруются ли данные? | ! | ! | !
2 | Есть ли резервные копии? | ! | ! | !
""",
    "a vendor's side and an assessor's side": """
*Review | < | *Vendor | < | *Assessor | <
*ID | *Question | *Answer | *Comments | *Answer | *Comments
1 | Is there a firewall? | [Yes,No]! | ! | [Yes,No] |
2 | Is it monitored? | [Yes,No]! | ! | [Yes,No] |
""",
    "an example row": """
*ID | *Question | *Answer | *Comments
Example | Do you have a policy? | Yes | See the attached.
1 | Is there a firewall? | ! | !
2 | Is it monitored? | ! | !
""",
    "statements with no ids, and an instruction among them": """
*Requirement | *Response
Data is encrypted at rest. | !
Please answer the following only if you host data.
Backups are tested each quarter. | !
Single sign-on | !
Signature:
Date:
""",
    "a legend above the header": """
*Key | *Meaning
Yes | You meet the requirement in full.
No | You do not.
*Response | *Choose from the list
*Comments | *Free text

*ID | *Requirement | *Response | *Comments
1 | Data must be encrypted. | [Yes,No]! | !
2 | Staff must be screened. | [Yes,No]! | !
""",
    "a heading with a company's name, and a risk column": """
*Question | *Northwind | *Risk | *Follow-up
Is there a firewall? | [Yes,No]! | [Low,High] |
Is it monitored? | [Yes,No]! | [Low,High] |
""",
    "short labels, and guidance that asks more than they do": """
*Company | *Answer | *Guidance
Legal name | ! | What does the register call you?
Head office | ! | Provide the full address.
""",
    "an answer left of a requirement": """
*Yes/No | *Requirement
[Yes,No]! | Data must be encrypted at rest.
[Yes,No]! | Staff must be screened.
""",
    "Finnish, with a header in each section": """
*Yleiset | < | *Vastaus | *Lisätiedot
Y1 | Salataanko tiedot levossa? | [Kyllä,Ei]! | !
*Henkilöstö | < | *Vastaus | *Lisätiedot
H1 | Tarkistetaanko taustat? | [Kyllä,Ei]! | !
H2 | Koulutetaanko henkilöstö? | [Kyllä,Ei]! | !
""",
    "Finnish marks under a spanning heading": """
*Nro | *Kysymys | *Vastaus | < | *Lisätiedot
^ | ^ | *Kyllä | *Ei | ^
1 | Salataanko tiedot levossa? | ! | ! | !
2 | Tarkistetaanko taustat? | ! | ! | !
""",
    "drop-downs in a few rows, under a heading of its own kind": """
*Section | *Item | *Supplier input | *Buyer use only
General | Company name | ! |
^ | Year founded | ! |
^ | Head office | ! |
Security | Certified to ISO 27001 | [Yes,No]! |
""",
    "questions that end with their numbers in the text": """
*Questions | *Answers
*1. Company
1.1 What is your legal name? | !
1.2 Registered address | !
*2. Security
2.1 Is there a firewall? | !
2.2 Encryption of laptops | !
""",
    "a plain sheet with short items among its questions": """
Question | Answer
Is there a firewall? | !
Is it monitored? | !
Is it patched? | !
Company website | !
""",
    "the sender's own marks, among the standards that a question maps to": """
*Question | *Yes | *No | *Notes | *ISO 27001 | *Deployment | <
^ | ^ | ^ | ^ | ^ | *Public | *Private
Is there a firewall? | ! | ! | ! | A.13 | x |
Is it monitored? | ! | ! | ! | A.12 | |
""",
    "marks two levels under a heading of mappings": """
*Question | *Answer | < | *Notes | *Mappings | <
^ | ^ | ^ | ^ | *Deployment | <
^ | *Yes | *No | ^ | *Public | *Private
Is there a firewall? | ! | ! | ! | |
Is it monitored? | ! | ! | ! | |
""",
    "marks in the sender's own words": """
*Requirement | *Standard | *Add-on | *Custom | *Not supported | *Comments
Data must be encrypted. | ! | ! | ! | ! | !
Staff must be screened. | ! | ! | ! | ! | !
""",
    "an unknown mark between known ones": """
*Question | *Yes | *Roadmap | *No | *Don't know | *Comments
Is there a firewall? | ! | ! | ! | ! | !
Is it monitored? | ! | ! | ! | ! | !
""",
    "a lead-in to the questions under it": """
*ID | *Question | *Response | *Comments
B.1 | Is there a policy? | [Yes,No]! | !
B.2 | Does the policy cover: | ~ |
B.2.1 | Laptops? | [Yes,No]! | !
B.2.2 | Phones? | [Yes,No]! | !
B.3 | Is it reviewed? | [Yes,No]! | !
""",
    "an open question across the marks": """
*Question | *Yes | *No | *N/A | *Notes
Is there a firewall? | ! | ! | ! | !
Describe how it is monitored. | ! | < | < | !
""",
    "marks of which only the negative ones are known": """
*Requirement | *In Place | *In Place with a Workaround | *Not Applicable | *Not in Place | *Notes
Default accounts are removed. | ! | ! | ! | ! | !
Default passwords are changed. | ! | ! | ! | ! | !
""",
    "marks that are verbs": """
*Requirement | *Meets | *Partially Meets | *Does Not Meet | *Explanation
Data must be encrypted. | ! | ! | ! | !
Staff must be screened. | ! | ! | ! | !
""",
    "a score that we give ourselves": """
*Question | *Self-assessment score | *Justification | *Assessor score
Is there a firewall? | [1,2,3]! | ! | [1,2,3]
Is it monitored? | [1,2,3]! | ! | [1,2,3]
""",
    "the sender's comments under its own name": """
*Question | *Third Party Response | *Third Party Comments | *Acme Comments
Is there a firewall? | [Yes,No]! | ! |
Is it monitored? | [Yes,No]! | ! |
""",
    "a short answer and a long one": """
*Question | *Short answer | *Long answer
Is there a firewall? | ! | !
Is it monitored? | ! | !
""",
    "questions indented into the next column": """
*ID | *Question | *Sub-question | *Answer
1 | Do you encrypt data? | | !
1a | | Which algorithm is used? | !
2 | Do you keep backups? | | !
3 | Do you keep logs? | | !
""",
}
