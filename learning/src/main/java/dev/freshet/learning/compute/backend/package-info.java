/**
 * The interfaces that the CPU and PyTorch backends implement, and the gradient tape that they
 * share.
 */
package dev.freshet.learning.compute.backend;
