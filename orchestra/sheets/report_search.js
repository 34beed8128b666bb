// Finding and marking what was typed, whatever its case, accents or typography.
const SPELLINGS = {
  ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ",
  "‘": "'", "’": "'", "‚": "'", "ʼ": "'", "“": '"', "”": '"', "„": '"', "«": '"', "»": '"',
  "‐": "-", "‒": "-", "–": "-", "—": "-", "−": "-",
};
// Accents, the vowel points of Hebrew and Arabic, Arabic's stretching line, and what is invisible.
const IGNORED = /[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\p{Cf}]/gu;
const SPELLED = new RegExp(`[${Object.keys(SPELLINGS).join("")}]`, "g");
const fold = (text) => text.normalize("NFKD").toLowerCase().replace(IGNORED, "").replace(SPELLED, (char) => SPELLINGS[char]);

// A pattern of folded text for each word, and for each phrase in quotation marks.
function patternsOf(query) {
  const terms = [...fold(query).matchAll(/"([^"]*)"?|[^\s"]+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  const literal = (term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return [...new Set(terms)].filter(Boolean).map((term) => new RegExp(literal(term), "g"));
}

const holdsAll = (folded, patterns) => patterns.every((pattern) => folded.search(pattern) >= 0);

// No phrase runs from one of the texts into the next.
const searchable = (...texts) => fold(texts.flat(2).join("\0"));

// The text as strings and <mark> elements.
function withHits(text, patterns) {
  const whole = patterns.length ? fold(text) : "";
  if (!patterns.some((pattern) => whole.search(pattern) >= 0)) return [text];
  const chars = [...text];
  const folds = chars.map(fold);
  const folded = folds.join("");
  const isHit = new Uint8Array(folded.length);
  for (const pattern of patterns) {
    for (const hit of folded.matchAll(pattern)) isHit.fill(1, hit.index, hit.index + hit[0].length);
  }
  const runs = [];
  let at = 0;
  folds.forEach(({ length }, index) => {
    const last = runs.at(-1);
    const hit = length ? isHit.subarray(at, at + length).includes(1) : last?.hit; // an accent stays with its letter
    if (last && last.hit === hit) last.text += chars[index];
    else runs.push({ hit, text: chars[index] });
    at += length;
  });
  return runs.map((run) => (run.hit ? make("mark", "", run.text) : run.text));
}
