"""Scores a row of text cells by the "model.json" section of docs/predicting.md, and nothing else.

It shares no code with regx. Change it only to follow that page.
"""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter, namedtuple
from datetime import datetime, timedelta

Special = namedtuple("Special", "value place")
MARKERS = {"NA", "N/A", "n.a.", "NaN", "NaT", "null", "<NA>", "?", "\\N"}
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
EPOCH = datetime(1970, 1, 1)
DAY = timedelta(1)
TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], "true"),
    **dict.fromkeys(["false", "f", "no", "n", "0"], "false"),
}


def score(model, cells, times=()):
    """The columns that `regx predict` gives for the row, by name."""
    if units := model.get("known_units"):
        label = column_named(units["model"], units["column"])
        level = read_cell(units["model"], label, cells) if units["column"] in cells else ""
        if level and level in label["shares"]:
            return score(units["model"], cells, times)
    row = {}
    for step in model.get("steps", []):
        row |= derived_columns(step, cells)
    for column in model["columns"]:
        if column["name"] not in row:
            row[column["name"]] = read_cell(model, column, cells)
    offsets = {role: float(cells[c["name"]]) for role, c in model.get("offsets", {}).items()}
    exposure = offsets.get("exposure", 1)
    offset = offsets.get("offset", 0) + math.log(exposure)
    fits = [
        part["intercept"] + offset + sum(term_value(model, term, row) for term in part["terms"])
        for part in model.get("by_class", [model])
    ]
    family = model["family"]
    fit = fits[0]
    if family == "multinomial":
        total = sum(map(math.exp, fits))
        chances = zip(model["classes"], fits, strict=True)
        scored = {f"probability={name}": math.exp(fit) / total for name, fit in chances}
        return scored | {"prediction": model["classes"][fits.index(max(fits))]}
    if family == "binomial":
        return {"prediction": 1 / (1 + math.exp(-fit))}
    if family == "cox":
        scored = {"prediction": math.exp(fit)}
        baseline = model["baseline"]
        own = baseline.get("by_stratum", {}).get(row.get(baseline.get("strata")), baseline)
        for time in times:
            passed = bisect_right(own["times"], time)
            hazard = [0, *own["hazards"]][passed]
            scored[f"survival={time}"] = math.exp(-hazard * math.exp(fit))
        return scored
    if family == "quantile":
        prediction = math.exp(fit) if model["link"] == "log" else fit
        low, high = model.get("limits", [None] * 2)
        prediction = prediction if low is None else max(prediction, low)
        return {"prediction": prediction if high is None else min(prediction, high)}
    shift = extrapolation(model, row)
    prediction, _ = number_and_end(model, fit, 0, exposure)
    _, low = number_and_end(model, fit - shift, margin(model, row, fit, "low"), exposure)
    _, high = number_and_end(model, fit + shift, margin(model, row, fit, "high"), exposure)
    return {"prediction": prediction, "low": low, "high": high}


def number_and_end(model, fit, size, exposure):
    """The prediction for a fit, and the end of its interval that has a margin of this size."""
    family = model["family"]
    low_limit, high_limit = (
        default if limit is None else limit
        for limit, default in zip(
            model.get("limits", [None] * 2), (-math.inf, math.inf), strict=True
        )
    )
    if model.get("link") == "logit":
        prediction = low_limit + (high_limit - low_limit) / (1 + math.exp(-fit))
        end = prediction + size * math.sqrt((prediction - low_limit) * (high_limit - prediction))
    elif family != "gaussian" or model.get("link") == "log":
        power = {"gamma": 2, "tweedie": model.get("tweedie_power", 1.5)}.get(family, 1)
        prediction = min(max(math.exp(fit), low_limit), high_limit)
        end = max(prediction + size * math.sqrt(prediction**power / exposure ** (power - 1)), 0)
    elif model["transform"] == "log":
        typical = min(max(math.exp(fit), low_limit), high_limit)
        prediction = min(max(typical * model.get("log_correction", 1), low_limit), high_limit)
        end = typical * math.exp(size)
    else:
        prediction = min(max(fit, low_limit), high_limit)
        end = prediction + size
    lowest = model["interval"].get("lowest", -math.inf)
    highest = model["interval"].get("highest", math.inf)
    return prediction, min(max(end, lowest), highest)


def extrapolation(model, row):
    """How far the fit moves out at each end of the interval, beyond the range of bent curves."""
    square = 0
    steps = model.get("steps", [])
    timed = [f"{step['column']} ({cycle})" for step in steps for cycle in step.get("cycles", [])]
    timed.append(model.get("widening", {}).get("column"))
    for term in model["terms"]:
        if term["kind"] != "curve" or "slopes" not in term or term.get("straight"):
            continue
        if "over" in term or "minus" in term or term["column"] in timed:
            continue
        column = column_named(model, term["column"])
        x = row[term["column"]]
        if is_gap(x) or column["low"] <= x <= column["high"]:
            continue
        knots = term["knots"]
        if len(knots) == 1:
            continue
        step = (knots[-1] - knots[0]) / 8
        heights = [on_curve(knots, term["values"], knots[0] + k * step) for k in range(9)]
        slope = term["slopes"][x > column["high"]]
        bend = max(abs((heights[k + 1] - heights[k]) / step - slope) for k in range(8))
        rate = max(1.75 * bend, abs(slope) if bend > abs(slope) / 4 else 0)
        square += (rate * max(column["low"] - x, x - column["high"])) ** 2
    return math.sqrt(square)


def read_time(entry, cells):
    """A row's time, or None if it has none. Of dates, it reads those in ISO form."""
    cell = cells[entry["column"]].strip()
    try:
        parts = {part: part_number(cells[name]) for part, name in entry["parts"].items()}
        if "week" in parts:
            time = datetime.fromisocalendar(int(cell), parts["week"], 1)
        elif "quarter" in parts:
            time = datetime(int(cell), 3 * parts["quarter"] - 2, 1)
        elif "month" in parts:
            time = datetime(int(cell), parts["month"], parts.get("day", 1))
        else:
            time = time_in_form(entry["form"], cell)
    except ValueError:
        return None
    return time + timedelta(hours=parts.get("hour", 0))


def part_number(cell):
    digits = re.search(r"\d+", cell)
    return int(digits[0]) if digits else MONTHS.index(cell.strip()[:3].title()) + 1


def time_in_form(form, cell):
    if form == "date":
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    if form == "decimal year":
        year, month = divmod(round(12 * float(cell)), 12)
        return datetime(year, month + 1, 1)
    if form == "serial days":
        return datetime(1899, 12, 30) + timedelta(seconds=round(86400 * float(cell)))
    if form in ("seconds", "milliseconds"):
        return EPOCH + timedelta(**{form: float(cell)})
    return datetime(int(cell[:4]), int(cell[4:6] or 1), int(cell[6:] or 1))


def derived_columns(step, cells):
    """What a step derives from the row, by name."""
    if step["kind"] == "length":
        return {f"{step['column']} (length)": min(len(cells[step["column"]].strip()), 20_000)}
    time = read_time(step, cells)
    if other := step.get("counted_from"):
        start = read_time(other, cells)
        values = {f"days from {other['column']}": time and start and (time - start) / DAY}
    else:
        years = time and 1970 + (time - EPOCH) / DAY / 365.2425
        values = {"level" if step["governs"] else "year": years}
    places = {
        "month": MONTHS[time.month - 1] if time else "",
        "time of year": time and time.replace(year=2000).timetuple().tm_yday,
        "day of month": time and time.day,
        "weekday": WEEKDAYS[time.weekday()] if time else "",
        "hour": time and (time - EPOCH) % DAY / timedelta(hours=1),
    }
    values |= {cycle: places[cycle] for cycle in step["cycles"]}
    return {f"{step['column']} ({name})": value for name, value in values.items()}


def read_cell(model, column, cells):
    """A level, a number, a special value, or None for any other gap."""
    cell = cells[column["name"]].strip()
    if cell in model["reading"].get("missing_values", []):
        cell = ""
    if column["kind"] == "category":
        return level_of(column, cell)
    if column["kind"] == "text":
        return ngram_values(column["splitting"], cell)
    if not cell or cell in MARKERS:
        return None
    if column.get("binary") and cell.lower() in TRUTH:
        return float(TRUTH[cell.lower()] == "true")
    value = float(cell)
    special = [code for code, _ in column.get("special", [])]
    if value in special:
        return Special(value, special.index(value))
    if value in model.get("placeholders", {}).get(column["name"], []):
        return None
    margin = 3 * (column["high"] - column["low"])
    is_far = (
        not column["low"] - margin <= value <= column["high"] + margin or value < 0 <= column["low"]
    )
    is_code = re.fullmatch(r"9+(9\.9+|[6-9])|77+|88+", f"{abs(value):g}")
    return None if model.get("detect_placeholders") and is_far and is_code else value


def ngram_values(splitting, cell):
    text = unicodedata.normalize("NFKC", cell[:20_000]).casefold()
    text = text.replace("\u2018", "'").replace("\u2019", "'")
    if re.search(splitting["may_need_masks"], text):
        for mask, pattern in splitting["masks"].items():
            text = re.sub(pattern, f" {mask} ", text)
    words = re.findall(splitting["word"], text)
    stems = [word[:4] + "*" for word in words if len(word) >= 4 and word[0].isalpha()]
    pairs = map(" ".join, zip(["<start>", *words], [*words, "<end>"], strict=True))
    counts = Counter([*words, *stems, *pairs] if words else [])
    return {name: (1 + math.log(n)) / math.sqrt(len(words) + 2) for name, n in counts.items()}


def is_gap(value):
    return value is None or isinstance(value, Special)


def level_of(column, cell):
    if column["spelling"] == "booleans" and cell not in MARKERS:
        cell = cell.upper()
    if column["spelling"] == "numbers":
        if cell in MARKERS:
            cell = ""
        elif "." in cell:
            cell = cell.rstrip("0").rstrip(".")
    if cell in column["shares"]:
        return cell
    meanings = column.get("meanings", {})
    alike = [level for level in meanings if meanings[level] == TRUTH.get(cell.lower())]
    return max(alike, key=column["shares"].get, default=cell)


def column_named(model, name):
    return next(column for column in model["columns"] if column["name"] == name)


def measure(entry, row):
    """What a curve or an axis reads: a column, a ratio or a difference."""
    value = row[entry["column"]]
    if "over" not in entry and "minus" not in entry:
        return value
    other = row[entry.get("over", entry.get("minus"))]
    if is_gap(value) or is_gap(other):
        return None
    if "minus" in entry:
        return value - entry["times"] * other
    return value / other if other else None


def curve_value(term, row):
    x = measure(term, row)
    if isinstance(x, Special):
        return term["special"][x.place]
    if x is None:
        return term["missing"]
    knots = term["knots"]
    below, above = term.get("slopes", [0, 0])
    beyond = below * min(x - knots[0], 0) + above * max(x - knots[-1], 0)
    return on_curve(knots, term["values"], x) + beyond


def table_value(axes, values, row):
    if not axes:
        return values
    return on_axis(axes[0], [table_value(axes[1:], inner, row) for inner in values], row)


def term_value(model, term, row):
    if term["kind"] == "words":
        return sum(term["weights"].get(name, 0) * x for name, x in row[term["column"]].items())
    if term["kind"] == "curve":
        return curve_value(term, row)
    if term["kind"] in ("pair", "table"):
        return table_value(term["axes"], term["values"], row)
    if "missing" in term:
        value = row[term["missing"]]
        applies = is_gap(value) and (value and value.value) == term.get("special")
        return term["coefficient"] if applies else 0
    value = term["coefficient"]
    for effect in term.get("effects", []):
        if effect["levels"] == [row[name] for name in term["categories"]]:
            value = effect["coefficient"]
    for name, power in term.get("numbers", {}).items():
        value *= (column_named(model, name)["mean"] if is_gap(row[name]) else row[name]) ** power
    return value


def on_curve(knots, values, x):
    after = bisect_right(knots, x)
    if after in (0, len(knots)):
        return values[max(after - 1, 0)]
    share = (x - knots[after - 1]) / (knots[after] - knots[after - 1])
    return (1 - share) * values[after - 1] + share * values[after]


def on_axis(axis, values, row):
    value = measure(axis, row)
    if "levels" in axis:
        return values[axis["levels"].index(value) if value in axis["levels"] else -1]
    return values[-1] if is_gap(value) else on_curve(axis["knots"], values, value)


def margin(model, row, fit, end):
    usual = on_curve(model["interval"]["at"], model["interval"][end], fit)
    square = usual * abs(usual)
    unseen = model.get("unseen_intervals", {})
    intervals = [
        unseen[name] for name in unseen if row[name] not in column_named(model, name)["shares"]
    ]
    gaps = model.get("gap_intervals", {})
    intervals += [gaps[name] for name in gaps if row[name] is None]
    for interval in intervals:
        wider = on_curve(interval["at"], interval[end], fit)
        if wider < usual if end == "low" else wider > usual:
            square += wider * abs(wider) - usual * abs(usual)
    widening = model.get("widening")
    if widening and not is_gap(time := row[widening["column"]]):
        square *= 1 + max(time - widening["start"], 0) / widening["distance"]
    return math.copysign(math.sqrt(abs(square)), square)
