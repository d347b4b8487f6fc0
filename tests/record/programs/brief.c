/* 20 steps, each of which calls a function of 2 microseconds 100 times. */
#include <omp.h>

void cell(void) {
    for (double end = omp_get_wtime() + 2e-6; omp_get_wtime() < end;) continue;
}

void sweep(void) {
    for (int i = 0; i < 100; i++) cell();
}

int main(void) {
    for (int step = 0; step < 20; step++) sweep();
}
