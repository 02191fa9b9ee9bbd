/**
 * The algorithm plugin API, and the settings that algorithms share. The subpackages hold the
 * built-in algorithms, each written once as DJL expressions for all backends.
 */
package dev.freshet.learning.algorithms;
