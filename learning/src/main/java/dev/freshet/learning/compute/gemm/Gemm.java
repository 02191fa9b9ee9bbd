package dev.freshet.learning.compute.gemm;

import java.nio.FloatBuffer;

/**
 * The three matrix products of a linear map. Each adds to its last argument, whose rows must be
 * contiguous. Several threads may compute disjoint results concurrently.
 */
public interface Gemm {
  /** The granularity of {@link Weights#load}, in outputs. */
  int LOAD_ALIGNMENT = 32;

  /** A weight matrix of shape {@code [outputs, inputs]}. */
  interface Weights {
    /**
     * Reads the current weights of the outputs in {@code [from, to)} for later products.
     *
     * @param from a multiple of {@link #LOAD_ALIGNMENT}
     * @param includesBackward whether {@link #addBackward} will be called
     */
    void load(int from, int to, boolean includesBackward);

    /** Adds {@code input} times the transposed weights to {@code output}. */
    void addForward(Block input, Block output);

    /** Adds {@code outputGradient} times the weights to {@code inputGradient}. */
    void addBackward(Block outputGradient, Block inputGradient);
  }

  /** Returns the implementation on the Vector API where it is usable, and otherwise OpenBLAS. */
  static Gemm createFastest() {
    return VectorSupport.isUsable() ? new VectorGemm() : new BlasGemm(1);
  }

  /** Returns the implementation's name, for diagnostics. */
  String getName();

  /** Binds the weights in the direct buffer {@code source}, which may change later. */
  Weights bindWeights(FloatBuffer source, int outputCount, int inputCount);

  /** Adds the transposed {@code outputGradient} times {@code input} to {@code weightGradient}. */
  void addWeightGradient(Block outputGradient, Block input, Block weightGradient);

  /** Returns how many of {@code rowCount} rows one task should compute. */
  int getRowsPerTask(int rowCount, int threadCount);
}
