"""A questionnaire in a workbook: where its questions and answer cells are, and how the answers get back in.

finding.find_layout(path, sheets=()) -> FormLayout          by the rules; a doubt that `stops` should end a run
layout_file.save_layout(layout, path)
layout_file.load_layout(path, workbook) -> FormLayout       as a person has edited or written it
describing.describe(layout, overwrite) -> Iterator[str]     lines for a dry run
questions.form_questions(layout, overwrite) -> Iterator[Question]
filling.fill_workbook(source, out, rows) -> Filled
"""
