/* Heat along a rod, split over the ranks. With -DCHANGED, `residual` is rewritten in a way that is slower. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 200000, STEPS = 100 };
double now[CELLS + 2], next[CELLS + 2];

void exchange(int rank, int ranks) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Sendrecv(&now[1], 1, MPI_DOUBLE, left, 0, &now[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&now[CELLS], 1, MPI_DOUBLE, right, 1, &now[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void diffuse(void) {
    for (int i = 1; i <= CELLS; i++) next[i] = now[i] + 0.25 * (now[i - 1] - 2 * now[i] + now[i + 1]);
}

double residual(void) {
    double sum = 0;
    for (int i = 1; i <= CELLS; i++)
#ifdef CHANGED
        sum = hypot(sum, next[i] - now[i]);
    return sum * sum;
#else
        sum += (next[i] - now[i]) * (next[i] - now[i]);
    return sum;
#endif
}

void react(void) {
    for (int i = 1; i <= CELLS; i++) now[i] = next[i] + 0.001 * exp(-next[i]);
}

int main(int argc, char **argv) {
    int rank, ranks;
    double total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i <= CELLS; i++) now[i] = 1 + sin(0.01 * i);
    for (int step = 0; step < STEPS; step++) {
        exchange(rank, ranks);
        diffuse();
        double own = residual();
        react();
        MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("residual %g\n", sqrt(total));
    MPI_Finalize();
}
