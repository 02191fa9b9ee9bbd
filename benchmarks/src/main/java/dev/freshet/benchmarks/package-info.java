/**
 * Entry point of the benchmarks, which compare Freshet with baseline implementations. May depend on
 * every other module.
 */
package dev.freshet.benchmarks;
