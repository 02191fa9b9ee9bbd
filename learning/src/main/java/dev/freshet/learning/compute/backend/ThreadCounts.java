package dev.freshet.learning.compute.backend;

/**
 * The size of each thread pool that a backend uses. The BLAS and PyTorch pools spin while idle, so
 * at most one of them should have more than one thread.
 *
 * @param kernelThreads the number of Java threads that share the work of the CPU kernels
 * @param blasThreads the size of the BLAS pool, which then computes all matrix products; or 0 to
 *     compute them with the fastest single-threaded implementation
 * @param torchThreads the size of PyTorch's intra-op pool
 */
public record ThreadCounts(int kernelThreads, int blasThreads, int torchThreads) {
  /** Returns the counts for training, which parallelizes layers over rows. */
  public static ThreadCounts forTraining(int threadCount) {
    return new ThreadCounts(threadCount, 0, threadCount);
  }
}
