// Which rows there are, which of them the filter shows, and in what order. The address keeps the reviewer's place.
export const hasAnswer = (row) => row.status === "answered" || row.status === "partial";
export const needsReview = (row) => row.status && row.doubtful && !row.verdict;

export const FILTERS = {
  all: () => true,
  review: needsReview,
  undecided: (row) => !row.verdict,
  unanswered: (row) => !hasAnswer(row) && row.verdict !== "approved",
  approved: (row) => row.verdict === "approved",
  rejected: (row) => row.verdict === "rejected",
};

// A row's colour and label.
export function standing(row) {
  if (row.verdict) return row.verdict === "approved" ? ["approved", "Approved"] : ["rejected", "Rejected"];
  if (!row.status) return ["running", "Being answered"];
  if (row.doubtful) return ["warn", "For review"];
  return ["waiting", hasAnswer(row) ? "Undecided" : "No answer"];
}

const asked = new URLSearchParams(location.search);

export const queue = {
  rows: [], // by index: { index, id, question, status, doubtful, verdict, revision }
  shown: [],
  filter: Object.hasOwn(FILTERS, asked.get("show")) ? asked.get("show") : "all",
  search: asked.get("q") ?? "",
  current: Number(asked.get("row")) - 1,

  setQuestions(questions) {
    this.rows = questions.map(([id, question], index) => ({ index, id, question, folded: `${id} ${question}`.toLowerCase() }));
  },

  mark([index, status, doubtful, verdict, revision]) {
    Object.assign(this.rows[index], { status, verdict, revision }, status && { doubtful }); // one asked again keeps its place
  },

  markOf(index) {
    const { status, doubtful, verdict, revision } = this.rows[index];
    return [index, status, doubtful, verdict, revision];
  },

  arrange() {
    const terms = this.search.toLowerCase().split(/\s+/);
    const shown = this.rows.filter((row) => FILTERS[this.filter](row) && terms.every((term) => row.folded.includes(term)));
    this.shown = [...shown.filter((row) => row.doubtful), ...shown.filter((row) => !row.doubtful)];
  },

  position() {
    return this.shown.findIndex((row) => row.index === this.current);
  },

  keepInAddress() {
    const kept = { show: this.filter !== "all" && this.filter, q: this.search, row: this.current + 1 };
    const query = new URLSearchParams(Object.entries(kept).filter(([, value]) => value));
    history.replaceState(null, "", `${location.pathname}?${query}`);
  },
};
