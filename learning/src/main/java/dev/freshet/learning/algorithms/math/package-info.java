/** Return estimators and action distributions that several algorithms share. */
package dev.freshet.learning.algorithms.math;
