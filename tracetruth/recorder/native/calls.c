/* The brackets of every MPI call, and a plain wrapper for each function that `mpi.c` does not model. */
#include "recorder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fruitless polls with less than this between them become one call, or a spinning rank would fill the disk. */
#define POLL_GAP_NS 500

void *real_function(const char *name) {
    char profiling_name[128];
    snprintf(profiling_name, sizeof profiling_name, "P%s", name);
    void *function = dlsym(RTLD_NEXT, profiling_name);
    if (function) return function;
    fprintf(stderr, "tracetruth: the MPI library has no %s\n", name);
    abort();
}

/* The call lies inside the region of the work before it, so that a call path says which call it was. */
bool begin_call(struct call *call, const char *name, const void *caller) {
    struct thread *t = call->t = this_thread();
    if (!t || t->in_mpi) return false;
    t->in_mpi = true;
    int64_t since_ns = t->since.wall_ns;
    call->function = site_at(t, NULL, name);
    call->first = t->next;
    call->work = end_work(t, t->top->owner ? NULL : program_address(t, caller), "work");
    call->work_ns = t->now.wall_ns - since_ns;
    bracket(t, ENTER, call->function, t->now);
    return true;
}

/* Takes back the call's ENTERs, and moves the LEAVEs of the poll before it to now. */
static bool joined_last_poll(struct call *call) {
    struct thread *t = call->t;
    int brackets = call->work ? 2 : 1;
    if (call->first != t->after_idle_poll || t->next != call->first + brackets || call->work_ns >= POLL_GAP_NS) return false;
    if (t->stopped || call->first - t->window < brackets) return false;
    for (t->next = call->first; brackets; brackets--) {
        t->next[brackets - 1].time_ns = 0;
        t->next[-brackets].time_ns = t->now.wall_ns;
        t->next[-brackets].d = t->now.cpu_ns;
    }
    return true;
}

void end_call(struct call *call, bool idle_poll) {
    struct thread *t = call->t;
    if (!idle_poll || !t->after_idle_poll || !joined_last_poll(call)) {
        bracket(t, LEAVE, call->function, t->now);
        if (call->work) bracket(t, LEAVE, call->work, t->now);
    }
    t->after_idle_poll = idle_poll ? t->next : NULL;
    t->since = t->now;
    t->in_mpi = false;
}

/* Every argument of MPI is an integer or a pointer, so a word passes it on, and C ignores those that are too many. */
typedef uintptr_t word;
#define MOST_ARGUMENTS 16

static __attribute__((noinline)) int plain_call(void **real, const char *name, const void *caller, const word *a) {
    if (!*real) *real = real_function(name);
    int (*function)(word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word) = *real;
    struct call call;
    bool is_recorded = begin_call(&call, name, caller);
    int error = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
    if (is_recorded) {
        stamp(call.t);
        end_call(&call, false);
    }
    return error;
}

/* `functions.h` is made from mpi.h. Its wrappers are weak, and give way to those of `mpi.c`. */
#define PLAIN(name, parameters, ...)                                                                       \
    __attribute__((weak)) EXPORTED int PMPI_##name parameters {                                            \
        static void *real;                                                                                 \
        return plain_call(&real, "MPI_" #name, __builtin_return_address(0), (word[MOST_ARGUMENTS]){__VA_ARGS__}); \
    }                                                                                                      \
    __attribute__((weak)) ALSO_AS_MPI(name, parameters);
#include "functions.h"
