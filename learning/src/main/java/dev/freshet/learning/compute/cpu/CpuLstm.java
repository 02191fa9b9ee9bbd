package dev.freshet.learning.compute.cpu;

import static dev.freshet.learning.compute.cpu.LstmActivations.GATE_COUNT;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Network.GradientScope;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.SequenceLayer;
import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.nn.LstmSpec;
import java.util.List;
import java.util.stream.IntStream;

/** An LSTM on the CPU kernels. Each task runs a group of sequences through all time steps. */
final class CpuLstm implements SequenceLayer {

  /** Fewer rows would not amortize reading the weights at each time step. */
  private static final int MIN_SEQUENCES_PER_TASK = 8;

  private final Workspace workspace;
  private final int size;
  private final float[] forgetBias;
  private final ParameterSlice inputWeight;
  private final ParameterSlice recurrentWeight;
  private final ParameterSlice bias;
  private final List<Gate> gates;

  private record Gate(LinearMap input, LinearMap recurrent) {}

  CpuLstm(Workspace workspace, LstmSpec spec, Parameters parameters) {
    this.workspace = workspace;
    size = spec.size();
    forgetBias = spec.createForgetBias();
    List<ParameterSlice> slices = ParameterSlice.splitParameters(workspace, spec, parameters);
    inputWeight = slices.get(0);
    recurrentWeight = slices.get(1);
    bias = slices.get(2);
    gates =
        IntStream.range(0, GATE_COUNT)
            .mapToObj(i ->
                new Gate(
                    new LinearMap(
                        workspace, inputWeight, i * size * spec.inputs(), size, spec.inputs()),
                    new LinearMap(workspace, recurrentWeight, i * size * size, size, size)))
            .toList();
  }

  @Override
  public NDArray forward(NDArray timeMajorInputs, NDArray states, GradientScope scope) {
    boolean hasBackward = scope != GradientScope.NONE;
    HeapMatrix inputs = workspace.toMatrix(timeMajorInputs, scope.includesInput);
    Block initialStates = workspace.copyFromTensor(states).toBlock();
    float[] biasValues = bias.readValues(workspace.arrays);
    Elementwise.add(biasValues, forgetBias, biasValues, 0, forgetBias.length);
    float[][] gateBiases = new float[GATE_COUNT][];
    for (int i = 0; i < GATE_COUNT; i++) {
      gateBiases[i] = workspace.arrays.allocate(1, size);
      System.arraycopy(biasValues, i * size, gateBiases[i], 0, size);
      gates.get(i).input().loadWeights(inputs.recordsGradient());
      gates.get(i).recurrent().loadWeights(hasBackward);
    }
    int sequenceCount = initialStates.rowCount();
    LstmActivations pass = new LstmActivations(workspace, inputs.getRowCount(), size);
    initialStates.sliceColumns(0, size).copyTo(pass.previousHidden);
    initialStates.sliceColumns(size, 2 * size).copyTo(pass.previousCell);
    forEachSequenceRange(
        inputs,
        sequenceCount,
        (from, to, scratch) -> {
          for (int first = from; first < inputs.getRowCount(); first += sequenceCount) {
            int end = first + to - from;
            for (int i = 0; i < GATE_COUNT; i++) {
              Block gate = pass.gates.get(i).sliceRows(first, end).fillRows(gateBiases[i]);
              gates.get(i).input().weights.addForward(inputs.toBlock().sliceRows(first, end), gate);
              gates
                  .get(i)
                  .recurrent()
                  .weights
                  .addForward(pass.previousHidden.sliceRows(first, end), gate);
            }
            pass.advanceCells(first, end, sequenceCount);
          }
        });
    if (hasBackward) {
      pass.hidden.addBackwardHook(gradient -> {
        backward(inputs, sequenceCount, pass, gradient);
        if (scope.includesParameters) {
          writeParameterGradients(inputs.toBlock(), pass);
        }
      });
    }
    return pass.hidden.toTensor();
  }

  private void backward(
      HeapMatrix inputs, int sequenceCount, LstmActivations pass, HeapMatrix outputGradient) {
    int rowCount = inputs.getRowCount();
    Block hiddenGradient = workspace.allocateMatrix(rowCount, size).toBlock();
    outputGradient.toBlock().copyTo(hiddenGradient);
    Block cellGradient = workspace.allocateMatrix(rowCount, size).toBlock();
    cellGradient.sliceRows(rowCount - sequenceCount, rowCount).clear();
    HeapMatrix inputGradient =
        workspace.allocateMatrix(inputs.recordsGradient() ? rowCount : 0, inputs.getColumnCount());
    inputGradient.toBlock().clear();
    forEachSequenceRange(
        inputs,
        sequenceCount,
        (from, to, scratch) -> {
          for (int first = rowCount - sequenceCount + from; first >= 0; first -= sequenceCount) {
            int end = first + to - from;
            boolean hasPreviousStep = first >= sequenceCount;
            pass.backpropagateCells(hiddenGradient.data(), cellGradient.data(), first, end);
            if (hasPreviousStep) {
              cellGradient
                  .sliceRows(first, end)
                  .copyTo(cellGradient.sliceRows(first - sequenceCount, end - sequenceCount));
            }
            for (int i = 0; i < GATE_COUNT; i++) {
              Block gateGradient = pass.gates.get(i).sliceRows(first, end);
              if (hasPreviousStep) {
                gates
                    .get(i)
                    .recurrent()
                    .weights
                    .addBackward(
                        gateGradient,
                        hiddenGradient.sliceRows(first - sequenceCount, end - sequenceCount));
              }
              if (inputs.recordsGradient()) {
                gates
                    .get(i)
                    .input()
                    .weights
                    .addBackward(gateGradient, inputGradient.toBlock().sliceRows(first, end));
              }
            }
          }
        });
    if (inputs.recordsGradient()) {
      inputs.addGradient(inputGradient);
    }
  }

  private void writeParameterGradients(Block inputs, LstmActivations pass) {
    ParameterSlice.GradientWriter inputWriter = inputWeight.openGradient();
    ParameterSlice.GradientWriter recurrentWriter = recurrentWeight.openGradient();
    ParameterSlice.GradientWriter biasWriter = bias.openGradient();
    for (int i = 0; i < GATE_COUNT; i++) {
      Block gateGradient = pass.gates.get(i);
      gates.get(i).input().writeGradient(gateGradient, inputs, inputWriter, biasWriter);
      gates
          .get(i)
          .recurrent()
          .writeGradient(gateGradient, pass.previousHidden, recurrentWriter, null);
    }
  }

  private void forEachSequenceRange(HeapMatrix inputs, int sequenceCount, WorkerPool.Task task) {
    long cost =
        (long) inputs.getRowCount()
            * (inputWeight.values.capacity() + recurrentWeight.values.capacity());
    int sequencesPerThread = Math.ceilDiv(sequenceCount, workspace.workers.getThreadCount(cost));
    workspace.workers.forEachRange(
        sequenceCount, Math.max(MIN_SEQUENCES_PER_TASK, sequencesPerThread), cost, task);
  }
}
