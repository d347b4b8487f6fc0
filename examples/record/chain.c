/* Each step has one chain of dependent tasks, and independent tasks of as much work again for each other thread. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static double work(double x, long count) {
    for (long i = 0; i < count; i++) x = x * 0.999999 + 0.5;
    return x;
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 40;
    double state = 1, cells[64] = {0};
    for (int step = 0; step < steps; step++) {
#pragma omp parallel
#pragma omp single
        {
            for (int link = 0; link < 6; link++) {
#pragma omp task depend(inout : state) shared(state)
                state = work(state, 500000);
            }
            for (int cell = 0; cell < 12 * (omp_get_num_threads() - 1); cell++) {
#pragma omp task shared(cells)
                cells[cell % 64] = work(cell, 250000);
            }
        }
    }
    printf("%g %g\n", state, cells[0]);
}
