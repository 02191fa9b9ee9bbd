package dev.freshet.learning.replay;

import dev.freshet.learning.replay.storage.StepIdMapping;

/**
 * The effect of a purge on one {@link ReplayBuffer}.
 *
 * @param removedSteps the number of distinct steps that were removed
 * @param uncheckedSteps the number of stored steps that have no provenance, and so were retained
 * @param onlineIds the new ids of the steps that {@link ReplayBuffer#addChunk} stored
 * @param demonstrationIds the new ids of the expert buffer's demonstrations
 * @param interventionIds the new ids of the expert buffer's interventions
 */
public record PurgeResult(
    long removedSteps,
    long uncheckedSteps,
    StepIdMapping onlineIds,
    StepIdMapping demonstrationIds,
    StepIdMapping interventionIds) {}
