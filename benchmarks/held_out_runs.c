/* An MPI program of four phases that records its own events, at the points where Score-P does.
 *
 * held_out_runs FOLDER PATTERN ITERATIONS ITERATION_REGION ARITHMETIC PHASE PHASE PHASE PHASE
 *
 * FOLDER/work holds each phase's seconds as doubles, by rank and iteration. Rank R writes FOLDER/events.R.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PHASES = 4, MOST_RANKS = 8, MOST_EVENTS = 1 << 14, EAGER_BYTES = 512, RENDEZVOUS_BYTES = 1 << 16 };
enum { WORLD, HALF, NO_ROOT = -1 };
static const double STEPS_PER_S = 4e8; /* Roughly; the twins measure what the work really costs. */

static struct event { long ns; const char *kind, *name; long a, b, c, d; } events[MOST_EVENTS];
static int recorded, rank, ranks, arithmetic;
static char **phase_names, out[RENDEZVOUS_BYTES], in[RENDEZVOUS_BYTES];
static double work_s[PHASES];
static long requests;
static MPI_Comm half;

static void record(const char *kind, const char *name, long a, long b, long c, long d) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (recorded == MOST_EVENTS) abort();
    events[recorded++] = (struct event){now.tv_sec * 1000000000L + now.tv_nsec, kind, name, a, b, c, d};
}

static void enter(const char *name) { record("enter", name, 0, 0, 0, 0); }
static void leave(const char *name) { record("leave", name, 0, 0, 0, 0); }
static void message(const char *kind, int peer, int tag, int bytes, long id) { record(kind, "-", peer, tag, bytes, id); }

#define COLLECTIVE(call, comm, root, bytes, ...) \
    (enter(#call), record("begin", "-", 0, 0, 0, 0), call(__VA_ARGS__), \
     record("end", #call, comm, root, bytes, 0), leave(#call))

static void phase(int index) {
    enter(phase_names[index]);
    if (arithmetic) {
        double x = 1;
        for (long step = work_s[index] * STEPS_PER_S; step > 0; step--) x = x * 0.999999 + 1e-3;
        volatile double kept = x;
        (void)kept;
    } else {
        long ns = work_s[index] * 1e9;
        nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    }
    leave(phase_names[index]);
}

static void barrier(void) { COLLECTIVE(MPI_Barrier, WORLD, NO_ROOT, 0, MPI_COMM_WORLD); }

static void allreduce(int comm) {
    COLLECTIVE(MPI_Allreduce, comm, NO_ROOT, 8, out, in, 1, MPI_DOUBLE, MPI_SUM, comm == HALF ? half : MPI_COMM_WORLD);
}

static void alltoall(void) {
    COLLECTIVE(MPI_Alltoall, WORLD, NO_ROOT, EAGER_BYTES * ranks,
               out, EAGER_BYTES, MPI_CHAR, in, EAGER_BYTES, MPI_CHAR, MPI_COMM_WORLD);
}

static void exchange(void) {
    int peers[2] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    MPI_Request pending[4];
    for (int side = 0; side < 2; side++) {
        enter("MPI_Irecv");
        MPI_Irecv(in + side * EAGER_BYTES, EAGER_BYTES, MPI_CHAR, peers[side], side, MPI_COMM_WORLD, &pending[side]);
        message("irecv_request", 0, 0, 0, requests + side);
        leave("MPI_Irecv");
    }
    for (int side = 0; side < 2; side++) {
        enter("MPI_Isend");
        message("isend", peers[side], 1 - side, EAGER_BYTES, requests + 2 + side);
        MPI_Isend(out, EAGER_BYTES, MPI_CHAR, peers[side], 1 - side, MPI_COMM_WORLD, &pending[2 + side]);
        leave("MPI_Isend");
    }
    enter("MPI_Waitall");
    MPI_Waitall(4, pending, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 2; side++) message("irecv", peers[side], side, EAGER_BYTES, requests + side);
    for (int side = 0; side < 2; side++) message("isend_complete", 0, 0, 0, requests + 2 + side);
    leave("MPI_Waitall");
    requests += 4;
}

static void shift(int by) {
    int to = (rank + ranks + by) % ranks, from = (rank + ranks - by) % ranks;
    enter("MPI_Sendrecv");
    message("send", to, 0, EAGER_BYTES, 0);
    MPI_Sendrecv(out, EAGER_BYTES, MPI_CHAR, to, 0, in, EAGER_BYTES, MPI_CHAR, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    message("recv", from, 0, EAGER_BYTES, 0);
    leave("MPI_Sendrecv");
}

/* Even ranks send first and odd ranks receive first, so that the blocking calls cannot deadlock. */
static void shift_large(int by) {
    int to = (rank + ranks + by) % ranks, from = (rank + ranks - by) % ranks;
    for (int turn = 0; turn < 2; turn++) {
        const char *call = turn == rank % 2 ? "MPI_Send" : "MPI_Recv";
        enter(call);
        if (turn == rank % 2) {
            message("send", to, 0, RENDEZVOUS_BYTES, 0);
            MPI_Send(out, RENDEZVOUS_BYTES, MPI_CHAR, to, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, RENDEZVOUS_BYTES, MPI_CHAR, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            message("recv", from, 0, RENDEZVOUS_BYTES, 0);
        }
        leave(call);
    }
}

static void iterate(const char *pattern) {
    if (!strcmp(pattern, "halo")) {
        phase(0), phase(1), exchange(), phase(2), phase(3), allreduce(WORLD);
    } else if (!strcmp(pattern, "ring")) {
        phase(0), phase(1), shift(1), phase(2), phase(3), shift(-1);
    } else if (!strcmp(pattern, "transpose")) {
        phase(0), alltoall(), phase(1), phase(2), alltoall(), phase(3);
    } else if (!strcmp(pattern, "halves")) {
        phase(0), allreduce(HALF), phase(1), phase(2), allreduce(HALF), phase(3), allreduce(WORLD);
    } else if (!strcmp(pattern, "rendezvous")) {
        phase(0), shift_large(1), phase(1), phase(2), shift_large(-1), phase(3);
    } else {
        phase(0);
        COLLECTIVE(MPI_Bcast, WORLD, 0, EAGER_BYTES, in, EAGER_BYTES, MPI_CHAR, 0, MPI_COMM_WORLD);
        phase(1), phase(2), phase(3);
        COLLECTIVE(MPI_Reduce, WORLD, 0, EAGER_BYTES, out, in, EAGER_BYTES / 8, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    }
}

static FILE *open_in(const char *folder, const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, name, folder, rank);
    FILE *file = fopen(path, mode);
    if (!file) perror(path), exit(1);
    return file;
}

int main(int argc, char **argv) {
    enter("MPI_Init"), MPI_Init(&argc, &argv), leave("MPI_Init");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 6 + PHASES || ranks > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
    int iterations = atoi(argv[3]), iteration_region = atoi(argv[4]);
    arithmetic = atoi(argv[5]), phase_names = argv + 6;
    double plan_s[iterations][PHASES];
    FILE *file = open_in(argv[1], "%s/work", "rb");
    if (fseek(file, rank * sizeof plan_s, SEEK_SET) || fread(plan_s, sizeof plan_s, 1, file) != 1) abort();
    fclose(file);
    enter("MPI_Comm_split"), MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half), leave("MPI_Comm_split");

    barrier();
    for (int iteration = 0; iteration < iterations; iteration++) {
        memcpy(work_s, plan_s[iteration], sizeof work_s);
        if (iteration_region) enter("cycle");
        iterate(argv[2]);
        if (iteration_region) leave("cycle");
    }
    barrier();
    enter("MPI_Finalize"), MPI_Finalize(), leave("MPI_Finalize");

    file = open_in(argv[1], "%s/events.%d", "w");
    for (struct event *e = events; e < events + recorded; e++)
        fprintf(file, "%ld %s %s %ld %ld %ld %ld\n", e->ns, e->kind, e->name, e->a, e->b, e->c, e->d);
    return fclose(file);
}
