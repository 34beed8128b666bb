def ids(items):
    return [item.id for item in items]


def test_new_dates_change_no_id(passages):
    def files(day):
        long = "This is one of many sentences. " * 50
        return {
            "a.md": f"---\nupdated: {day}\nvalid_from: {day}\n---\nOne.",
            "t.csv": f"id,created,Last Updated,text\n1,{day},{day},Slow\n2,{day},,{long}\n",
            "u.jsonl": f'{{"date": "{day}", "text": "Fast"}}\n',
        }

    before, after = passages(files("2023-01-10")), passages(files("9 September 2024"))
    assert ids(before) == ids(after)
    assert {item.date.year for item in after} == {2024}
    assert ids(passages({"u.jsonl": '{"date": "2023-01-10", "text": "Faster"}\n'}))[-1] != before[-1].id


def test_rows_that_differ_only_by_date_stay_apart(passages):
    rows = "date,text\n{0}-01-01,Outage\n{0}-02-01,Outage\n{0}-01-01,Outage\n"
    items = passages({"log.csv": rows.format(2023)})
    assert [item.date.month for item in items] == [1, 2]
    assert ids(passages({"log.csv": rows.format(2024)})) == ids(items)


def test_undated_records_keep_the_ids_of_the_first_release(passages):
    items = passages({"a.md": "# A\n## Keys\nKeys are rotated.\n", "t.csv": "id,updated,text\n7,n/a,Slow\n"})
    assert ids(items) == ["a-keys-r8fea3", "t-7-rc1f3e"]


def test_what_is_out_of_date_is_said(ingest, capsys):
    ingest(
        {
            "early.md": "---\nvalid_from: 2999-01-01\n---\nOne.",
            "good.md": "---\nvalid_until: 2999-01-01\n---\nOne.",
            "old.md": "---\nvalid_until: 2020-01-01\n---\nOne.",
            "rows.csv": "text,expires\nA,2020-01-01\nB,2021-01-01\nC,\n",
        }
    )
    assert [line.split("/")[-1] for line in capsys.readouterr().err.splitlines()] == [
        "early.md: not valid until 2999-01-01, so 1 of its 1 records will not be retrieved, unless a scope names it",
        "old.md: expired on 2020-01-01, so 1 of its 1 records will not be retrieved, unless a scope names it",
        "rows.csv: expired, so 2 of its 3 records will not be retrieved",
    ]
