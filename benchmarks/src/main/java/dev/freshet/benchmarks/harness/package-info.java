/**
 * Shared benchmark infrastructure: subprocesses, interleaved trials, workloads and synthetic data.
 */
package dev.freshet.benchmarks.harness;
