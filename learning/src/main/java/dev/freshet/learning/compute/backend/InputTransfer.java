package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.cpu.ScratchAllocator;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.Iterator;
import java.util.List;

/**
 * Transfers native buffers, which are refilled for each update, to tensors on the training device.
 */
public sealed interface InputTransfer {
  /** A buffer that is transferred as a tensor with {@code rowCount} rows. */
  record Block(ByteBuffer data, int rowCount, DataType type) {
    public Block(ByteBuffer data, int rowCount) {
      this(data, rowCount, DataType.FLOAT32);
    }

    int getElementCount() {
      return data.capacity() / type.getNumOfBytes();
    }

    Shape getShape() {
      return new Shape(rowCount, getElementCount() / rowCount);
    }
  }

  /**
   * Returns a tensor with the current contents of each block. The tensors are valid until the
   * update ends.
   */
  List<NDArray> sendToDevice();

  /** The CPU implementation: each tensor is a view of its block. */
  record ZeroCopy(List<NDArray> sendToDevice) implements InputTransfer {
    public static ZeroCopy wrapBlocks(NDManager manager, List<Block> blocks) {
      List<NDArray> views =
          blocks.stream()
              .map(block -> manager.create(block.data(), block.getShape(), block.type()))
              .toList();
      views.forEach(NDScope::unregister);
      return new ZeroCopy(views);
    }
  }

  /**
   * Packs the blocks into one float buffer for a single host-to-device copy. Their integers are
   * small enough to be exact as floats. {@code UINT8} blocks are copied separately, without
   * conversion.
   */
  final class Packed implements InputTransfer {
    private final NDManager manager;
    private final List<Block> blocks;
    private final long[] splitIndices;
    private final ByteBuffer packed;

    public Packed(NDManager manager, List<Block> blocks) {
      this.manager = manager;
      this.blocks = blocks;
      List<Block> packedBlocks =
          blocks.stream().filter(block -> block.type() != DataType.UINT8).toList();
      splitIndices =
          ColumnOps.toSplitIndices(packedBlocks.stream().mapToLong(Block::getElementCount));
      packed =
          ScratchAllocator.allocateDirect(
              Math.toIntExact(packedBlocks.stream().mapToLong(Block::getElementCount).sum()));
    }

    @Override
    public List<NDArray> sendToDevice() {
      FloatBuffer floats = packed.asFloatBuffer();
      for (Block block : blocks) {
        if (block.type() == DataType.FLOAT32) {
          floats.put(block.data().asFloatBuffer());
        } else if (block.type() == DataType.INT32) {
          for (IntBuffer integers = block.data().asIntBuffer(); integers.hasRemaining(); ) {
            floats.put((float) integers.get());
          }
        }
      }
      Iterator<NDArray> parts =
          manager
              .create(packed, new Shape(floats.capacity()), DataType.FLOAT32)
              .split(splitIndices, 0)
              .iterator();
      return blocks.stream()
          .map(block ->
              block.type() == DataType.UINT8
                  ? manager.create(block.data(), block.getShape(), block.type())
                  : parts.next().reshape(block.getShape()).toType(block.type(), false))
          .toList();
    }
  }
}
