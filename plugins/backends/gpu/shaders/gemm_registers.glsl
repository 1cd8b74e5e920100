// The registers that hold a thread's MR x NR sums. Those of the other arithmetics are never used.
CONSTANT(MR, 4);
CONSTANT(NR, 4);

#define NR_VEC4S (NR / 4)
#define NUM_SUMS (MR * NR_VEC4S)
#define THREADS_M (TILE_M / MR)
#define THREADS_N (TILE_N / NR)

#define thread_m DIV(local_id, THREADS_N)
#define thread_n MOD(local_id, THREADS_N)

// The first column in the tile of the thread's j-th vec4. Neighbouring threads have neighbouring
// ones.
#define own_column(j) (4 * ((j) * THREADS_N + thread_n))

#define SUM_REGISTERS vec4 sums[NUM_SUMS]; ivec4 integer_sums[NUM_SUMS]
