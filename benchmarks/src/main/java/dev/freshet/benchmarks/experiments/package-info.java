/** Experiments that measure learning outcomes: returns, sample efficiency and time to solve. */
package dev.freshet.benchmarks.experiments;
