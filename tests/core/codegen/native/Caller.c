// A user's MPI program, which links two generated objects and runs them on pairs of its ranks.
#include "dynamic.h"
#include "product.h"

#include <stdio.h>

int main(int count, char **words) {
  MPI_Init(&count, &words);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm pair = MPI_COMM_WORLD;
  if (count == 1) {
    MPI_Comm_split(MPI_COMM_WORLD, rank / shardlens_ranks_product, rank, &pair);
    MPI_Comm_rank(pair, &rank);
    shardlens_init(pair);
  }

  // Element k of the whole vector is k, and the matrix is all ones.
  const float matrix[2][2] = {{1, 1}, {1, 1}};
  float vector[2];
  for (int index = 0; index < 2; ++index) {
    vector[index] = (float)(shardlens_tiles_product_argument1[rank][0][0] + index);
  }
  float *product = NULL;
  shardlens_run_product(&matrix[0][0], vector, 0.5F, &product);

  const int32_t mine[] = {rank, 10 * rank, 7};
  int32_t *all = NULL;
  int64_t length = 0;
  shardlens_run_dynamic(mine, (int64_t[]){3}, &all, &length);
  printf("%g, %d of %d\n", product[1], all[4], (int)length);

  shardlens_free(product);
  shardlens_free(all);
  shardlens_finalize();
  return MPI_Finalize();
}
