/**
 * The JSON results of the benchmarks, and the documentation tables that are generated from them.
 */
package dev.freshet.benchmarks.results;
