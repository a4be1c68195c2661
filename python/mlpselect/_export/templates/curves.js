// The outputs along one input. Points are worked out coarse to fine. Until its turn comes, a point
// keeps its old value, moved by as much as the points on either side have moved.
class Curve {
  constructor(grid, outputs, isCategory) {
    const zeros = new Float64Array(outputs);
    this.grid = grid;
    this.isCategory = isCategory;
    this.old = grid.map(() => ({ prediction: zeros, lower: zeros, upper: zeros, distance: 0 }));
    this.exact = [];
  }

  outdate() {
    if (this.exact.length) this.old = this.points();
    this.exact = [];
  }

  // The points that a pass has still to work out.
  lacking({ every, inFull }) {
    const isDue = (i) => this.isCategory || i % every === 0 || i === this.grid.length - 1;
    return [...this.grid.keys()].filter((i) => isDue(i) && !this.exact[i]?.[inFull ? "lower" : "prediction"]);
  }

  points() {
    const centres = this.#estimates("prediction", (point) => point.prediction);
    const [below, above] = ["lower", "upper"].map((end) =>
      this.#estimates(end, (point) => point[end].map((value, j) => value - point.prediction[j])),
    );
    return centres.map((prediction, i) => ({
      prediction,
      lower: prediction.map((value, j) => value + below[i][j]),
      upper: prediction.map((value, j) => value + above[i][j]),
      distance: this.exact[i]?.distance ?? this.old[i].distance,
    }));
  }

  #estimates(field, read) {
    const known = [...this.grid.keys()].filter((i) => this.exact[i]?.[field]);
    const old = this.old.map(read), exact = [];
    for (const i of known) exact[i] = read(this.exact[i]);
    return old.map((values, i) => {
      const after = known.findIndex((each) => each > i), a = known[after - 1], b = known[after];
      if (exact[i] || after < 1) return exact[i] ?? values;
      const share = (i - a) / (b - a);
      return values.map(
        (value, j) => value + (1 - share) * (exact[a][j] - old[a][j]) + share * (exact[b][j] - old[b][j]),
      );
    });
  }
}

// Draws output j. `across` turns an input's value into a place from 0 to 100.
function drawChart(figure, curve, points, j, [low, high], across, here, limits) {
  const up = (value) => Math.min(Math.max((100 * (high - value)) / (high - low), -1e4), 1e4) || 0;
  const at = (place, value) => `${place.toFixed(3)},${up(value).toFixed(3)}`;
  const paths = { allowed: "", limit: "", band: "", inside: "", outside: "", here: "", dot: "" };
  const places = curve.grid.map(across), half = 25 / places.length;
  const side = (...some) => (some.some((point) => point.distance > 1) ? "outside" : "inside");
  for (const end of limits) if (end !== null) paths.limit += `M${at(0, end)}H100`;
  if (paths.limit) paths.allowed = `M${at(0, limits[0] ?? -Infinity)}H100L${at(100, limits[1] ?? Infinity)}H0Z`;
  let lastSide;
  points.forEach((point, i) => {
    const [lower, centre, upper] = [point.lower[j], point.prediction[j], point.upper[j]];
    if (curve.isCategory) {
      const left = places[i] - half, right = places[i] + half;
      paths.band += `M${at(left, lower)} ${at(right, lower)} ${at(right, upper)} ${at(left, upper)}Z`;
      paths[side(point)] += `M${at(left, centre)} ${at(right, centre)}`;
      return;
    }
    paths.band = `${at(places[i], upper)} ${paths.band} ${at(places[i], lower)}`;
    if (i === 0) return;
    const own = side(points[i - 1], point);
    if (own !== lastSide) paths[own] += `M${at(places[i - 1], points[i - 1].prediction[j])}`;
    paths[own] += ` ${at(places[i], centre)}`;
    lastSide = own;
  });
  if (!curve.isCategory) paths.band = `M${paths.band}Z`;
  const place = Math.min(Math.max(across(here.value), -10), 110);
  paths.here = `M${at(place, here.lower[j])} ${at(place, here.upper[j])}`;
  paths.dot = `M${at(place, here.prediction[j])}h0`;
  for (const path of figure.querySelectorAll("path")) path.setAttribute("d", paths[path.getAttribute("class")]);
  setText(figure.querySelector(".top"), shortNumber(high));
  setText(figure.querySelector(".bottom"), shortNumber(low));
}

function roundEnds(low, high) {
  const most = (high - low || Math.abs(high) || 1) / 4, power = 10 ** Math.floor(Math.log10(most));
  const step = power * [5, 2, 1, 0.5].find((digit) => digit * power <= most);
  const first = Math.floor(low / step);
  return [first * step, Math.max(Math.ceil(high / step), first + 1) * step];
}

function shortNumber(value) {
  const plain = Number(value.toPrecision(12)), brief = plain.toExponential().replace("+", "");
  return String(plain).length > 6 && brief.length < String(plain).length ? brief : String(plain);
}

// To the second digit of `size`.
function rounded(value, size) {
  const digits = 1 - Math.floor(Math.log10(size || Math.abs(value) || 1));
  if (digits >= 0 && digits <= 8 && Math.abs(value) < 1e15) return value.toFixed(digits).replace(/^-([0.]+)$/, "$1");
  const kept = digits + 1 + Math.floor(Math.log10(Math.abs(value) || 1));
  return shortNumber(Number(value.toPrecision(Math.min(Math.max(kept, 1), 12))));
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
