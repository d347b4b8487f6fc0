/* tasks [EXIT_CODE]: a chain of six tasks with two readers after it, and then a loop with locks. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int x = 0, sum = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        for (int link = 0; link < 6; link++) {
#pragma omp task depend(inout : x) shared(x)
            x += !usleep(2000);
        }
        for (int reader = 0; reader < 2; reader++) {
#pragma omp task depend(in : x)
            usleep(100);
        }
#pragma omp task depend(out : x) shared(x)
        x *= 2;
#pragma omp taskwait
    }
    usleep(30000);
#pragma omp parallel for num_threads(2) schedule(dynamic)
    for (int i = 0; i < 4; i++) {
        usleep(500);
#pragma omp critical
        sum += x;
        omp_set_lock(&lock);
        usleep(100);
        omp_unset_lock(&lock);
    }
    printf("%d\n", sum);
    return argc > 1 ? atoi(argv[1]) : 0;
}
