/** Normalizes and augments sampled batches, and transfers them to the device. Internal API. */
package dev.freshet.learning.preprocessing;
