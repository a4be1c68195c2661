// Carries out the model's steps on four rows at once, so that each weight is fetched once for all.
// Value i of row r is at [4 * i + r].
const LANES = 4;

// Each has its own loop, which lets the browser compile it for that one operation.
const STEPS = {
  input() {},
  constant() {},
  add(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] + b[i]; },
  sub(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] - b[i]; },
  mul(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] * b[i]; },
  div(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] / b[i]; },
  min(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] > b[i] ? b[i] : a[i]; },
  max(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] < b[i] ? b[i] : a[i]; },
  equal(o, [a, b]) { for (let i = 0; i < o.length; i++) o[i] = a[i] === b[i] ? 1 : 0; },
  choose(o, [a, b, c, d]) { for (let i = 0; i < o.length; i++) o[i] = a[i] < b[i] ? c[i] : d[i]; },
  abs(o, [a]) { for (let i = 0; i < o.length; i++) o[i] = Math.abs(a[i]); },
  sqrt(o, [a]) { for (let i = 0; i < o.length; i++) o[i] = Math.sqrt(a[i]); },
  exp(o, [a]) { for (let i = 0; i < o.length; i++) o[i] = Math.exp(a[i]); },
  log(o, [a]) { for (let i = 0; i < o.length; i++) o[i] = Math.log(a[i]); },
  tanh(o, [a]) { for (let i = 0; i < o.length; i++) o[i] = 1 - 2 / (Math.exp(2 * a[i]) + 1); },
  take(o, [a], [{ numbers: places }]) {
    for (let i = 0; i < o.length; i++) o[i] = a[4 * places[i >> 2] + (i & 3)];
  },
  join(o, parts) {
    let start = 0;
    for (const part of parts) {
      o.set(part, start);
      start += part.length;
    }
  },
  dot(o, [a, b]) {
    o.fill(0);
    for (let i = 0; i < a.length; i++) o[i & 3] += a[i] * b[i];
  },
  fold_add(o, [a]) {
    o.fill(0);
    for (let i = 0; i < a.length; ) for (let j = 0; j < o.length; j++) o[j] += a[i++];
  },
  fold_max(o, [a]) {
    o.fill(-Infinity);
    for (let i = 0; i < a.length; ) for (let j = 0; j < o.length; j++) o[j] = Math.max(o[j], a[i++]);
  },
  fold_min(o, [a]) {
    o.fill(Infinity);
    for (let i = 0; i < a.length; ) for (let j = 0; j < o.length; j++) o[j] = Math.min(o[j], a[i++]);
  },
  product(o, [a], [{ numbers: weights, shape: [, units, n] }, { numbers: biases }]) {
    for (let j = 0; j < biases.length; j++) {
      weigh(o, j, weights, j * n, a, Math.floor(j / units) * n, n);
      for (let r = 0; r < 4; r++) o[4 * j + r] += biases[j];
    }
  },
  filter(o, [a], [{ numbers: taps, shape: [width] }]) {
    for (let j = 0, n = o.length / 4; j < n; j++) {
      const first = Math.min(Math.max(j - (width >> 1), 0), n - width);
      weigh(o, j, taps, (j - first) * width, a, first, width);
    }
  },
  distances(o, [a], [{ numbers: rows }, { numbers: rates }]) {
    for (let j = 0, k = 0; j < o.length; j += 4) {
      let p = 0, q = 0, r = 0, s = 0;
      for (let i = 0; i < a.length; i += 4) {
        const known = rows[k++], rate = rates[i >> 2];
        const e = (a[i] - known) * rate, f = (a[i + 1] - known) * rate;
        const g = (a[i + 2] - known) * rate, h = (a[i + 3] - known) * rate;
        p += e * e, q += f * f, r += g * g, s += h * h;
      }
      o[j] = p, o[j + 1] = q, o[j + 2] = r, o[j + 3] = s;
    }
  },
  explained(o, [a], [factor, solved, shift]) {
    for (let i = 0; i < a.length; i++) solved[i] = a[i] + shift;
    substitute(factor, solved, a.length / 4);
    STEPS.dot(o, [solved, solved]);
  },
};

// Value j of o becomes the weighted sum of n values of a.
function weigh(o, j, weights, firstWeight, a, first, n) {
  let p = 0, q = 0, r = 0, s = 0;
  for (let k = firstWeight, i = 4 * first, end = k + n; k < end; k++, i += 4) {
    const w = weights[k];
    p += w * a[i], q += w * a[i + 1], r += w * a[i + 2], s += w * a[i + 3];
  }
  o[4 * j] = p, o[4 * j + 1] = q, o[4 * j + 2] = r, o[4 * j + 3] = s;
}

// Divides the first n values by a lower triangular factor, which is stored row after row.
const SUMS = new Float64Array(LANES);
function substitute(factor, v, n) {
  for (let j = 0, start = 0; j < n; start += ++j) {
    weigh(SUMS, 0, factor, start, v, 0, j);
    for (let r = 0; r < 4; r++) v[4 * j + r] = (v[4 * j + r] - SUMS[r]) / factor[start + j];
  }
}

// The Cholesky factor of a Gaussian process's covariance, four rows at a time.
function factorise([rows, rates, { numbers: nugget }, { numbers: [shift] }]) {
  const [n, width] = rows.shape;
  const factor = new Float64Array((n * (n + 1)) / 2), v = new Float64Array(4 * n);
  const own = new Float64Array(4 * width);
  for (let first = 0; first < n; first += 4) {
    const end = Math.min(first + 4, n);
    for (let i = 0; i < own.length; i++) {
      own[i] = rows.numbers[Math.min(first + (i & 3), n - 1) * width + (i >> 2)];
    }
    STEPS.distances(v.subarray(0, 4 * end), [own], [rows, rates]);
    for (let i = 0; i < 4 * end; i++) {
      const s = Math.sqrt(v[i]);
      v[i] = (1 + s + v[i] / 3) * Math.exp(-s) + shift;
    }
    substitute(factor, v, first);
    for (let j = first; j < end; j++) {
      const start = (j * (j + 1)) / 2;
      for (let k = 0; k <= j; k++) factor[start + k] = v[4 * k + j - first];
      for (let k = first; k <= j; k++) {
        const other = (k * (k + 1)) / 2;
        let rest = factor[start + k];
        for (let i = 0; i < k; i++) rest -= factor[start + i] * factor[other + i];
        factor[start + k] = k < j ? rest / factor[other + k] : Math.sqrt(rest + nugget[j]);
      }
    }
  }
  return [factor, v, shift];
}

function unpack([isWhole, shape, text]) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return { shape, numbers: new (isWhole ? Int32Array : Float64Array)(bytes.buffer) };
}

// Gives a function from up to four rows to their results. Without `inFull`, only the prediction.
function loadProgram(program) {
  const tables = program.tables.map(unpack), steps = [];
  for (const [kind, size, operands, tableNumbers] of program.steps) {
    const own = tableNumbers.map((number) => tables[number]), values = new Float64Array(4 * size);
    for (let i = 0; kind === "constant" && i < values.length; i++) {
      values[i] = own[0].numbers[(i >> 2) % own[0].numbers.length];
    }
    const given = kind === "explained" ? factorise(own) : own;
    steps.push({ kind, values, given, operands: operands.map((number) => steps[number].values) });
  }
  const needed = new Set([program.results[0]]);
  for (const number of needed) program.steps[number][2].forEach((each) => needed.add(each));
  const forPrediction = steps.filter((_, number) => needed.has(number));
  const x = steps.find((step) => step.kind === "input").values;

  return (rows, inFull) => {
    for (let i = 0; i < x.length; i++) x[i] = rows[(i & 3) % rows.length][i >> 2];
    for (const step of inFull ? steps : forPrediction) {
      STEPS[step.kind](step.values, step.operands, step.given);
    }
    return rows.map((_, r) => {
      const [prediction, distance, lower, upper] = program.results.map((number) =>
        steps[number].values.filter((_, i) => (i & 3) === r),
      );
      return inFull ? { prediction, distance: distance[0], lower, upper } : { prediction };
    });
  };
}
