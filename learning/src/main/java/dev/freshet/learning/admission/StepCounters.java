package dev.freshet.learning.admission;

import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.LedgerCounts;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * Counts steps by admission result and records by failure type, and tracks the offsets that those
 * counts cover.
 */
public final class StepCounters implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "ledger";

  private final Map<AdmissionResult, Long> stepsByResult = new EnumMap<>(AdmissionResult.class);
  private final List<Long> nextOffsets = new ArrayList<>();
  private long undecodableRecords;
  private long unknownPolicyRecords;
  private long lostRecords;

  public void countSteps(AdmissionResult result, int stepCount) {
    stepsByResult.merge(result, (long) stepCount, Long::sum);
  }

  public void countRecords(LearnerInput.UnroutableRecord unroutable) {
    if (unroutable.decodable()) {
      unknownPolicyRecords++;
    } else {
      undecodableRecords++;
    }
  }

  public void countRecords(LearnerInput.OffsetGap gap) {
    lostRecords += gap.records();
    setNextOffset(gap.next().partition(), gap.next().offset());
  }

  public void markProcessed(LearnerInput.Position position) {
    setNextOffset(position.partition(), position.offset() + 1);
  }

  private void setNextOffset(int partition, long offset) {
    while (nextOffsets.size() <= partition) {
      nextOffsets.add(0L);
    }
    nextOffsets.set(partition, offset);
  }

  public long getReceivedSteps() {
    return stepsByResult.values().stream().mapToLong(n -> n).sum();
  }

  public LedgerCounts toLedgerCounts(long missingSteps) {
    return new LedgerCounts(
        getReceivedSteps(),
        getStepCount(AdmissionResult.ADMITTED),
        getStepCount(AdmissionResult.STALE),
        getStepCount(AdmissionResult.DUPLICATE),
        getStepCount(AdmissionResult.INVALID),
        missingSteps,
        undecodableRecords,
        unknownPolicyRecords,
        lostRecords);
  }

  public List<Long> getNextOffsets() {
    return List.copyOf(nextOffsets);
  }

  private long getStepCount(AdmissionResult result) {
    return stepsByResult.getOrDefault(result, 0L);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          for (AdmissionResult result : AdmissionResult.values()) {
            out.writeLong(getStepCount(result));
          }
          out.writeLong(undecodableRecords);
          out.writeLong(unknownPolicyRecords);
          out.writeLong(lostRecords);
          Snapshot.writeLongs(out, nextOffsets);
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          for (AdmissionResult result : AdmissionResult.values()) {
            stepsByResult.put(result, in.readLong());
          }
          undecodableRecords = in.readLong();
          unknownPolicyRecords = in.readLong();
          lostRecords = in.readLong();
          nextOffsets.addAll(Snapshot.readLongs(in));
        });
  }
}
