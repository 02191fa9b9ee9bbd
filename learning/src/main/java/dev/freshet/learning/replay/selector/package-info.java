/** Uniform, prioritized and queue strategies for choosing the steps of a batch. Internal API. */
package dev.freshet.learning.replay.selector;
