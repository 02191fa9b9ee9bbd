/** Network architectures, their parameter layouts, and their compilation to DJL operations. */
package dev.freshet.learning.compute.nn;
