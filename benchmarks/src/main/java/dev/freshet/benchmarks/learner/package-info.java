/** Benchmarks of the learner: update rate, replay sampling and storage, and memory use. */
package dev.freshet.benchmarks.learner;
