/* steps COUNT MICROSECONDS: in each step both threads sleep. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int step, sleep_us = atoi(argv[2]);
    for (step = 0; step < atoi(argv[1]); step++) {
#pragma omp parallel num_threads(2)
        if (sleep_us) usleep(sleep_us);
    }
    printf("%d\n", step);
}
