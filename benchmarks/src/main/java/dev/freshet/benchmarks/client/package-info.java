/** Benchmarks of the client side: actors, weight distribution, decisions and remote inference. */
package dev.freshet.benchmarks.client;
