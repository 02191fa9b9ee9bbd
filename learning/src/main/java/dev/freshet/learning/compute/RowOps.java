package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.torch.TorchOps;

/** Row selection for {@code [rows, columns]} tensors. */
public final class RowOps {
  private RowOps() {}

  /** Returns a view of the rows in {@code [from, to)}. */
  public static NDArray sliceRows(NDArray tensor, long from, long to) {
    return TorchOps.slice(tensor, 0, from, to);
  }

  /** Returns the rows at {@code indices}, which is a column tensor. */
  public static NDArray gatherRows(NDArray tensor, NDArray indices) {
    // An embedding lookup copies whole rows, whereas gather indexes each element.
    return TorchOps.embedding(indices.reshape(-1).toType(DataType.INT64, false), tensor);
  }

  /**
   * Returns {@code rowCount} rows of zeros, with the rows of {@code tensor} placed at {@code
   * indices}.
   */
  public static NDArray scatterRows(NDArray tensor, NDArray indices, long rowCount) {
    long width = tensor.getShape().get(1);
    NDArray broadcastIndices =
        indices.toType(DataType.INT64, false).broadcast(indices.getShape().get(0), width);
    return tensor
        .getManager()
        .zeros(new Shape(rowCount, width))
        .scatter(broadcastIndices, tensor, 0);
  }

  /** Returns a tensor whose row {@code i} is row {@code (i + shift) % rows} of {@code tensor}. */
  public static NDArray rollRows(NDArray tensor, long shift) {
    return sliceRows(tensor, shift, Long.MAX_VALUE).concat(sliceRows(tensor, 0, shift), 0);
  }
}
