/* ring STEPS [kill|time-limit]. Its work is sleep, which needs no core, so a busy machine changes little. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static double tiny(double x) { return x + 1; }

__attribute__((noinline)) static void solve(void) {
    double out[3] = {0}, in[3];
    usleep(2000);
    for (int i = 0; i < 200; i++) out[0] = tiny(out[0]);
    MPI_Sendrecv(out, 3, MPI_DOUBLE, (rank + 1) % size, 7, in, 3, MPI_DOUBLE, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static int check(void) {
    int sum;
    usleep(1000);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char **argv) {
    int sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(argv[1]); step++) {
        solve();
        sum += check();
    }
    if (!rank) printf("sum %d\n", sum);
    fflush(stdout);
    if (argc > 2 && !strcmp(argv[2], "kill")) raise(SIGKILL);
    if (argc > 2 && !strcmp(argv[2], "time-limit") && !kill(getppid(), SIGTERM)) pause();
    MPI_Finalize();
    return 0;
}
