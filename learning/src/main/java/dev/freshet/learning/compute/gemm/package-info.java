/** The matrix products of the CPU backend, on the Vector API or on OpenBLAS. */
package dev.freshet.learning.compute.gemm;
