// Works out a model's expressions for a row. `export/panel/graph.py` gives their form, and
// `export/languages/runtime.py` has the same functions in Python. A gap is null.
const PADDING = /^[ \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff]+|[ \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff]+$/g;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|[-+]\d\d:?\d\d)?)?$/;

const trimmed = (cell) => cell.replace(PADDING, "");

function plainNumber(cell) {
  const value = PLAIN_NUMBER.test(trimmed(cell)) ? Number(trimmed(cell)) : NaN;
  return Number.isFinite(value) ? value : null;
}

function isoSeconds(cell) {
  const [, day, clock = "00:00"] = trimmed(cell).match(ISO_TIME) ?? [];
  const time = new Date(`${day}T${clock}Z`);
  // A browser takes 30 February for a day in March.
  return time.toJSON()?.startsWith(day) ? time.getTime() / 1000 : null;
}

function onCurve(x, knots, heights, slopes) {
  const k = knots.findIndex((knot) => knot > x);
  if (k === 0) return heights[0] + (slopes?.[0] ?? 0) * (x - knots[0]);
  if (k === -1) return heights.at(-1) + (slopes?.[1] ?? 0) * (x - knots.at(-1));
  const share = (x - knots[k - 1]) / (knots[k] - knots[k - 1]);
  return heights[k - 1] + share * (heights[k] - heights[k - 1]);
}

// Python's `casefold`, which leaves a dotless i alone.
const caseFolded = (letter) =>
  letter === "\u0131" ? letter : letter.toLowerCase().toUpperCase().toLowerCase();

function ngramValues(cell, splitting) {
  const start = [...cell].slice(0, 20000).join("").normalize("NFKC");
  let text = [...start].map(caseFolded).join("").replace(/[\u2018\u2019]/g, "'");
  if (new RegExp(splitting.may_need_masks, "u").test(text)) {
    for (const [mask, pattern] of splitting.masks) {
      text = text.replace(new RegExp(pattern, "gu"), ` ${mask} `);
    }
  }
  const words = text.match(new RegExp(splitting.word, "gu")) ?? [];
  const marked = words.length ? ["<start>", ...words, "<end>"] : [];
  const stems = words.flatMap((word) => word.match(/^\p{L}.{3}/su)?.[0].concat("*") ?? []);
  const pairs = marked.slice(1).map((word, k) => `${marked[k]} ${word}`);
  const counts = new Map();
  for (const name of [...words, ...stems, ...pairs]) counts.set(name, (counts.get(name) ?? 0) + 1);
  const valueOf = (count) => (1 + Math.log(count)) / Math.sqrt(marked.length);
  return new Map([...counts].map(([name, count]) => [name, valueOf(count)]));
}

// These take their operands' values.
const FUNCTIONS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  abs: Math.abs,
  min: Math.min,
  max: Math.max,
  greatest: Math.max,
  floor: Math.floor,
  exp: Math.exp,
  ln: Math.log,
  power: Math.pow,
  constant: (holder) => holder.value,
  is_gap: (value) => value === null,
  element: (list, place) => list[place],
  member: (value, list) => list.includes(value),
  curve: onCurve,
  text: trimmed,
  lower: (text) => text.toLowerCase(),
  length: (cell) => [...trimmed(cell)].length,
  tidy: (text) => text.normalize("NFKC").trim().replace(/\s+/g, " ").replace(/(?<=.)\.$/, ""),
  number: plainNumber,
  seconds: isoSeconds,
  ngrams: ngramValues,
  weigh: (values, weights) =>
    weights.reduce((sum, [name, weight]) => sum + weight * (values.get(name) ?? 0), 0),
  refuse: (message, cell) => {
    throw new RangeError(message + cell);
  },
};

// These take a function that evaluates an operand, and use it only on those that they need.
const BRANCHES = {
  and: (value, a, b) => value(a) && value(b),
  or: (value, a, b) => value(a) || value(b),
  filled: (value, number, filler) => value(number) ?? value(filler),
  match: (value, key, keys, results, otherwise) =>
    value(results)[value(keys).indexOf(value(key))] ?? value(otherwise),
  choice: (value, ...operands) => {
    const k = operands.slice(0, -1).findIndex((condition, k) => k % 2 === 0 && value(condition));
    return value(k < 0 ? operands.at(-1) : operands[k + 1]);
  },
};

// Returns the model's `outputs`, `reasons` and `beyond` as maps, for a row that maps columns to their cells.
function scoreRow(model, row) {
  const known = [];
  const value = (operand) => {
    if (!Array.isArray(operand)) return operand;
    const [position] = operand;
    if (!(position in known)) known[position] = evaluate(...model.nodes[position]);
    return known[position];
  };
  const evaluate = (name, ...operands) => {
    if (name === "cell") return row.get(operands[0]) ?? "";
    if (name in BRANCHES) return BRANCHES[name](value, ...operands);
    return FUNCTIONS[name](...operands.map(value));
  };
  const values = (named) => new Map(named.map(([name, operand]) => [name, value(operand)]));
  return { outputs: values(model.outputs), reasons: values(model.reasons), beyond: values(model.beyond) };
}
