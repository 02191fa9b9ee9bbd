/**
 * Algorithms whose targets need no bootstrapping: behavior cloning, contextual bandits and
 * AlphaZero.
 */
package dev.freshet.learning.algorithms.supervised;
