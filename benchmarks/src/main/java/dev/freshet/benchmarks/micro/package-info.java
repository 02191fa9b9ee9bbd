/** Microbenchmarks, which JMH runs in forked JVMs. */
package dev.freshet.benchmarks.micro;
