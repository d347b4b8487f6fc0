/* OpenMP's less usual constructs. It prints 55 + 8 + 1 + 4 + 2 + 6 = 76. */
#include <omp.h>
#include <stdio.h>

static int fib(int n) {
    int a, b;
    if (n < 2) return n;
#pragma omp task shared(a) untied
    a = fib(n - 1);
#pragma omp task shared(b) if (n > 4)
    b = fib(n - 2);
#pragma omp taskwait
    return a + b;
}

int main(void) {
    int sum = 0, x = 0;
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp master
    {
        sum = fib(10);
#pragma omp taskloop num_tasks(4) shared(sum)
        for (int i = 0; i < 8; i++)
#pragma omp atomic
            sum++;
#pragma omp taskgroup
        {
#pragma omp task depend(out : x) shared(x)
            x = 1;
#pragma omp task depend(in : x) shared(x, sum) if (0)
            sum += x;
#pragma omp taskyield
        }
    }
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
    {
        while (!omp_test_nest_lock(&lock)) continue;
        omp_set_nest_lock(&lock);
        sum++;
        omp_unset_nest_lock(&lock);
        omp_unset_nest_lock(&lock);
    }
#pragma omp parallel sections num_threads(2) reduction(+ : sum)
    {
        sum++;
#pragma omp section
        sum++;
    }
#pragma omp parallel for ordered num_threads(2)
    for (int i = 0; i < 4; i++)
#pragma omp ordered
        sum += i;
    printf("%d\n", sum);
}
