/**
 * The training API that algorithms are written against: {@link
 * dev.freshet.learning.compute.Trainer} and the parameters, networks and optimizers that it
 * creates. The subpackages are internal.
 */
package dev.freshet.learning.compute;
