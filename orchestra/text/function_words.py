"""The commonest function words and question words of each language, by script. A script's default comes first.

They tell languages apart, and a search leaves them out. So no noun, name, number or negation belongs here, which rules
out the usual public lists: those hold words such as "Moscow", "war" and "work".
"""

BY_SCRIPT = {
    "LATIN": {
        "english": """a about also am an and any are as at be been being both but by can could did do does for from had
            has have he her him his how i if in into is it its many me much my of on or our please she should so some
            such than that the their them then there these they this those to was we were what when where which who
            whom whose why will with would you your""",
        "german": """aber als am an auch auf aus bei bis das dass dem den der des die diese dieser dieses durch ein eine
            einem einen einer eines er es für gibt haben hat hatte ich ihr ihre im in ist kann können mit nach oder sein
            seine sich sie sind über um und vom von wann war waren warum was welche welchem welchen welcher welches wem
            wen wer werden wie viele wir wird wo wurde wurden zu zum zur""",
        "spanish": """a al como cómo con cual cuál cuáles cuando cuándo cuánta cuántas cuánto cuántos de del donde dónde
            el él en entre era es esa ese esta está están este fue fueron ha han hay la las le lo los o para pero por
            puede que qué quien quién quiénes se ser son su sus también tiene un una y""",
        "french": """à a au aux avec ce ces cette combien comment d dans de des du elle en est et été était il ils l la
            le les leur leurs mais nous ont ou où par peut pour pourquoi qu quand que quel quelle quelles quels qui quoi
            s sa se ses son sont sur un une vos votre vous y""",
        "portuguese": """a à ao aos as com como da das de do dos e é ela ele em entre era essa esse esta está este foi
            foram há mas na nas no nos o onde os ou para pela pelo pode por quais qual quando quantas quanto quantos que
            quem são se ser seu seus sua suas também tem um uma""",
        "italian": """a ai al alla alle anche che chi come con cosa da dal dalla degli dei del dell della delle di dove
            e è ed era essere fu gli ha hanno i il in l la le lo ma nel nell nella o per perché può qual quale quali
            quando quante quanti quanto questa questo si sono su sua sul sulla suo un una""",
        "dutch": """aan als bij dat de deze die dit door een en er had hebben heeft het hij hoe hoeveel in is kan kunnen
            maar met naar of om ook op te tot u uit uw van voor waar waarom wanneer waren was wat we welk welke werd wie
            wij worden wordt ze zich zijn""",
        "romanian": """a acest această al ale au ca că care când cât câte câți ce cea cel cine cu cum dar de din după
            este era fi fost în într la lor lui o pe pentru prin sau să se sunt și şi un unde unei unui""",
        "catalan": """a al als amb aquest aquesta com d de del dels el els en era es és està ha han hi i l la les o on
            per però pot qual quan quant quants que què qui quin quina ser seu seva són també un una va van""",
        "swedish": """är att av blev de den denna det detta du där efter eller en ett från för han har hon hur i kan med
            men många när och om på sig sin ska som till vad var varför vem vi vid vilka vilken vilket""",
        "danish": """af at blev blive de den denne der det dette du efter eller en er et for fra han har hun hvad hvem
            hvilke hvilken hvor hvordan hvorfor hvornår i kan med men og om på sig sin skal som til var ved vi""",
        "norwegian": """å at av ble bli de den denne der det dette du eller en er et etter for fra han har hun hva hvem
            hvilke hvilken hvor hvordan hvorfor i kan med men når og om på seg sin skal som til var ved vi""",
        "finnish": """että he hän hänen ja joka jonka jos jotka kanssa kuin kuinka kuka kun me miksi mikä milloin missä
            miten mitkä mitä mutta myös ne olla oli olivat on onko ovat se sekä sen tai tämä tämän voi voidaan""",
        "estonian": """aga et ja ka kas kes kui kuidas kus mida miks millal milline mille mis nad ning oli olid oma
            on saab seda see selle ta või""",
        "hungarian": """a aki által amely amelyek ami az azt be csak de egy el és ez ezt hány hogy hogyan hol is kell ki
            között lehet meg mely melyik mennyi mi miért mikor milyen mint mit vagy van vannak volt""",
        "polish": """a aby ale był była było były być co czy dla dlaczego do gdzie i ich ile jak jaka jaki jakie jako
            jego jej jest kiedy kto która które który lub ma może na o od oraz po przez przy są się ta te ten to tym w
            z za ze że""",
        "czech": """a aby ale byl byla bylo byly být co do i jak jaká jaké jako jaký je jeho jejich jsou k kde kdo kdy
            kolik která které který má může na nebo o od po pro proč při s se si také tento to u v ve z za ze že""",
        "slovak": """a aby aj aká aké ako aký ale alebo bol bola boli bolo byť čo do ich je jeho k kde kedy koľko kto
            ktorá ktoré ktorý má môže na o od po pre prečo pri s sa si sú tento to v vo z za zo že""",
        "serbian": """a ali bi bila bilo bio biti da do gde gdje i ili iz je kada kako kao ko koja koje koji koliko li
            može na o od po s sa se su šta što tko to u za zašto će""",
        "lithuanian": """apie ar arba bei bet buvo būti dėl gali į ir iš yra jis ji jo jos jų kad kada kaip kas kiek
            kodėl kokia koks kur kuri kurie kuris nuo su tai taip""",
        "turkish": """ama ancak bir bu çok da daha de gibi hangi hangisi her için idi ile ise kaç kadar ki kim kimdir
            mi mı mıdır midir mu mü nasıl ne neden nedir nelerdir nerede o olan olarak şu tarafından ve veya ya""",
        "indonesian": """ada adalah akan apa apakah atau bagaimana bahwa berapa dalam dan dapat dari dengan di ia ini
            itu juga kami kapan ke mana mengapa oleh pada sebagai siapa telah tersebut untuk yang""",
        "vietnamese": """ai bao bị bởi các cho có của cũng đã đang đâu để đến đó được gì khi là mà một nào này nhiêu như
            những ở rằng sao sẽ tại thì trong và vào về với""",
        "basque": """baina bat bere da dago dira ditu du dute edo ere eta hau hori izan noiz nola non nor zein zen
            zenbat zer zergatik ziren zuen""",
        "irish": """a ach ag agus an ar atá bhfuil bhí cad cathain cé chun conas de do é go í i is le leis mar na nó ó
            sa sé seo sí sin tá""",
        "esperanto": """aŭ al ankaŭ ĉi ĉu da de el en estas estis kaj ke kial kiam kie kiel kio kiom kiu kun la li per
            por pri sed ŝi tio tiu""",
        "sesotho": "a ba bona e ea eaba empa ena ha hae ho hore ka ke la le li mme moo o oa sa se tsa tse",
    },
    "CYRILLIC": {
        "russian": """а бы был была были было быть в во все вы где да для до его ее её если есть же за зачем и из или им
            их к как какая какие каким каких какого какое какой каком какую кем когда кого кому которая которого
            которое которой которые который которых кто ли может мы на но о об он она они от по почему при с сколько
            со так также то того у чего чем чём что чтобы эта эти это этого этой этом этот я является""",
        "ukrainian": """а або але був була були було бути в ви від де для до є з за зі і із їх її й його коли може ми на
            по про при скільки та також у хто це цей ці ця цього чи чому що щоб як яка яке який які яких якщо""",
        "bulgarian": """а ако бе беше бил била в във да до е за защо и или има как каква какви какво какъв като кога
            кой който която които колко къде ли може на но от по при са се си с със това този тази че ще""",
        "serbian": """а али би била било био бити где да до за зашто и из или је када како као ко која које који колико
            ли може на о од по с са се су то у ће шта што""",
    },
    "ARABIC": {
        "arabic": """أن إن ان أو او أي اي أين إلى الى التي الذي الذين بعد به بها بين تلك تم ثم حيث ذلك على عن عند في
            فيه فيها قد كان كانت كم كما كيف لماذا له لها ما ماذا متى مع من هذا هذه هل هو هي و يتم يمكن""",
        "persian": """آن آیا از است اما این با باشد بر برای به بود تا چرا چگونه چند چه چیست خود در را شد شده شود
            کجا کدام کرد کند که می ها های هم و یا یک""",
        "urdu": """اس ان اور ایک بھی پر تھا تھی تھے جو سے کا کب کتنے کس کو کون کہ کہاں
            کی کیا کیسے کیوں کے میں نے ہے ہیں یہ""",
    },
    "DEVANAGARI": {
        "hindi": """इस इसके उस उन एक और कब कर कहाँ कहां का कि कितना कितनी कितने किया किस किसके किसने किसे की के कैसे को
            कौन क्या क्यों गई गया गए जाता जो तक था थी थे ने पर भी में यह या लिए वह वे सा सी से ही हुआ है हैं हो""",
        "nepali": """अनि कति कसरी कहाँ कहिले का कि किन कुन के को गरेको गर्न छ छन् तथा त्यो थियो
            पनि भएको भने मा यस यो र लागि वा हो""",
    },
    "HEBREW": {
        "hebrew": "או איזה איך איפה אל אם את אשר בין גם האם הוא היא היה הם זה זו כי כל כמה למה מה מי מתי עם על של",
        "yiddish": "און אויף איז אין דאס די דער ווי וואס ווען זיך זיי זענען מיט ער פון צו",
    },
    "GREEK": {
        "greek": """αλλά από αυτά αυτή αυτό για γιατί είναι είχε ένα ένας έχει έχουν η ή ήταν θα και κατά με μια μία να
            ο οι οποία οποίο ότι ποια ποιο ποιοι ποιον ποιος ποιες πόσα πόσες πόσο πόσοι πότε που πού πώς σε στα στη
            στην στις στο στον στους τα τη την της τι τις το τον του τους των ως""",
    },
    "ARMENIAN": {"armenian": "այդ այն այս են է էին էր եւ և թե իր ինչ ինչու ինչպես կամ համար հետ մեջ նա ով որ որը"},
    "TAMIL": {"tamil": "அது அந்த அல்லது இது இந்த எங்கே எது எத்தனை எந்த எப்படி எப்போது என்ன என்று ஏன் ஒரு மற்றும் யார்"},
    "CJK": {"chinese": "", "japanese": ""},
    "HIRAGANA": {"japanese": ""},
    "KATAKANA": {"japanese": ""},
    "HANGUL": {"korean": ""},
}

# In scripts without spaces. Documents seldom ask, so these would pass for the rarest words of a question.
UNSPACED_QUESTION_WORDS = """
    为什么 為什麼 什么 什麼 哪一 哪个 哪個 哪些 哪里 哪裡 哪 多少 如何 怎么 怎麼 怎样 怎樣 是否 谁 誰 吗 嗎
    でしょうか ですか ますか 무엇 입니까 인가요 어디 언제 누구 어떤 어떻게 얼마나
    อะไร ใคร ที่ไหน เมื่อไหร่ เมื่อไร เมื่อใด เท่าไหร่ เท่าไร เท่าใด อย่างไร ทำไม หรือไม่
"""
