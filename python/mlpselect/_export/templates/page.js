const POINTS = 33;
// The first pass moves every curve. The others follow as time allows, and in the end all is exact.
const PASSES = [
  { every: 16, inFull: false },
  { every: 8, inFull: false },
  { every: 8, inFull: true },
  { every: 1, inFull: true },
];
const MILLISECONDS_AT_ONCE = 14; // of arithmetic, before the page is drawn and listens again

const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const model = JSON.parse(one("#model").textContent);
const evaluate = loadProgram(model.program);
const inputs = all(".input").map(readInput);
let x = [], here = null, timer = 0;

function readInput(card, j) {
  const box = card.querySelector(".value"), slider = card.querySelector("[type=range]");
  const input = { j, card, box, slider, figures: all("figure", card), isVisible: false };
  if (slider) {
    const low = Number(slider.min), width = slider.max - low;
    const isWhole = slider.step === "1" && width < POINTS, count = isWhole ? width + 1 : POINTS;
    const grid = Array.from({ length: count }, (_, i) => low + (width * i) / (count - 1));
    input.curve = new Curve(grid, model.limits.length, false);
    input.across = (value) => (100 * (value - low)) / width;
  } else if (box.options) {
    input.curve = new Curve([...Array(box.length).keys()], model.limits.length, true);
    input.across = (code) => (100 * (code + 0.5)) / box.length;
  }
  return input;
}

// The settings with input j at that value. The other parts of a mixture keep their proportions.
function moved(j, value) {
  const row = x.slice(), ticks = document.getElementsByClassName("mixture");
  row[j] = value;
  model.mixtures.forEach(({ columns, total }, m) => {
    if (!ticks[m].checked || !columns.includes(j) || Number.isNaN(value)) return;
    const others = columns.filter((k) => k !== j), sum = others.reduce((s, k) => s + x[k], 0);
    for (const k of others) row[k] = (total - value) * (sum ? x[k] / sum : 1 / others.length);
    for (const k of others) row[k] = Number(row[k].toPrecision(7));
  });
  return row;
}

// `typedIn` is a box that must keep its text.
function setRow(row, typedIn) {
  const began = performance.now();
  for (const { j, box, slider, curve } of inputs) {
    if (!Object.is(row[j], x[j])) {
      if (box !== typedIn) box.value = Number.isNaN(row[j]) ? "" : row[j];
      if (slider && !Number.isNaN(row[j])) slider.value = row[j];
      box.setAttribute("aria-invalid", Number.isNaN(row[j]));
    }
    curve?.outdate();
  }
  x = row;
  const lacking = inputs.find(({ j }) => !Number.isFinite(x[j]));
  here = lacking ? null : evaluate([x], true)[0];
  if (here && ![...here.lower, ...here.upper].every(Number.isFinite)) here = null;
  showResults(lacking);
  work(began);
}

function showResults(lacking) {
  all(".output").forEach((output, j) => {
    for (const field of ["prediction", "lower", "upper"]) {
      const element = output.querySelector(`.${field}`);
      element.value = here ? here[field][j] : "";
      setText(element, here ? rounded(here[field][j], (here.upper[j] - here.lower[j]) / 2) : "–");
    }
    const status = output.querySelector(".specification b");
    if (status) [status.className, status.textContent] = here ? standing(j) : ["", "–"];
  });
  const isOutside = !here || here.distance > 1;
  one("#results").className = !here ? "doubtful invalid" : isOutside ? "doubtful" : "";
  one("#distance").value = here ? here.distance : "";
  setText(one("#distance"), here ? shortNumber(Number(here.distance.toPrecision(3))) : "");
  let verdict = isOutside ? "Outside the training data: unreliable" : "Inside the training data";
  if (lacking) verdict = `Give a value for ${lacking.box.labels[0].textContent}`;
  setText(one("#verdict"), verdict);
}

// How the prediction of output j and its interval lie to the specification: a class, and words.
function standing(j) {
  const [low, high] = model.limits[j];
  const holds = (field) => here[field][j] >= (low ?? -Infinity) && here[field][j] <= (high ?? Infinity);
  if (!holds("prediction")) return ["missed", "not met"];
  return holds("lower") && holds("upper") ? ["met", "met"] : ["unsure", "may miss"];
}

// Works on the curves in view for a moment, draws them, and comes back if any is not yet exact.
function work(began = performance.now()) {
  clearTimeout(timer);
  const inView = inputs.filter(({ curve, isVisible }) => here && curve && isVisible);
  let isDone = true;
  for (const pass of PASSES) {
    const due = inView.flatMap(({ j, curve }) => curve.lacking(pass).map((i) => ({ j, curve, i })));
    for (let first = 0; isDone && first < due.length; first += LANES) {
      const some = due.slice(first, first + LANES);
      const results = evaluate(some.map(({ j, curve, i }) => moved(j, curve.grid[i])), pass.inFull);
      some.forEach(({ curve, i }, r) => (curve.exact[i] = results[r]));
      isDone = pass === PASSES[0] || performance.now() - began < MILLISECONDS_AT_ONCE;
    }
  }
  draw(inView);
  one("main").setAttribute("aria-busy", !isDone);
  if (!isDone) timer = setTimeout(work);
}

// An output has one axis for all inputs, so that their effects can be compared. It fits the curves
// inside the training data, and takes in a limit unless that would flatten them by over half.
function draw(inView) {
  if (!inView.length) return;
  const menu = one("#shown"), curves = inView.map(({ curve }) => curve.points());
  const trusted = [here, ...curves.flat()].filter((point) => point?.distance <= 1);
  (menu ? [menu.selectedIndex] : [...model.limits.keys()]).forEach((j, place) => {
    const values = trusted.map((point) => point.prediction[j]);
    if (here) values.push(here.lower[j], here.prediction[j], here.upper[j]);
    const low = Math.min(...values), high = Math.max(...values), reach = (high - low) / 2;
    const near = model.limits[j].filter((end) => end !== null && end >= low - reach && end <= high + reach);
    const ends = roundEnds(Math.min(low, ...near), Math.max(high, ...near));
    inView.forEach((input, k) => {
      const figure = input.figures[place];
      drawChart(figure, input.curve, curves[k], j, ends, input.across, { ...here, value: x[input.j] }, model.limits[j]);
      if (menu) setText(figure.querySelector("figcaption"), menu.options[j].textContent);
    });
  });
}

function paste(event, first) {
  const cells = event.clipboardData.getData("text").replace(/[\r\n]+$/, "").split(/\t|\r?\n/);
  if (cells.length < 2) return;
  event.preventDefault();
  const row = x.slice();
  inputs.slice(first, first + cells.length).forEach(({ j, box }) => {
    const text = cells[j - first].trim(), levels = [...(box.options ?? [])];
    const alike = levels.filter((each) => each.textContent.toLowerCase() === text.toLowerCase());
    const level = alike.length === 1 ? alike[0] : alike.find((each) => each.textContent === text);
    row[j] = Number(box.options ? level?.value : text || NaN);
  });
  setRow(row);
}

function reset() {
  x = [];
  setRow(model.controls.map((control) => control.start));
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    inputs.find(({ card }) => card === target).isVisible = isIntersecting;
  }
  work();
});
for (const { j, card, box, slider } of inputs) {
  watcher.observe(card);
  box.addEventListener("input", () => setRow(moved(j, Number(box.value || NaN)), box));
  card.addEventListener("paste", (event) => paste(event, j));
  slider?.addEventListener("input", () => setRow(moved(j, slider.valueAsNumber)));
}
for (const choice of all("#shown, .mixture")) choice.addEventListener("input", () => setRow(x));
one("#reset").addEventListener("click", reset);
reset();
one("main").setAttribute("aria-busy", true); // until the watcher has said what is in view
