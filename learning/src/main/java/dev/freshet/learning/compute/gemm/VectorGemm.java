package dev.freshet.learning.compute.gemm;

import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_DEPTH;
import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_WIDTH;

import java.nio.FloatBuffer;

/**
 * Matrix products on the Vector API. Weights are packed once for all threads, and the zeros that
 * ReLU leaves in activations and gradients are skipped.
 */
final class VectorGemm implements Gemm {
  /** The columns of a weight gradient whose right operand is packed at once. */
  private static final int GRADIENT_WIDTH = 256;

  /** Not a power of two, whose rows would evict each other from the cache. */
  private static final int TRANSPOSED_STRIDE = PANEL_DEPTH + 16;

  private static final int ROWS_PER_TASK = 6 * VectorKernels.TILE_HEIGHT;

  private final ThreadLocal<Scratch> scratches = ThreadLocal.withInitial(Scratch::new);

  private static final class Scratch {
    final BlockMultiplier multiplier = new BlockMultiplier();
    final float[] transposed = new float[BlockMultiplier.MAX_ROW_COUNT * TRANSPOSED_STRIDE];
    final float[] panels = PackedMatrix.allocate(PANEL_DEPTH, GRADIENT_WIDTH).panels();
    float[] weightRows = new float[0];
  }

  private final class PackedWeights implements Weights {
    private final FloatBuffer source;
    private final int outputCount;
    private final int inputCount;
    private final PackedMatrix forward;

    /** Empty until a backward pass needs it, which it never does in a target network. */
    private PackedMatrix backward = PackedMatrix.allocate(0, 0);

    PackedWeights(FloatBuffer source, int outputCount, int inputCount) {
      this.source = source;
      this.outputCount = outputCount;
      this.inputCount = inputCount;
      forward = PackedMatrix.allocate(inputCount, outputCount);
    }

    @Override
    public void load(int from, int to, boolean includesBackward) {
      Scratch scratch = scratches.get();
      if (scratch.weightRows.length < PANEL_WIDTH * inputCount) {
        scratch.weightRows = new float[PANEL_WIDTH * inputCount];
      }
      for (int output = from; output < to; output += PANEL_WIDTH) {
        Block rows = new Block(scratch.weightRows, Math.min(PANEL_WIDTH, to - output), inputCount);
        source.get(output * inputCount, rows.data(), 0, rows.getEnd());
        forward.setColumns(output, rows);
        if (includesBackward) {
          getBackwardMatrix().setRows(output, rows);
        }
      }
    }

    private synchronized PackedMatrix getBackwardMatrix() {
      if (backward.columnCount() == 0) {
        backward = PackedMatrix.allocate(outputCount, inputCount);
      }
      return backward;
    }

    @Override
    public void addForward(Block input, Block output) {
      scratches.get().multiplier.addProduct(input, forward, output);
    }

    @Override
    public void addBackward(Block outputGradient, Block inputGradient) {
      scratches.get().multiplier.addProduct(outputGradient, getBackwardMatrix(), inputGradient);
    }
  }

  @Override
  public String getName() {
    return "Vector API, " + VectorKernels.LANE_COUNT * Float.SIZE + " bits";
  }

  @Override
  public Weights bindWeights(FloatBuffer source, int outputCount, int inputCount) {
    return new PackedWeights(source, outputCount, inputCount);
  }

  @Override
  public void addWeightGradient(Block outputGradient, Block input, Block weightGradient) {
    for (int row = 0; row < input.rowCount(); row += PANEL_DEPTH) {
      int endRow = Math.min(row + PANEL_DEPTH, input.rowCount());
      for (int column = 0; column < input.columnCount(); column += GRADIENT_WIDTH) {
        int endColumn = Math.min(column + GRADIENT_WIDTH, input.columnCount());
        addGradientPart(
            outputGradient.sliceRows(row, endRow),
            input.sliceRows(row, endRow).sliceColumns(column, endColumn),
            weightGradient.sliceColumns(column, endColumn));
      }
    }
  }

  private void addGradientPart(Block outputGradient, Block input, Block weightGradient) {
    Scratch scratch = scratches.get();
    PackedMatrix packedInput = new PackedMatrix(scratch.panels, input.columnCount());
    packedInput.setRows(0, input);
    int depth = input.rowCount();
    for (int from = 0; from < weightGradient.rowCount(); from += BlockMultiplier.MAX_ROW_COUNT) {
      int to = Math.min(from + BlockMultiplier.MAX_ROW_COUNT, weightGradient.rowCount());
      Transposition.copyTransposed(
          outputGradient.sliceColumns(from, to), scratch.transposed, 0, TRANSPOSED_STRIDE);
      scratch.multiplier.addProduct(
          new Block(scratch.transposed, 0, to - from, depth, TRANSPOSED_STRIDE),
          packedInput,
          weightGradient.sliceRows(from, to));
    }
  }

  /** Returns small shares, so that a thread that is delayed leaves its rows to the others. */
  @Override
  public int getRowsPerTask(int rowCount, int threadCount) {
    return threadCount == 1
        ? BlockMultiplier.MAX_ROW_COUNT
        : Math.min(ROWS_PER_TASK, Math.ceilDiv(rowCount, threadCount));
  }
}
