import io
import zipfile

LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pptx(*slides, **parts):
    """Each slide is linked to every other part. The files' names run against the order of the slides."""
    names = [f"s{len(slides) - at}" for at in range(len(slides))]
    entries = "".join(f'<sldId id="{256 + at}" r:id="{name}"/>' for at, name in enumerate(names))
    files = {"presentation": f"<presentation><sldIdLst>{entries}</sldIdLst></presentation>"}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, xml in (files | dict(zip(names, slides, strict=True)) | parts).items():
            archive.writestr(f"ppt/{name}.xml", xml.replace(">", f' xmlns:r="{LINKS}">', 1))
            targets = [] if name in parts else [*names, *parts]
            links = "".join(f'<Relationship Id="{to}" Type="{LINKS}/{to}" Target="{to}.xml"/>' for to in targets)
            archive.writestr(f"ppt/_rels/{name}.xml.rels", f"<Relationships>{links}</Relationships>")
    return {"a.pptx": stream.getvalue()}


def slide(*shapes, show=1):
    return f'<sld show="{show}"><cSld><spTree>{"".join(shapes)}</spTree></cSld></sld>'


def text(*paragraphs):
    inside = (each if each.startswith("<") else f"<r><t>{each}</t></r>" for each in paragraphs)
    return f"<txBody>{''.join(f'<p>{each}</p>' for each in inside)}</txBody>"


def frame(left, top, width=90):
    return f'<xfrm><off x="{left}" y="{top}"/><ext cx="{width}" cy="90"/></xfrm>'


def shape(*paragraphs, at=None, holder="", hidden=0):
    about = f'<nvSpPr><cNvPr hidden="{hidden}"/><nvPr>{f"<ph {holder}/>" if holder else ""}</nvPr></nvSpPr>'
    return f"<sp>{about}<spPr>{frame(*at) if at else ''}</spPr>{text(*paragraphs)}</sp>"


def title(words):
    return shape(words, holder='type="title"')


def graphic(inside):
    return f"<graphicFrame><graphic><graphicData>{inside}</graphicData></graphic></graphicFrame>"


def test_slides_keep_their_order_and_numbers_and_what_is_left_out_is_named(passages, capsys):
    first = slide(shape("Rotated."), title("Keys"), shape("1", holder='type="sldNum"'), shape("Draft", hidden=1))
    last = slide(title("Sales grew 40%"), "<pic/>", graphic("<oleObj/>"))
    assert [(each.location, each.text) for each in passages(pptx(first, slide(shape("Old."), show=0), last))] == [
        ("a.pptx > Keys, slide 1", "Rotated."),
        ("a.pptx > Sales grew 40%, slide 3", "Sales grew 40%"),
    ]
    message = capsys.readouterr().err
    assert "slide 2 is hidden" in message and "not read on slide 3: 1 picture, 1 embedded object" in message


def test_a_deck_of_background_pictures_is_named(ingest, capsys):
    assert not ingest(pptx("<sld><cSld><bg><bgPr><blipFill><blip/></blipFill></bgPr></bg></cSld></sld>"))
    assert "a.pptx: it has no text: not read on slide 1: 1 picture" in capsys.readouterr().err


def test_columns_are_read_in_turn_and_a_label_with_its_value(passages):
    group = f"<grpSp><grpSpPr>{frame(100, 200)}</grpSpPr>{shape('8 hours', at=(0, 0))}</grpSp>"
    columns = [shape("Small print", at=(0, 300, 200)), group, shape("Silver", holder='idx="7"')]
    columns += [shape("1 hour", at=(0, 200)), shape("Gold", at=(0, 100)), shape("Support", at=(0, 0, 200))]
    pairs = [
        shape("Owner:", at=(0, 0)),
        shape("Term:", at=(0, 100)),
        shape("IT", at=(100, 0)),
        shape("Open", at=(100, 100)),
    ]
    layout = slide(shape(at=(100, 100), holder='idx="7"'))
    assert [each.text.split("\n") for each in passages(pptx(slide(*columns), slide(*pairs), slideLayout=layout))] == [
        ["Support", "Gold", "1 hour", "Silver", "8 hours", "Small print"],
        ["Owner:", "IT", "Term:", "Open"],
    ]


def test_numbers_powers_and_speaker_notes_are_kept(passages):
    numbered = '<pPr><buAutoNum type="alphaLcParenR" startAt="2"/></pPr><r><t>10</t></r>'
    body = shape(numbered, f'{numbered}<r><rPr baseline="30000"/><t>6</t></r>')
    notes = slide(shape("Not for Starter.", holder='type="body"'), shape("1", holder='type="sldNum"'))
    found = passages(pptx(slide(title("Limits"), body), notesSlide=notes))
    assert [each.text for each in found] == ["b) 10\nc) 10^6", "Speaker notes: Not for Starter."]


def test_tables_charts_and_diagrams_keep_each_value_with_its_labels(passages):
    def points(pattern, values):
        cached = "".join(f'<pt idx="{at}"><v>{value}</v></pt>' for at, value in values.items())
        return f"<numRef><numCache><formatCode>{pattern}</formatCode>{cached}</numCache></numRef>"

    table = (
        '<tbl><tblPr firstRow="1"><tableStyleId>{5C22544A}</tableStyleId></tblPr>'
        f'<tr><tc>{text("Cat")}</tc><tc>{text("Dog")}</tc></tr><tr><tc rowSpan="2">{text("Tom")}</tc>'
        f'<tc>{text("Rex")}</tc></tr><tr><tc vMerge="1"/><tc>{text("Fido")}</tc></tr></tbl>'
    )
    months = points("mmm-yy", {0: 45292, 1: 45323})
    series = f"<tx><v>Uptime</v></tx><cat>{months}</cat><val>{points('General', {1: 0.999})}</val>"
    series += '<dLbls><numFmt formatCode="0.0%"/></dLbls>'
    chart = f"<chartSpace><chart><plotArea><barChart><ser>{series}</ser></barChart></plotArea></chart></chartSpace>"
    boxes = f'<pt modelId="1">{text("Security")}</pt><pt modelId="2">{text("Audit")}</pt>'
    diagram = f'<dataModel><ptLst>{boxes}</ptLst><cxnLst><cxn srcId="1" destId="2"/></cxnLst></dataModel>'
    slides = (slide(graphic(inside)) for inside in (table, '<chart r:id="chart"/>', '<relIds r:dm="diagram"/>'))
    assert [each.text for each in passages(pptx(*slides, chart=chart, diagram=diagram))] == [
        "Cat: Tom; Dog: Rex.\nCat: Tom; Dog: Fido.",
        "Chart:\n2024-02-01; Uptime: 99.9%.",
        "Security.\nSecurity: Audit.",
    ]
