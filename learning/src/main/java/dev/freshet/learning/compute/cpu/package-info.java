/** The single-CPU backend: dense layers on OpenBLAS, and a fused Adam step in Java. */
package dev.freshet.learning.compute.cpu;
