package dev.freshet.learning.replay;

/**
 * Specifies batches of sequences: consecutive steps, followed by a row for the final observation.
 *
 * @param length the number of steps around a sampled step that contribute to the loss, or 0 to use
 *     exactly the steps that a queue selects
 * @param burnIn the minimum number of preceding steps that initialize the recurrent state, if the
 *     episode has that many
 * @param stateSize the number of floats in the recurrent state, or 0
 * @param requiresLogProbs whether each step must carry the log-probability of its action
 */
public record SequenceSpec(int length, int burnIn, int stateSize, boolean requiresLogProbs) {}
