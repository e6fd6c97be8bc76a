// The sums of Backend.moments for narrow rows [1, X - centre, Y - centre], in one read.
//
// Defined before this text: the types Real, XType, YType and WeightType; the numbers of columns
// P and K; THREADS and STRETCH; and the flags WEIGHTED and HAS_GAPS.
//
// A thread block takes STRETCH rows, a tile at a time. All its threads copy the tile into shared
// memory. Then each multiplies one pair of panels, of four columns each, over a slice of its rows.

constexpr int WIDTH = 1 + P + K;
constexpr int PANELS = (WIDTH + 3) / 4;
constexpr int PAIRS = PANELS * (PANELS + 1) / 2;
constexpr int SLICES = THREADS / PAIRS;
constexpr int ROWS = WIDTH <= 16 ? 256 : 128;
// The odd length keeps a row's values in different banks.
constexpr int STEP = ROWS + 1;
static_assert(STRETCH <= 256 * SLICES, "No sum in Real may have more than 256 terms.");

// Neighbouring threads read neighbouring addresses, in either order.
template <int COLUMNS, typename Stored>
__device__ void copy_tile(
    const Stored* values, long long down, long long across, int n_rows, const double* centre,
    Real* tile
) {
    for (int cell = threadIdx.x; cell < ROWS * COLUMNS; cell += THREADS) {
        const int row = across == 1 ? cell / COLUMNS : cell % ROWS;
        const int column = across == 1 ? cell % COLUMNS : cell / ROWS;
        if (row < n_rows) {
            // Only a float is shifted in Real. Anything else is rounded after it is shifted.
            const Stored value = values[row * down + column * across];
            const bool is_real = sizeof(Stored) == sizeof(Real) && Stored(0.5) == 0.5;
            tile[column * STEP + row] =
                is_real ? Real(value) - Real(centre[column]) : Real(double(value) - centre[column]);
        }
    }
}

// Each block writes WIDTH * WIDTH sums, its count of rows with weight, and their log weight.
extern "C" __global__ void __launch_bounds__(THREADS) moments(
    const XType* X, long long x_down, long long x_across,
    const YType* Y, long long y_down, long long y_across,
    const WeightType* weights, long long weight_down,
    const double* centre, long long n_rows, double* results
) {
    __shared__ union {
        Real tile[(4 * PANELS + 1) * STEP];
        double sums[18][THREADS];
    } shared;
    Real* const tile = shared.tile;
    Real* const targets = tile + (1 + P) * STEP;
    Real* const factors = tile + 4 * PANELS * STEP;
    const int thread = threadIdx.x, pair = thread / SLICES, slice = thread % SLICES;
    int left = 0, right = pair;
    while (left < PANELS && right >= PANELS) right -= PANELS - ++left;

    for (int cell = thread; cell < 4 * PANELS * STEP; cell += THREADS) tile[cell] = cell < STEP;
    Real sums[4][4] = {};
    double mantissa = 1;
    int count = 0, exponents = 0;
    const long long start = (long long)blockIdx.x * STRETCH;
    for (long long first = start; first < start + STRETCH && first < n_rows; first += ROWS) {
        const int length = n_rows - first < ROWS ? n_rows - first : ROWS;
        __syncthreads();
        if constexpr (P > 0)
            copy_tile<P>(X + first * x_down, x_down, x_across, length, centre, tile + STEP);
        if constexpr (K > 0)
            copy_tile<K>(Y + first * y_down, y_down, y_across, length, centre + P, targets);
        if (WEIGHTED && thread < length) {
            const WeightType weight = weights[(first + thread) * weight_down];
            // A negative weight gives NaN, as its root does in the definition.
            factors[thread] = weight < 0 ? sqrt(Real(weight) - 1) : Real(weight);
            if (weight > 0) {  // one product is far quicker than many logarithms
                int exponent;
                mantissa = frexp(mantissa * weight, &exponent);
                exponents += exponent, count += 1;
            }
        }
        __syncthreads();
        for (int row = slice; pair < PAIRS && row < length; row += SLICES) {
            const Real factor = WEIGHTED ? factors[row] : 1;
            if (HAS_GAPS && factor == 0) continue;
            for (int a = 0; a < 4; a++) {
                const Real weighted = tile[(4 * left + a) * STEP + row] * factor;
                for (int b = 0; b < 4; b++)
                    sums[a][b] += weighted * tile[(4 * right + b) * STEP + row];
            }
        }
    }

    // The slices are added in float64, in a fixed order.
    __syncthreads();
    for (int a = 0; a < 4; a++)
        for (int b = 0; b < 4; b++) shared.sums[4 * a + b][thread] = sums[a][b];
    shared.sums[16][thread] = count;
    shared.sums[17][thread] = WEIGHTED ? log(mantissa) + exponents * 0.6931471805599453 : 0;
    __syncthreads();
    for (int cell = thread; cell < WIDTH * WIDTH + 2; cell += THREADS) {
        const double* parts = shared.sums[cell < WIDTH * WIDTH ? 0 : 16 + cell - WIDTH * WIDTH];
        int n_parts = THREADS;
        if (cell < WIDTH * WIDTH) {
            const int i = min(cell / WIDTH, cell % WIDTH), j = max(cell / WIDTH, cell % WIDTH);
            const int own_pair = i / 4 * PANELS - i / 4 * (i / 4 + 1) / 2 + j / 4;
            parts = shared.sums[4 * (i % 4) + j % 4] + own_pair * SLICES, n_parts = SLICES;
        }
        double sum = 0;
        for (int part = 0; part < n_parts; part++) sum += parts[part];
        results[(long long)blockIdx.x * (WIDTH * WIDTH + 2) + cell] = sum;
    }
}
