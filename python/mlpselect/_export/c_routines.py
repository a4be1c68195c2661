"""The fixed parts of an exported C file. `@` stands for the prefix, and `$` for it in capitals."""

ROUTINES = {
    "valid": """\
/* level_counts is 0 for an input that is a number. */
static int @_valid(const double *x, const int *level_counts)
{
    for (int i = 0; i < $_INPUTS; i++) {
        if (!isfinite(x[i]))
            return 0;
        if (level_counts[i] && (x[i] < 0 || x[i] >= level_counts[i] || x[i] != floor(x[i])))
            return 0;
    }
    return 1;
}""",
    "read": """\
/* A number is copied. A category gives 1 where it has that code, and otherwise 0. */
static void @_read(int n, const double *x, const int *sources, const int *codes, double *v)
{
    for (int i = 0; i < n; i++)
        v[i] = codes[i] ? x[sources[i]] == codes[i] : x[sources[i]];
}""",
    "subtract": """\
static void @_subtract(int n, const double *amounts, double *v)
{
    for (int i = 0; i < n; i++)
        v[i] -= amounts[i];
}""",
    "divide": """\
static void @_divide(int n, const double *divisors, const double *in, double *out)
{
    for (int i = 0; i < n; i++)
        out[i] = in[i] / divisors[i];
}""",
    "copy": """\
static void @_copy(int n, const double *in, double *out)
{
    for (int i = 0; i < n; i++)
        out[i] = in[i];
}""",
    "add": """\
static void @_add(int n, const double *in, double *out)
{
    for (int i = 0; i < n; i++)
        out[i] += in[i];
}""",
    "warp": """\
static void @_warp(int n, double most, const double *power, const double *unit, double *v)
{
    for (int i = 0; i < n; i++) {
        double p = v[i] < 0 ? 2 - power[i] : power[i], t = log1p(fabs(v[i]) / unit[i]);
        v[i] = copysign(p > 0 ? expm1(fmin(p * t, most)) / p : t, v[i]);
    }
}""",
    "snv": """\
/* Standard normal variate: less the mean, over the deviation. A flat spectrum gives zeros. */
static void @_snv(int n, double *v)
{
    double first = v[0], mean = 0, size = 0;
    for (int i = 0; i < n; i++)
        mean += (v[i] - first) / n;
    for (int i = 0; i < n; i++) {
        v[i] = v[i] - first - mean;
        size = hypot(size, v[i]);
    }
    for (int i = 0; i < n && size > 0; i++)
        v[i] /= size / sqrt(n - 1);
}""",
    "filter": """\
/* Savitzky-Golay. At the ends the window stays inside the spectrum, and other taps apply. */
static void @_filter(int n, int window, const double *taps, double *v, double *spare)
{
    for (int i = 0; i < n; i++) {
        int first = i < window / 2 ? 0 : i - window / 2;
        if (first > n - window)
            first = n - window;
        spare[i] = 0;
        for (int k = 0; k < window; k++)
            spare[i] += v[first + k] * taps[k * window + i - first];
    }
    for (int i = 0; i < n; i++)
        v[i] = spare[i];
}""",
    "layer": """\
/* out = in * weights + biases, with weights stored input after input. biases may be null. */
static void @_layer(int n_in, int n_out, const double *weights, const double *biases,
    const double *in, double *out)
{
    for (int j = 0; j < n_out; j++) {
        double sum = 0;
        for (int i = 0; i < n_in; i++)
            sum += in[i] * weights[i * n_out + j];
        out[j] = biases ? sum + biases[j] : sum;
    }
}""",
    "activate": """\
static void @_activate(int n, const double *in, double *out)
{
    for (int i = 0; i < n; i++)
        out[i] = tanh(in[i]);
}""",
    "matern_sum": """\
/* Matern 5/2 kernels around the rows. A rate is sqrt(5) over a length scale. */
static void @_matern_sum(int n_rows, int n_in, int n_out, const double *rows, const double *rates,
    const double *coefficients, const double *in, double *out)
{
    for (int j = 0; j < n_out; j++) {
        out[j] = 0;
        for (int k = 0; k < n_rows; k++) {
            double square = 0, s;
            for (int i = 0; i < n_in; i++) {
                double gap = (in[i] - rows[k * n_in + i]) * rates[j * n_in + i];
                square += gap * gap;
            }
            s = fmin(sqrt(square), 1000); /* exp(-s) is 0 by then, and its factor still finite */
            out[j] += coefficients[k * n_out + j] * (1 + s + s * s / 3) * exp(-s);
        }
    }
}""",
    "move": """\
/* Adds to a layer's change the part that comes from the change of the layer before. */
static void @_move(int n_in, int n_out, const double *weights, const double *in, double *change)
{
    for (int i = 0; i < n_in; i++)
        for (int j = 0; j < n_out; j++)
            change[j] += in[i] * weights[i * n_out + j];
}""",
    "damp": """\
/* Turns a change of the units' sums into that of their values. */
static void @_damp(int n, const double *units, double *change)
{
    for (int i = 0; i < n; i++)
        change[i] *= 1 - units[i] * units[i];
}""",
    "robust_mean": """\
/* Moves each weighted mean towards the median, if members differ by more than reach. */
static void @_robust_mean(int members, int n, int rounds, const double *weights,
    const double *reach, const double *values, double *mean)
{
    for (int j = 0; j < n; j++) {
        for (int step = 0; step < rounds; step++) {
            double sum = 0, total = 0;
            for (int c = 0; c < members; c++) {
                double value = values[c * n + j];
                double pull = weights[c] / hypot(1, (value - mean[j]) / reach[j]);
                sum += pull * value;
                total += pull;
            }
            mean[j] = sum / total;
        }
    }
}""",
    "undo_log": """\
static void @_undo_log(double largest, double *y)
{
    for (int j = 0; j < $_OUTPUTS; j++)
        y[j] = exp(fmin(y[j], largest));
}""",
    "undo_yeo_johnson": """\
static void @_undo_yeo_johnson(double largest, const double *powers, const double *units, double *y)
{
    for (int j = 0; j < $_OUTPUTS; j++) {
        double power = y[j] >= 0 ? powers[j] : 2 - powers[j], size = fabs(y[j]);
        double logarithm = power > 0 ? log1p(power * size) / power : size;
        y[j] = copysign(expm1(fmin(logarithm, largest)) * units[j], y[j]);
    }
}""",
    "length": """\
static double @_length(int n, const double *v)
{
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += v[i] * v[i];
    return sqrt(sum);
}""",
    "clip": """\
static void @_clip(int n, double largest, double *v)
{
    for (int i = 0; i < n; i++)
        v[i] = fmax(-largest, fmin(v[i], largest));
}""",
    "residual": """\
/* The length of what is left of v once its parts along the k directions are taken away. */
static double @_residual(int n, int k, const double *basis, const double *along, const double *v)
{
    double sum = 0;
    for (int i = 0; i < n; i++) {
        double rest = v[i];
        for (int j = 0; j < k; j++)
            rest -= basis[i * k + j] * along[j];
        sum += rest * rest;
    }
    return sqrt(sum);
}""",
    "nearest": """\
static double @_nearest(int count, int n, const double *landmarks, const double *v)
{
    double least = HUGE_VAL;
    for (int k = 0; k < count; k++) {
        double sum = 0;
        for (int i = 0; i < n; i++)
            sum += (v[i] - landmarks[k * n + i]) * (v[i] - landmarks[k * n + i]);
        least = fmin(least, sum);
    }
    return sqrt(least);
}""",
    "products": """\
/* Each term lists its factors, counted from 1. A 0 stands for no factor. */
static void @_products(int count, int factors, const int *terms, const double *v, double *out)
{
    for (int k = 0; k < count; k++) {
        out[k] = 1;
        for (int i = k * factors; i < (k + 1) * factors; i++)
            out[k] *= terms[i] ? v[terms[i] - 1] : 1;
    }
}""",
    "largest": """\
static double @_largest(int n, const double *v)
{
    double most = 0;
    for (int i = 0; i < n; i++)
        most = fmax(most, fabs(v[i]));
    return most;
}""",
}

MAIN = r"""#ifdef $_MAIN
#include <stdio.h>
#include <stdlib.h>

/* Reads numbers between spaces, commas or tabs. 0: there is something else, or another count. */
static int @_parse(const char *text, double *x)
{
    for (int count = 0;; count++) {
        char *end;
        while (*text == ',' || (*text > 0 && *text <= ' '))
            text++;
        if (!*text || count == $_INPUTS)
            return !*text && count == $_INPUTS;
        x[count] = strtod(text, &end);
        if (end == text || (*end != ',' && *end > ' '))
            return 0;
        text = end;
    }
}

int main(void)
{
    static char line[64 * $_INPUTS + 256];
    double x[$_INPUTS], y[$_OUTPUTS];
    for (long number = 1; fgets(line, sizeof line, stdin); number++) {
        if (*line == '\n' || *line == '\r')
            continue;
        if (!@_parse(line, x) || @_predict(x, y) != 0) {
            fprintf(stderr, "Line %ld should hold %d finite numbers, with a code for each "
                "category. The top of the C file lists them.\n", number, $_INPUTS);
            return 2;
        }
        for (int j = 0; j < $_OUTPUTS; j++)
            printf("%.17g,", y[j]);
        printf("%.17g\n", @_distance(x));
    }
    return 0;
}
#endif"""
