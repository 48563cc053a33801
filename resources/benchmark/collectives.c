// Times MPI's collectives for `shardlens calibrate --measure`, and prints the table that
// `calibrate` reads. To run it by hand:
//   mpicc -O2 collectives.c -o collectives && mpiexec -n RANKS ./collectives [MAX_BYTES]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum Kind { AllReduce, AllGather, ReduceScatter, AllToAll, Broadcast, SendRecv, KindCount };
static const char *const kNames[KindCount] = {"all_reduce", "all_gather", "reduce_scatter",
                                              "all_to_all", "broadcast",  "send_recv"};

enum { kBatches = 5, kMostCalls = 1000, kGrowth = 4 };
static const double kBatchSeconds = 0.004;
static const long kDefaultMaxBytes = 16L << 20;

struct Job {
  MPI_Comm group;
  int rank;
  int ranks;
  float *input;
  float *output;
};

/// `count` is the elements of the whole buffer, a multiple of the ranks.
static void call(const struct Job *job, enum Kind kind, int count) {
  const int share = count / job->ranks;
  switch (kind) {
  case AllReduce:
    MPI_Allreduce(job->input, job->output, count, MPI_FLOAT, MPI_SUM, job->group);
    break;
  case AllGather:
    MPI_Allgather(job->input, share, MPI_FLOAT, job->output, share, MPI_FLOAT, job->group);
    break;
  case ReduceScatter:
    MPI_Reduce_scatter_block(job->input, job->output, share, MPI_FLOAT, MPI_SUM, job->group);
    break;
  case AllToAll:
    MPI_Alltoall(job->input, share, MPI_FLOAT, job->output, share, MPI_FLOAT, job->group);
    break;
  case Broadcast:
    MPI_Bcast(job->input, count, MPI_FLOAT, 0, job->group);
    break;
  default:
    MPI_Sendrecv(job->input, count, MPI_FLOAT, (job->rank + 1) % job->ranks, 0, job->output, count,
                 MPI_FLOAT, (job->rank + job->ranks - 1) % job->ranks, 0, job->group,
                 MPI_STATUS_IGNORE);
  }
}

/// One call on the slowest rank, as the mean of `calls` in a row.
static double timeBatch(const struct Job *job, enum Kind kind, int count, int calls) {
  MPI_Barrier(job->group);
  const double start = MPI_Wtime();
  for (int index = 0; index < calls; ++index) {
    call(job, kind, count);
  }
  double seconds = (MPI_Wtime() - start) / calls;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, job->group);
  return seconds;
}

static int compareSeconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double medianSeconds(const struct Job *job, enum Kind kind, int count) {
  // The first call opens connections and touches pages.
  call(job, kind, count);
  const double fitting = kBatchSeconds / timeBatch(job, kind, count, 1);
  const int calls = fitting < kMostCalls ? (int)fitting + 1 : kMostCalls;
  double seconds[kBatches];
  for (int batch = 0; batch < kBatches; ++batch) {
    seconds[batch] = timeBatch(job, kind, count, calls);
  }
  qsort(seconds, kBatches, sizeof(double), compareSeconds);
  return seconds[kBatches / 2];
}

/// The rank's number on its node, and the most ranks of `group` on any node.
static void findNode(MPI_Comm group, int *localRank, int *perNode) {
  MPI_Comm node;
  MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, localRank);
  MPI_Comm_size(node, perNode);
  MPI_Comm_free(&node);
  MPI_Allreduce(MPI_IN_PLACE, perNode, 1, MPI_INT, MPI_MAX, group);
}

/// Every rank calls this. Those that are members run all collectives at all sizes.
static void measure(int isMember, long maxBytes, struct Job job) {
  MPI_Comm_split(MPI_COMM_WORLD, isMember ? 0 : MPI_UNDEFINED, 0, &job.group);
  if (isMember) {
    int localRank = 0;
    int perNode = 0;
    MPI_Comm_rank(job.group, &job.rank);
    MPI_Comm_size(job.group, &job.ranks);
    findNode(job.group, &localRank, &perNode);
    for (int kind = 0; kind < KindCount; ++kind) {
      for (long bytes = job.ranks * (long)sizeof(float); bytes <= maxBytes; bytes *= kGrowth) {
        const double seconds = medianSeconds(&job, kind, (int)(bytes / sizeof(float)));
        if (job.rank == 0) {
          printf("%s,%d,%d,%ld,%g\n", kNames[kind], job.ranks, perNode, bytes, seconds * 1e6);
          fflush(stdout);
        }
      }
    }
    MPI_Comm_free(&job.group);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const long maxBytes = argc > 1 ? strtol(argv[1], NULL, 10) : kDefaultMaxBytes;
  const struct Job job = {.input = malloc(maxBytes), .output = malloc(maxBytes)};
  if (job.input == NULL || job.output == NULL) {
    fprintf(stderr, "cannot allocate two buffers of %ld bytes\n", maxBytes);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  for (long index = 0; index < maxBytes / (long)sizeof(float); ++index) {
    job.input[index] = 1;
  }
  int rank = 0;
  int ranks = 0;
  int localRank = 0;
  int perNode = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  findNode(MPI_COMM_WORLD, &localRank, &perNode);
  if (rank == 0) {
    printf("collective,ranks,ranks_per_node,bytes,time_us\n");
  }
  for (int size = 2; size < ranks; size *= kGrowth) {
    measure(rank < size, maxBytes, job);
  }
  measure(1, maxBytes, job);
  if (perNode > 1 && perNode < ranks) {
    // One rank on each node has the network to itself.
    measure(localRank == 0, maxBytes, job);
  }
  free(job.input);
  free(job.output);
  MPI_Finalize();
  return 0;
}
