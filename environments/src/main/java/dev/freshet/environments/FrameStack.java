package dev.freshet.environments;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/**
 * Stacks the latest observations of each leaf along a new first axis, oldest first. An episode
 * starts with copies of its first observation, as in Gymnasium's {@code FrameStackObservation}.
 */
final class FrameStack extends EnvironmentWrapper {
  private final int frameCount;
  private final Spaces spaces;
  private final List<Space.Leaf> leaves;
  private float[] stack;

  FrameStack(Environment delegate, int frameCount) {
    super(delegate);
    this.frameCount = frameCount;
    Space observation = delegate.spaces().observation();
    spaces = new Spaces(stackSpace(observation, frameCount), delegate.spaces().action());
    leaves = observation.leaves("");
    stack = new float[spaces.observation().width()];
  }

  private static Space stackSpace(Space space, int frameCount) {
    if (space instanceof Space.Parts composite) {
      Map<String, Space> parts = new TreeMap<>(composite.parts());
      parts.replaceAll((name, part) -> stackSpace(part, frameCount));
      return new Space.Parts(parts);
    }
    if (space instanceof Space.Discrete) {
      throw new InputException(
          "frame_stack cannot stack the discrete observation " + space + "; expected arrays");
    }
    List<Integer> shape =
        Stream.concat(Stream.of(frameCount), space.columns("").getFirst().shape().stream())
            .toList();
    return space instanceof Space.Integers integers
        ? new Space.Integers(shape, integers.dtype())
        : new Space.Array(shape);
  }

  @Override
  public Spaces spaces() {
    return spaces;
  }

  @Override
  public float[] reset(RandomGenerator random) {
    float[] observation = delegate.reset(random);
    for (int i = 0; i < frameCount; i++) {
      pushFrame(observation);
    }
    return stack;
  }

  @Override
  public Step step(float[] action) {
    Step step = delegate.step(action);
    pushFrame(step.observation());
    return new Step(stack, step.reward(), step.terminated(), step.truncated(), step.executed());
  }

  /** Allocates a new stack, because callers retain the previous one. */
  private void pushFrame(float[] observation) {
    float[] next = new float[stack.length];
    for (Space.Leaf leaf : leaves) {
      int size = leaf.column().getElementCount();
      int offset = leaf.offset() * frameCount;
      int retainedSize = size * (frameCount - 1);
      System.arraycopy(stack, offset + size, next, offset, retainedSize);
      System.arraycopy(observation, leaf.offset(), next, offset + retainedSize, size);
    }
    stack = next;
  }
}
