package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.function.UnaryOperator;

/** A matrix whose operations are PyTorch operators on a two-dimensional {@code tensor}. */
record TorchMatrix(NDArray tensor, GradientTape tape) implements Matrix {
  private static final int[] COLUMN_AXIS = {1};

  static TorchMatrix fromTensor(NDArray tensor, GradientTape tape) {
    Shape shape = tensor.getShape();
    return new TorchMatrix(
        shape.dimension() == 2 ? tensor : tensor.reshape(-1, shape.isScalar() ? 1 : shape.tail()),
        tape);
  }

  private Matrix wrapResult(NDArray result) {
    return fromTensor(result, tape);
  }

  @Override
  public int getRowCount() {
    return (int) tensor.getShape().get(0);
  }

  @Override
  public int getColumnCount() {
    return (int) tensor.getShape().get(1);
  }

  @Override
  public Matrix add(Matrix other) {
    return wrapResult(tensor.add(other.toTensor()));
  }

  @Override
  public Matrix sub(Matrix other) {
    return wrapResult(tensor.sub(other.toTensor()));
  }

  @Override
  public Matrix mul(Matrix other) {
    return wrapResult(tensor.mul(other.toTensor()));
  }

  @Override
  public Matrix div(Matrix other) {
    return wrapResult(tensor.div(other.toTensor()));
  }

  @Override
  public Matrix minimum(Matrix other) {
    return wrapResult(tensor.minimum(other.toTensor()));
  }

  @Override
  public Matrix maximum(Matrix other) {
    return wrapResult(tensor.maximum(other.toTensor()));
  }

  @Override
  public Matrix neg() {
    return wrapResult(tensor.neg());
  }

  @Override
  public Matrix abs() {
    return wrapResult(tensor.abs());
  }

  @Override
  public Matrix square() {
    return wrapResult(tensor.square());
  }

  @Override
  public Matrix sqrt() {
    return wrapResult(tensor.sqrt());
  }

  @Override
  public Matrix exp() {
    return wrapResult(tensor.exp());
  }

  @Override
  public Matrix log() {
    return wrapResult(tensor.log());
  }

  @Override
  public Matrix tanh() {
    return wrapResult(tensor.tanh());
  }

  @Override
  public Matrix stopGradient() {
    return wrapResult(tensor.stopGradient());
  }

  @Override
  public Matrix sumEachRow() {
    return wrapResult(tensor.sum(COLUMN_AXIS, true));
  }

  @Override
  public Matrix averageEachRow() {
    return wrapResult(tensor.mean(COLUMN_AXIS, true));
  }

  @Override
  public Matrix argMax() {
    return wrapResult(tensor.argMax(1).expandDims(1));
  }

  @Override
  public Matrix gather(Matrix indices) {
    return wrapResult(tensor.gather(indices.toTensor(), 1));
  }

  @Override
  public Matrix sliceColumns(int from, int to) {
    return wrapResult(TorchOps.slice(tensor, 1, from, to));
  }

  @Override
  public Matrix concatColumns(Matrix other) {
    return wrapResult(tensor.concat(other.toTensor(), 1));
  }

  @Override
  public Matrix reshape(int columnCount) {
    return wrapResult(tensor.reshape(-1, columnCount));
  }

  @Override
  public NDArray toTensor() {
    return tensor;
  }

  @Override
  public Matrix applyTensorFunction(
      UnaryOperator<NDArray> function, boolean usesTrainedParameters) {
    return wrapResult(function.apply(tensor));
  }

  @Override
  public NDArray backward() {
    NDArray scalar = tensor.reshape(new Shape());
    tape.runBackward(scalar, tape.getUnitGradient());
    return scalar;
  }
}
