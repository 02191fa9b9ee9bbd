package dev.freshet.schemas.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;

class SnapshotTest {
  private static final String SECTION = "counters";

  /** Format version 1, then a step count of 7. */
  private static final byte[] VERSION_1_BYTES = HexFormat.of().parseHex("00010000000000000007");

  /** A component in format version 2, which added {@code episodeCount}. */
  private static final class Counters implements Saveable {
    long stepCount;
    int episodeCount = -1;

    @Override
    public void saveState(Snapshot snapshot) {
      snapshot.writeSection(
          SECTION,
          2,
          out -> {
            out.writeLong(stepCount);
            out.writeInt(episodeCount);
          });
    }

    @Override
    public void restoreState(Snapshot snapshot) {
      snapshot.readSection(
          SECTION,
          2,
          in -> {
            stepCount = in.readLong();
            episodeCount = in.getFormatVersion() >= 2 ? in.readInt() : 0;
          });
    }
  }

  private final Snapshot snapshot = new Snapshot();

  @Test
  void writesFormatVersionBeforeContent() {
    snapshot.writeSection(SECTION, 1, out -> out.writeLong(7));

    assertThat(snapshot.getSection(SECTION)).isEqualTo(VERSION_1_BYTES);
  }

  @Test
  void readsOlderVersionAfterFieldIsAdded() {
    snapshot.sections().put(SECTION, VERSION_1_BYTES);
    Counters counters = new Counters();

    counters.restoreState(snapshot);

    assertThat(counters.stepCount).isEqualTo(7);
    assertThat(counters.episodeCount).isZero();
  }

  @Test
  void readsAddedFieldFromCurrentVersion() {
    Counters saved = new Counters();
    saved.episodeCount = 3;
    saved.saveState(snapshot);
    Counters restored = new Counters();

    restored.restoreState(snapshot);

    assertThat(restored.episodeCount).isEqualTo(3);
  }

  @Test
  void rejectsNewerVersionAndNamesSection() {
    new Counters().saveState(snapshot);

    assertThatThrownBy(() -> snapshot.readSection(SECTION, 1, in -> in.readLong()))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll("\"counters\" has format version 2", "needs a newer Freshet");
  }

  @Test
  void rejectsMissingTruncatedAndCorruptSections() {
    Counters counters = new Counters();
    assertThatThrownBy(() -> counters.restoreState(snapshot))
        .hasMessage("the checkpoint has no section \"counters\"");

    snapshot.writeSection(SECTION, 2, out -> out.writeLong(7));
    assertThatThrownBy(() -> counters.restoreState(snapshot))
        .hasMessage("checkpoint section \"counters\" is truncated");

    snapshot.writeSection(SECTION, 0, out -> out.writeLong(7));
    assertThatThrownBy(() -> counters.restoreState(snapshot))
        .hasMessageContainingAll("format version 0", "corrupt");
  }
}
