// Times generated functions and their hand-written equals in turns, so that both meet the same
// load. On two ranks it compares the collectives, and on one the MLP. MpiBenchmark builds it.
#include "generated.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MostCount = 1 << 22, Trials = 101, MlpTrials = 41 };

typedef void Generated(const float *, const int64_t *, float **, int64_t *);
typedef void ByHand(int count);

static float *in;
static float *out;
static int rank;

static void allGather(int n) {
  MPI_Allgather(in, n, MPI_FLOAT, out, n, MPI_FLOAT, MPI_COMM_WORLD);
}
static void allReduce(int n) {
  MPI_Allreduce(in, out, n, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}
static void allToAll(int n) {
  MPI_Alltoall(in, n / 2, MPI_FLOAT, out, n / 2, MPI_FLOAT, MPI_COMM_WORLD);
}
static void reduceScatter(int n) {
  MPI_Reduce_scatter_block(in, out, n / 2, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}
static void broadcast(int n) {
  MPI_Bcast(rank == 0 ? in : out, n, MPI_FLOAT, 0, MPI_COMM_WORLD);
}
static void gather(int n) {
  MPI_Gather(in, n, MPI_FLOAT, out, n, MPI_FLOAT, 0, MPI_COMM_WORLD);
}
static void scatter(int n) {
  MPI_Scatter(in, n / 2, MPI_FLOAT, out, n / 2, MPI_FLOAT, 0, MPI_COMM_WORLD);
}
static void reduce(int n) {
  MPI_Reduce(in, out, n, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
}
static void shift(int n) {
  MPI_Sendrecv(in, n, MPI_FLOAT, 1 - rank, 0, out, n, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}
static void sendAndReceive(int n) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(in, n, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Recv(out, n, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
/// In place. Each of the two halos is a quarter of the buffer.
static void updateHalo(int n) {
  const int width = n / 4;
  const int previous = rank == 0 ? MPI_PROC_NULL : 0;
  const int next = rank == 0 ? 1 : MPI_PROC_NULL;
  MPI_Sendrecv(out + (2 * width), width, MPI_FLOAT, next, 0, out, width, MPI_FLOAT, previous, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(out + width, width, MPI_FLOAT, previous, 0, out + (3 * width), width, MPI_FLOAT,
               next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
static void exchange(int n) {
  const int kept = n / 4;
  MPI_Request requests[2];
  MPI_Irecv(out + kept, n - kept, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(in + kept, n - kept, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  memcpy(out, in, kept * sizeof(float));
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// These two give generated functions the signature of the others.
static void generatedHalo(const float *x, const int64_t *count, float **result, int64_t *length) {
  shardlens_run_update_halo(out, count, *count / 4);
}
static void generatedExchange(const float *x, const int64_t *count, float **result,
                              int64_t *length) {
  switch (*count * sizeof(float) / 1024) {
  case 1:
    return shardlens_run_exchange_1(x, result);
  case 64:
    return shardlens_run_exchange_64(x, result);
  case 1024:
    return shardlens_run_exchange_1024(x, result);
  default:
    return shardlens_run_exchange_16384(x, result);
  }
}

static int compareSeconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/// The lower quartile of the slower rank's times, which other load rarely reaches.
static double typical(double *seconds, int count) {
  MPI_Allreduce(MPI_IN_PLACE, seconds, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  qsort(seconds, count, sizeof *seconds, compareSeconds);
  return seconds[count / 4];
}

static void compareCollective(const char *name, Generated *generated, ByHand *byHand) {
  static const int kCounts[] = {1 << 8, 1 << 14, 1 << 18, MostCount};
  printf(rank == 0 ? "%-15s" : "", name);
  for (int size = 0; size < 4; ++size) {
    const int64_t count = kCounts[size];
    const int repeats = count < 1000 ? 50 : (count < MostCount ? 3 : 1);
    double seconds[2][Trials];
    for (int trial = 0; trial < 2 * Trials; ++trial) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (int repeat = 0; repeat < repeats; ++repeat) {
        float *result = NULL;
        int64_t length = 0;
        trial % 2 == 0 ? generated(in, &count, &result, &length) : byHand((int)count);
        shardlens_free(result);
      }
      seconds[trial % 2][trial / 2] = (MPI_Wtime() - start) / repeats;
    }
    const double ours = typical(seconds[0], Trials);
    const double theirs = typical(seconds[1], Trials);
    printf(rank == 0 ? " %6d KiB %8.2f us x%.2f" : "", (int)(count / 256), theirs * 1e6,
           ours / theirs);
  }
  printf(rank == 0 ? "\n" : "");
}

static void compareMlp(void) {
  const float *weights = in + (BATCH * WIDTH);
  double seconds[2][MlpTrials];
  for (int trial = 0; trial < 2 * MlpTrials; ++trial) {
    const double start = MPI_Wtime();
    float *result = NULL;
    if (trial % 2 == 0) {
      shardlens_run_mlp(in, weights, weights + (WIDTH * WIDTH), &result);
    }
    for (int layer = 0; layer < 2 && trial % 2 == 1; ++layer) {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, BATCH, WIDTH, WIDTH, 1,
                  layer == 0 ? in : out, WIDTH, weights + (layer * WIDTH * WIDTH), WIDTH, 0,
                  out + (layer * BATCH * WIDTH), WIDTH);
    }
    shardlens_free(result);
    seconds[trial % 2][trial / 2] = MPI_Wtime() - start;
  }
  const double work = 4e-9 * BATCH * WIDTH * WIDTH;
  printf("MLP: %.1f GFLOP/s; its two products by OpenBLAS alone: %.1f\n",
         work / typical(seconds[0], MlpTrials), work / typical(seconds[1], MlpTrials));
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  in = aligned_alloc(64, MostCount * sizeof(float));
  out = aligned_alloc(64, 2 * MostCount * sizeof(float));
  for (int index = 0; index < MostCount; ++index) {
    in[index] = (float)(index % 7 - 3) / 64;
  }
  if (ranks == 1) {
    compareMlp();
  } else {
    printf(rank == 0 ? "The operand, the time by hand, and the generated code's as a multiple\n"
                     : "");
    compareCollective("all_gather", shardlens_run_all_gather, allGather);
    compareCollective("all_reduce", shardlens_run_all_reduce, allReduce);
    compareCollective("all_to_all", shardlens_run_all_to_all, allToAll);
    compareCollective("reduce_scatter", shardlens_run_reduce_scatter, reduceScatter);
    compareCollective("broadcast", shardlens_run_broadcast, broadcast);
    compareCollective("gather", shardlens_run_gather, gather);
    compareCollective("scatter", shardlens_run_scatter, scatter);
    compareCollective("reduce", shardlens_run_reduce, reduce);
    compareCollective("shift", shardlens_run_shift, shift);
    compareCollective("send, recv", shardlens_run_send_recv, sendAndReceive);
    compareCollective("update_halo", generatedHalo, updateHalo);
    compareCollective("exchange", generatedExchange, exchange);
  }
  shardlens_finalize();
  return MPI_Finalize();
}
