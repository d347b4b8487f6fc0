/* Planting the causes of a plan that `plans.py` wrote: extra arithmetic, or a neighbour on the node. */
#include "recorder.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ANY_THREAD -1
#define LEAST_BURN_NS 2000 /* less is saved up, since reading the clock would outweigh it */
#define STREAM_WORDS (16 << 20) /* 128 MB, more than a cache holds */
#define STREAM_STEP (64 << 10)

enum means { ARITHMETIC, CPU_NEIGHBOUR, MEMORY_NEIGHBOUR };

/* One that is neither a target nor a clock is a function that the healthy run throttled. */
struct place {
    int is_target, is_clock;
    size_t offset;
    char sort[64], module[PATH_MAX];
};

/* One thread's amounts, for each row: extra work as a share of the program's own, and one stall. */
struct lane {
    int thread;
    double *extra;
    long long *stall_ns;
};

struct neighbour {
    struct cause *cause;
    pthread_t thread;
    sem_t wake;
    uint64_t *memory;
};

/* A row is an iteration. It begins with a given visit, by any thread, to the cause's clock region. */
static struct cause {
    int means, flows, place_count, rows, lane_count;
    struct place *places;
    long long *first_visit;
    struct lane *lanes;
    int64_t visits;
    struct neighbour *neighbours;
    bool is_on;
    pthread_t victim;
    cpu_set_t victims_cores;
    int64_t neighbours_cpu_ns, on_since_ns;
} causes[MOST_CAUSES];

static int cause_count;
static bool is_running;
static int64_t all_own_ns, all_planted_ns; /* the work of all threads since the plan came into force */
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;

static void arithmetic(void) {
    volatile double sink = 1.5;
    double x = sink;
    for (int i = 0; i < 64; i++) x = x * 0.999 + 0.5;
    sink = x;
}

static void *be_neighbour(void *own) {
    struct neighbour *self = own;
    for (size_t at = 0;;) {
        while (!__atomic_load_n(&self->cause->is_on, __ATOMIC_RELAXED)) sem_wait(&self->wake);
        if (!self->memory) arithmetic();
        else for (size_t end = (at %= STREAM_WORDS) + STREAM_STEP; at < end; at += 8) self->memory[at]++;
    }
    return NULL;
}

static void start_neighbours(struct cause *cause) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* the program's signals are not for them */
    cause->neighbours = checked(calloc(cause->flows, sizeof *cause->neighbours));
    for (struct neighbour *each = cause->neighbours; each < cause->neighbours + cause->flows; each++) {
        each->cause = cause;
        sem_init(&each->wake, 0, 0);
        if (cause->means == MEMORY_NEIGHBOUR) each->memory = checked(calloc(STREAM_WORDS, sizeof(uint64_t)));
        if (pthread_create(&each->thread, NULL, be_neighbour, each)) checked(NULL);
        /* A streaming neighbour takes idle cores only. Otherwise the contention would be for a core. */
        if (each->memory) pthread_setschedparam(each->thread, SCHED_IDLE, &(struct sched_param){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void switch_on(struct thread *t, struct cause *cause) {
    cpu_set_t cores;
    int own = sched_getcpu();
    CPU_ZERO(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if ((core == own) == (cause->means == CPU_NEIGHBOUR)) CPU_SET(core, &cores);
    cause->victim = pthread_self();
    pthread_getaffinity_np(cause->victim, sizeof cores, &cause->victims_cores);
    /* An unbound victim would just move to another core. */
    if (cause->means == CPU_NEIGHBOUR) pthread_setaffinity_np(cause->victim, sizeof cores, &cores);
    cause->on_since_ns = t->now.wall_ns;
    __atomic_store_n(&cause->is_on, true, __ATOMIC_RELAXED);
    for (int i = 0; i < cause->flows; i++) {
        pthread_setaffinity_np(cause->neighbours[i].thread, sizeof cores, &cores);
        sem_post(&cause->neighbours[i].wake);
    }
}

static void switch_off(struct thread *t, struct cause *cause) {
    __atomic_store_n(&cause->is_on, false, __ATOMIC_RELAXED);
    if (cause->means == CPU_NEIGHBOUR) pthread_setaffinity_np(cause->victim, sizeof(cpu_set_t), &cause->victims_cores);
    int64_t cpu_ns = 0;
    clockid_t clock;
    for (int i = 0; i < cause->flows; i++)
        if (!pthread_getcpuclockid(cause->neighbours[i].thread, &clock)) cpu_ns += clock_ns(clock);
    emit(t, PLANTED, cause - causes, 0, 0, cpu_ns - cause->neighbours_cpu_ns, cause->on_since_ns);
    cause->neighbours_cpu_ns = cpu_ns;
}

static void set_neighbours(struct thread *t, struct cause *cause, bool on) {
    pthread_mutex_lock(&switching);
    if (on != cause->is_on) (on ? switch_on : switch_off)(t, cause);
    pthread_mutex_unlock(&switching);
}

static bool read_cause(FILE *file, struct cause *c) {
    if (fscanf(file, "%d %d %d %d %d", &c->means, &c->flows, &c->place_count, &c->rows, &c->lane_count) != 5) return false;
    c->places = checked(calloc(c->place_count + 1, sizeof *c->places));
    c->first_visit = checked(calloc(c->rows, sizeof *c->first_visit));
    c->lanes = checked(calloc(c->lane_count + 1, sizeof *c->lanes));
    for (struct place *p = c->places; p < c->places + c->place_count; p++)
        if (fscanf(file, "%d %d %zu %63[^\t]\t%4095[^\n]", &p->is_target, &p->is_clock, &p->offset, p->sort, p->module) != 5)
            return false;
    for (int row = 0; row < c->rows; row++)
        if (fscanf(file, "%lld", &c->first_visit[row]) != 1) return false;
    for (struct lane *lane = c->lanes; lane < c->lanes + c->lane_count; lane++) {
        lane->extra = checked(calloc(c->rows, sizeof *lane->extra));
        lane->stall_ns = checked(calloc(c->rows, sizeof *lane->stall_ns));
        if (fscanf(file, "%d", &lane->thread) != 1) return false;
        for (int row = 0; row < c->rows; row++) {
            long long millionths; /* whole numbers, because the program's locale may have a decimal comma */
            if (fscanf(file, "%lld %lld", &millionths, &lane->stall_ns[row]) != 2) return false;
            lane->extra[row] = millionths / 1e6;
        }
    }
    return true;
}

void load_plan(struct thread *t, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.plan", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    for (; cause_count < MOST_CAUSES && read_cause(file, &causes[cause_count]); cause_count++)
        if (causes[cause_count].means != ARITHMETIC && causes[cause_count].lane_count) start_neighbours(&causes[cause_count]);
    fclose(file);
    stamp(t);
    emit(t, BEGAN, 0, 0, 0, 0, 0);
    __atomic_store_n(&is_running, true, __ATOMIC_RELEASE);
}

void count_work(int64_t ns) {
    if (__atomic_load_n(&is_running, __ATOMIC_RELAXED)) __atomic_add_fetch(&all_own_ns, ns, __ATOMIC_RELAXED);
}

static void emit_progress(struct thread *t, enum kind kind, int cause, int row) {
    emit(t, kind, cause, row, 0, __atomic_load_n(&all_own_ns, __ATOMIC_RELAXED), __atomic_load_n(&all_planted_ns, __ATOMIC_RELAXED));
}

void finish_plan(struct thread *t) {
    if (!__atomic_exchange_n(&is_running, false, __ATOMIC_ACQ_REL)) return;
    for (int i = 0; i < cause_count; i++) set_neighbours(t, &causes[i], false);
    emit_progress(t, FINISHED, 0, 0);
}

bool is_in_plan(struct site *site) {
    if (!__atomic_load_n(&is_running, __ATOMIC_ACQUIRE)) return false;
    for (int i = 0; !site->planned && i < cause_count; i++)
        for (struct place *p = causes[i].places; p < causes[i].places + causes[i].place_count; p++)
            if (p->offset == site->offset && !strcmp(p->sort, site->sort) && !strcmp(p->module, site->module)) {
                site->targets |= (uint32_t)p->is_target << i;
                site->clocks |= (uint32_t)p->is_clock << i;
                site->known_brief |= !p->is_target && !p->is_clock;
            }
    site->planned = true;
    return site->targets || site->clocks;
}

static int row_of(const struct cause *cause, int64_t visit) {
    int low = 0, high = cause->rows;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (cause->first_visit[middle] <= visit) low = middle;
        else high = middle;
    }
    return low;
}

void count_visit(struct thread *t, struct site *site) {
    if (!is_in_plan(site)) return;
    for (int i = 0; i < cause_count; i++) {
        if (!(site->clocks >> i & 1)) continue;
        struct cause *cause = &causes[i];
        int row = row_of(cause, t->visit[i] = __atomic_fetch_add(&cause->visits, 1, __ATOMIC_RELAXED));
        if (cause->first_visit[row] != t->visit[i]) continue;
        emit_progress(t, TICK, i, row);
        if (cause->neighbours) set_neighbours(t, cause, cause->lanes->extra[row] > 0);
    }
}

/* Lengthens the stretch of work that has just ended in `site`. */
void plant(struct thread *t, struct site *site) {
    if (!is_in_plan(site)) return;
    int64_t own_ns = t->now.wall_ns - t->since.wall_ns;
    for (int i = 0; i < cause_count; i++) {
        if (!(site->targets >> i & 1)) continue;
        struct cause *cause = &causes[i];
        int row = row_of(cause, site->clocks >> i & 1 ? t->visit[i] : __atomic_load_n(&cause->visits, __ATOMIC_RELAXED) - 1);
        for (struct lane *lane = cause->lanes; lane < cause->lanes + cause->lane_count; lane++)
            if (lane->thread == t->number || lane->thread == ANY_THREAD)
                t->owed_ns[i] += own_ns * lane->extra[row] + __atomic_exchange_n(&lane->stall_ns[row], 0, __ATOMIC_RELAXED);
        if (t->owed_ns[i] < LEAST_BURN_NS) continue;
        int64_t start_ns = t->now.wall_ns, end_ns = start_ns + (int64_t)t->owed_ns[i];
        while (clock_ns(CLOCK_MONOTONIC) < end_ns) arithmetic();
        t->owed_ns[i] = 0;
        stamp(t);
        __atomic_add_fetch(&all_planted_ns, t->now.wall_ns - start_ns, __ATOMIC_RELAXED);
        emit(t, PLANTED, i, row, 0, t->now.wall_ns - start_ns, start_ns);
    }
}
