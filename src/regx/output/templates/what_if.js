// The "what if" panel. Its data come from `output/page/what_if.py`. All text is set as text.
const OPEN_FIELDS = 9;
const REASONS = 5;
// What a level that the model has not seen is typed as.
const NEW_LEVEL = "\u2063new";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function written(value, unit = "", signDisplay = "auto") {
  if (typeof value === "string") return value;
  const isPercent = unit === "%";
  const amount = isPercent ? 100 * value : value;
  // Three decimals after one digit would read as thousands.
  const digits = Math.abs(amount) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  const text = amount.toLocaleString("en", { ...digits, signDisplay });
  if (isPercent) return signDisplay === "auto" ? `${text}%` : `${text} points`;
  if (/\p{Sc}$/u.test(unit)) return text.replace(/\d/, (digit) => unit + digit);
  return `${text} ${unit}`.trim();
}

// Returns a column's label, with the control that holds its cell and a line for a remark.
function field(column) {
  let control = element(column.is_text ? "textarea" : "input", { autocomplete: "off" });
  if (column.levels) {
    const levels = [...column.levels, [NEW_LEVEL, "(one that is new)"]];
    control = element("select", {}, ...levels.map(([level, name]) => new Option(name, level)));
  }
  const remark = element("small", {});
  const className = column.is_text ? "whole" : "";
  const label = element("label", { className }, element("bdi", {}, column.name), control, remark);
  return { column, control, remark, label };
}

function fill({ control }, cell) {
  control.value = cell;
  if (control.selectedIndex === -1) control.value = NEW_LEVEL;
}

function remarkOn({ column, control, remark }) {
  const value = plainNumber(control.value);
  const [low, high] = column.range ?? [];
  const isOutside = value !== null && (value < low || value > high);
  const ends = column.range?.map((end) => String(Number(end.toPrecision(6)))).join(" to ");
  remark.className = isOutside ? "outside" : "";
  if (column.levels || column.is_text) remark.textContent = "";
  else if (!control.value.trim()) remark.textContent = "blank: taken as missing";
  else if (isOutside) remark.textContent = `beyond the rows, ${ends}`;
  else remark.textContent = column.takes === "a number" ? (ends ?? "") : column.takes;
}

function resultLine(result, outputs) {
  const number = (key, tag) => {
    const shown = element(tag, {}, written(outputs.get(key), result.unit));
    Object.assign(shown.dataset, { key, value: outputs.get(key) });
    return shown;
  };
  const line = element("p", {}, element("bdi", {}, result.label), ": ", number(result.key, "b"));
  if (outputs.get(result.low) != null) {
    line.append(` (${result.interval} `, number(result.low, "span"), " to ", number(result.high, "span"), ")");
  }
  return line;
}

function reasonsTable(model, { outputs, reasons }) {
  const noise = 1e-10 * Math.abs(outputs.get("baseline"));
  const largest = [...reasons].filter(([, size]) => Math.abs(size) > noise).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = largest.slice(REASONS).reduce((sum, [, size]) => sum + size, 0);
  const row = (name, value, sign, className = "") => {
    const size = element("td", { className: "n" }, written(value, model.reasonUnit, sign));
    size.dataset.value = value;
    return element("tr", { className }, element("td", {}, name), size);
  };
  const rows = [row("a typical row", outputs.get("baseline"), "auto")];
  rows.push(...largest.slice(0, REASONS).map(([name, size]) => row(name, size, "always", "reason")));
  if (rest) rows.push(row("all the rest", rest, "always"));
  const isClass = typeof outputs.get("prediction") === "string";
  const title = isClass ? `Why ${outputs.get("prediction")} has that chance` : "Why";
  const headers = [element("th", {}, title), element("th", { className: "n" }, "adds")];
  const head = element("thead", {}, element("tr", {}, ...headers));
  return element("table", {}, head, element("tbody", {}, ...rows));
}

function answerFor(model, fields) {
  const refusal = (text) => [element("p", { className: "refusal" }, text)];
  let scored;
  try {
    scored = scoreRow(model, new Map(fields.map(({ column, control }) => [column.name, control.value])));
  } catch (error) {
    if (error instanceof RangeError) return refusal(error.message);
    throw error;
  }
  if (scored.outputs.get("prediction") === null) {
    return refusal("There is no prediction: an exposure or offset is unusable, or a value is too large.");
  }
  const known = model.results.filter((result) => scored.outputs.get(result.key) !== null);
  const lines = known.map((result) => resultLine(result, scored.outputs));
  const beyond = [...scored.beyond].filter(([, isBeyond]) => isBeyond).map(([name]) => name);
  if (beyond.length) lines.push(...refusal(`Beyond what was fitted or tested, so less sure: ${beyond.join(", ")}.`));
  return [...lines, reasonsTable(model, scored)];
}

async function startPanel(panel) {
  const bytes = Uint8Array.from(atob(panel.dataset.model), (character) => character.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const model = await new Response(json).json();
  const fields = model.inputs.map(field);
  const answer = element("div", { className: "answer", ariaLive: "polite" });
  const update = () => {
    fields.forEach(remarkOn);
    answer.replaceChildren(...answerFor(model, fields));
  };
  const picker = element("select", {}, ...model.examples.map(([label]) => new Option(label)));
  const pick = () => {
    const cells = new Map(model.examples[picker.selectedIndex]?.[1]);
    for (const one of fields) fill(one, cells.get(one.column.name) ?? "");
    update();
  };
  picker.addEventListener("input", pick);

  const grid = (some) => element("div", { className: "fields" }, ...some.map(({ label }) => label));
  const form = element("div", {}, grid(fields.slice(0, OPEN_FIELDS)));
  if (model.examples.length) {
    const without = fields.some(({ column }) => column.is_text) ? ", without its free text" : "";
    form.prepend(element("label", { className: "whole" }, `Start from a row of the table${without}`, picker));
  }
  if (fields.length > OPEN_FIELDS) {
    const summary = element("summary", {}, `More columns (${fields.length - OPEN_FIELDS})`);
    form.append(element("details", {}, summary, grid(fields.slice(OPEN_FIELDS))));
  }
  for (const { control } of fields) control.addEventListener("input", update);
  panel.replaceChildren(form, answer);
  pick();
}

document.querySelectorAll(".what-if").forEach(startPanel);
