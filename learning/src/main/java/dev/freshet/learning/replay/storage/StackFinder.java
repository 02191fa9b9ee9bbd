package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the frame stacks that a full page need not store. In a run of steps that each shift a stack
 * of K frames by one frame, it retains the first stack, every K-th and the last, which together
 * hold all frames. Every shift is verified byte by byte, and the result depends only on the page.
 */
final class StackFinder {
  private final byte[] page;
  private final StackBlender blender;
  private final List<OmittedStack> omittedStacks = new ArrayList<>();

  /** The page offsets of successive stacks, each a shift of the one before. */
  private record Run(StackGeometry geometry, List<Integer> offsets) {}

  private StackFinder(byte[] page, StackBlender blender) {
    this.page = page;
    this.blender = blender;
  }

  /** Returns the redundant stacks of a page of {@code stepCount} rows, by ascending offset. */
  static List<OmittedStack> findRedundantStacks(
      ByteBuffer page, int stepCount, RowLayout layout, StackBlender blender) {
    StackFinder finder = new StackFinder(page.array(), blender);
    int leafOffset = 0;
    for (int leaf = 0; leaf < layout.observationWidths.length; leaf++) {
      List<StackGeometry> candidates = layout.stackCandidates.get(leaf);
      if (!candidates.isEmpty()) {
        finder.scanLeaf(page, stepCount, layout, leafOffset, candidates);
      }
      leafOffset += layout.observationWidths[leaf];
    }
    finder.omittedStacks.sort(Comparator.comparingInt(OmittedStack::offset));
    return finder.omittedStacks;
  }

  private void scanLeaf(
      ByteBuffer rows,
      int stepCount,
      RowLayout layout,
      int leafOffset,
      List<StackGeometry> candidates) {
    Map<Integer, Run> runsByLastOffset = new HashMap<>();
    Set<Integer> continuedOffsets = new HashSet<>();
    for (int row = 0; row < stepCount; row++) {
      int rowOffset = row * layout.rowBytes;
      int pointer = rows.getInt(rowOffset + RowLayout.OBSERVATION_POINTER_OFFSET);
      int previous =
          leafOffset + (RowLayout.hasMaskRecord(rows, rowOffset) ? rows.getInt(pointer) : pointer);
      int next = leafOffset + rowOffset + layout.nextObservationOffset;
      // A stack with a second successor may already be omitted, and so cannot be a source.
      if (continuedOffsets.add(previous)) {
        Run run = extendRun(runsByLastOffset.remove(previous), previous, next, candidates);
        if (run != null && run.offsets().size() > run.geometry().getFrameCount()) {
          closeRun(run);
        } else if (run != null) {
          runsByLastOffset.put(next, run);
        }
      }
    }
    runsByLastOffset.values().forEach(this::closeRun);
  }

  /** Returns the run that ends at {@code next}, or null if it is no shift of {@code previous}. */
  private @Nullable Run extendRun(
      @Nullable Run run, int previous, int next, List<StackGeometry> candidates) {
    if (run != null) {
      if (blender.isShifted(page, previous, next, run.geometry())) {
        run.offsets().add(next);
        return run;
      }
      closeRun(run);
    }
    for (StackGeometry geometry : candidates) {
      if (blender.isShifted(page, previous, next, geometry)) {
        return new Run(geometry, new ArrayList<>(List.of(previous, next)));
      }
    }
    return null;
  }

  /** Omits all stacks of {@code run} but its first and last. */
  private void closeRun(Run run) {
    StackGeometry geometry = run.geometry();
    List<Integer> offsets = run.offsets();
    int lastIndex = offsets.size() - 1;
    for (int index = 1; index < lastIndex; index++) {
      omittedStacks.add(
          new OmittedStack(
              offsets.get(index),
              geometry.leafBytes(),
              geometry.groupBytes(),
              offsets.getFirst(),
              index * geometry.frameBytes(),
              offsets.getLast(),
              (lastIndex - index) * geometry.frameBytes()));
    }
  }
}
